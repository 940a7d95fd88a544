// Every page works without this file. It adds single keys, and lets a list's selection be seen.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const isField = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

function move(step) {
  const links = all("[data-row] [data-open]");
  const row = document.activeElement.closest("[data-row]");
  const at = links.findIndex((link) => row?.contains(link));
  links[at < 0 ? 0 : Math.min(Math.max(at + step, 0), links.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (isField(event.target)) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // Under a Korean or other non-Latin layout, the key's place tells which letter is meant.
  const latin = /^[ -~]$/.test(event.key) || !event.code.startsWith("Key");
  const key = (latin ? event.key : event.code.slice(3)).toLowerCase();
  const target = all("[data-key]").find((element) => element.dataset.key === key && !element.disabled);
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "x") document.activeElement.closest("[data-row]")?.querySelector("[type=checkbox]")?.click();
  else if (!target || event.repeat) return; // a key that is held down must not decide one finding after another
  else if (isField(target)) target.focus();
  else target.click();
  event.preventDefault();
});

for (const form of all("form[data-selection]")) {
  const boxes = [...form.querySelectorAll("[data-row] [type=checkbox]")];
  const every = form.querySelector("[data-select-all]");
  const whole = form.querySelector("[name=whole]");
  const show = () => {
    const chosen = boxes.filter((box) => box.checked).length;
    every.checked = chosen === boxes.length;
    every.indeterminate = chosen > 0 && !every.checked;
    const count = whole?.checked ? whole.dataset.count : chosen;
    form.querySelector("[data-selected]").textContent = `${count} selected`;
    for (const button of form.querySelectorAll("[name=decision]")) button.disabled = !count;
  };
  every.addEventListener("change", () => boxes.forEach((box) => (box.checked = every.checked)));
  form.addEventListener("change", show);
  show();
}
