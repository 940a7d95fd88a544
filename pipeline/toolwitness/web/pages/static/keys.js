// Every page works without this file. It adds single keys, guards against double presses, and keeps unsent work.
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
  if (document.querySelector(":popover-open") && key !== "?") return; // the help covers the page
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "x") document.activeElement.closest("[data-row]")?.querySelector("[type=checkbox]")?.click();
  else if (!target || event.repeat) return; // a key that is held down must not decide one finding after another
  else if (isField(target)) target.focus();
  else target.click();
  event.preventDefault();
});

// The second half of a double press must decide nothing, on this page or on the next one if that loads in between.
const DOUBLE_PRESS_MS = 300;
const RETRY_MS = 5000; // the reviewer may have stopped the page from loading, and sending again is safe
const decisions = all("button[name=decision]");
let waiting = null;
let nothingSelected = false;

function enableDecisions() {
  for (const button of decisions) button.disabled = nothingSelected || waiting !== null;
}

function pauseDecisions(milliseconds) {
  clearTimeout(waiting);
  waiting = milliseconds > 0 ? setTimeout(pauseDecisions, milliseconds, 0) : null;
  enableDecisions();
}

function pauseAfterLastDecision() {
  pauseDecisions(DOUBLE_PRESS_MS - Math.abs(Date.now() - Number(sessionStorage.decidedAt ?? 0)));
}

for (const button of decisions) button.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
// Not on "submit": a button that is disabled by then is left out of the form's data.
decisions[0]?.form.addEventListener("formdata", () => {
  sessionStorage.decidedAt = Date.now();
  pauseDecisions(RETRY_MS);
});
pauseAfterLastDecision();

// One mark for each finding that a checkbox names. marks.py describes them.
function marksOf(box) {
  return box.value.split(" ").flatMap((mark) => {
    const colon = mark.indexOf(":");
    return mark.slice(0, colon).split(".").map((id) => id + mark.slice(colon));
  });
}

// Back must not bring back what was chosen in a filter and never applied to this list.
addEventListener("pageshow", () => all("form:not([method=post])").forEach((form) => form.reset()));

// A form's note and selection are kept in this tab until a page confirms that they were recorded.
if (document.querySelector("[data-confirmation]")) sessionStorage.removeItem(sessionStorage.sent);
sessionStorage.removeItem("sent");
const form = document.querySelector("form[data-draft]");
const draftName = `draft ${form?.dataset.draft}`;
const draft = JSON.parse(sessionStorage.getItem(draftName)) ?? {};
const keep = (changes) => sessionStorage.setItem(draftName, JSON.stringify(Object.assign(draft, changes)));
if (form) {
  const note = form.elements.note;
  note.value = draft.note ?? note.value;
  note.addEventListener("input", () => keep({ note: note.value }));
  form.addEventListener("formdata", () => (sessionStorage.sent = draftName));
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}

// The selection is a set of findings, not of rows, and spans the list's pages.
if (form?.matches("[data-selection]")) {
  const rows = [...form.querySelectorAll("[data-row] [type=checkbox]")];
  const onPage = rows.flatMap(marksOf);
  const every = form.querySelector("[data-select-all]");
  const boxes = new Map([...rows, ...form.querySelectorAll("[name=whole]")].map((box) => [box, marksOf(box)]));
  boxes.set(every, onPage);
  const chosen = new Set(draft.chosen);

  const show = () => {
    for (const [box, marks] of boxes) {
      box.checked = marks.every((mark) => chosen.has(mark));
      box.indeterminate = !box.checked && marks.some((mark) => chosen.has(mark));
    }
    const elsewhere = chosen.size - onPage.filter((mark) => chosen.has(mark)).length;
    form.querySelector("[data-selected]").textContent =
      `${chosen.size.toLocaleString("en")} selected` +
      (elsewhere ? `, ${elsewhere.toLocaleString("en")} not on this page` : "");
    nothingSelected = form.querySelector("[data-clear]").hidden = !chosen.size;
    enableDecisions();
  };
  form.addEventListener("change", ({ target }) => {
    if (!boxes.has(target)) return;
    const shown = chosen.size ? draft.shown : form.elements.shown.value; // what is decided after this is skipped
    if (target.checked) boxes.get(target).forEach((mark) => chosen.add(mark));
    else if (rows.includes(target)) chosen.delete(target.value);
    else if (target === every) onPage.forEach((mark) => chosen.delete(mark));
    else chosen.clear();
    show();
    keep({ chosen: [...chosen], shown });
  });
  form.querySelector("[data-clear]").addEventListener("click", () => {
    chosen.clear();
    show();
    keep({ chosen: [] });
  });
  form.addEventListener("formdata", ({ formData }) => {
    formData.delete("whole");
    formData.set("seen", [...chosen].join(" "));
    formData.set("shown", draft.shown);
  });
  show();
}
