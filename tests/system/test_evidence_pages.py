"""The evidence and the transcript in real Chromium. One server and one browser serve all of these tests."""

import base64
import json
import re
import shutil
import struct
import subprocess
import zlib
from contextlib import chdir
from unicodedata import normalize
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import builders as b
from tests.brokers import unavailable
from tests.cli.invoke import write
from tests.readers.logs.writing import answers, calls, prompt
from tests.system.serving import COMMAND, post, serve

pytestmark = pytest.mark.system


def png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 1, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(4))) + chunk(b"IEND", b"")


def image(data, media_type="image/png"):
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def claude_code_log():
    def line(n, role, content, **fields):
        place = {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "timestamp": f"2026-05-01T09:00:0{n}Z"}
        message = {"role": role, "content": content} | ({"id": f"m{n}", "model": "claude"} if role != "user" else {})
        return json.dumps({"type": role, "sessionId": "logged", "message": message, **place, **fields})

    return [
        line(0, "user", "Show me the harbour."),
        line(1, "assistant", [{"type": "thinking", "thinking": "A picture will do."}, b.tool_use("t1")]),
        line(2, "user", b.tells("t1", content=[image(png())])["content"]),
        line(3, "user", "Count the boats.", isSidechain=True, agentId="7"),
        line(4, "assistant", [{"type": "text", "text": "Here it is."}]),
    ]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evidence")
    (folder / "log.jsonl").write_text("\n".join(claude_code_log()))
    subprocess.run([*COMMAND, "import", "log.jsonl"], cwd=folder, check=True, capture_output=True)
    with chdir(folder), serve() as process:
        process.origin = f"http://127.0.0.1:{process.port}"
        yield process


@pytest.fixture(scope="module")
def browser(request):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        unavailable(request, "Chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    """Any console error, which a breach of the content security policy is, or outside request fails the test."""
    faults = []
    with browser.new_context(base_url=server.origin) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(server.origin) or faults.append(sent.url))
        yield page
    assert faults == []


def open_finding(page, server, name, reason, *steps, verdict="blocked"):
    post(server, *b.events_of(steps, name))
    query = urlencode({"conversation": name, "reason": reason, "verdict": verdict})
    with urlopen(f"{server.origin}/api/v1/findings?{query}") as response:
        page.goto(f"/findings/{json.load(response)['findings'][0]['id']}")


def open_conversation(page, server, name, *steps, **query):
    if steps:
        post(server, *b.events_of(steps, name))
    page.goto(f"/conversation?{urlencode({'name': name, **query})}")


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def read_on(page, selector):
    """The texts of this page and of all that follow it."""
    found = page.locator(selector).all_text_contents()
    while page.locator("[rel=next]").count():
        page.goto(page.locator("[rel=next]").get_attribute("href"))
        found += page.locator(selector).all_text_contents()
    return found


def round_of(n, answered=True):
    return [b.asks(f"c{n}", port=f"port {n}"), b.tells(f"c{n}", content=f"reply {n}") if answered else b.NUDGE]


def test_a_reduction_shows_what_was_kept_cut_and_added_and_opens_in_full(page, server):
    rows = json.loads(b.TIMETABLE)
    got = json.dumps({"rows": rows[:40], "notice": "Read the file for the other sailings."})
    steps = [b.call(), b.result(content=b.TIMETABLE, tokens=90_000), b.reduction(content=got)]
    open_finding(page, server, "reduced", "single_result_overflow", *steps)
    assert '"sailing": 40' in "".join(texts(page, ".sides del"))
    assert '"sailing": 0' not in "".join(texts(page, ".sides del"))
    assert "Read the file for the other sailings." in "".join(texts(page, ".sides ins"))
    expect(page.locator(".panel", has_text="The end of what the model got")).to_contain_text("other sailings.")
    with page.expect_navigation():
        page.locator(".proof").get_by_role("link", name="Open in full").first.click()
    steps = read_on(page, "pre")
    assert (len(steps), "".join(steps)) == (2, json.dumps(rows, indent=2))


def test_every_message_of_one_long_history_is_reached_and_each_block_is_on_its_call(page, server):
    history = [message for n in range(800) for message in round_of(n, answered=n not in (20, 700))]
    open_conversation(page, server, "long", b.request(b.QUESTION, *history))
    assert page.locator(".timeline .badge.passed").count() == 0
    assert page.locator(".passes").count() > 100
    assert read_on(page, ".is-call .about code") == [f"c{n}" for n in range(800)]
    follow(page, "First")
    for call in ("c20", "c700", "c20"):
        with page.expect_navigation():
            page.keyboard.press("n")
        expect(page.locator(".linked.is-call .about code")).to_have_text(call)
        expect(page.locator(".linked .found")).to_be_in_viewport()


def test_repeated_histories_are_told_once_across_pages_and_a_message_has_a_link(page, server):
    history, requests = [b.QUESTION], []
    for n in range(130):
        history += round_of(n, answered=n != 115)
        requests.append(b.request(*history))
    open_conversation(page, server, "repeated", *requests)
    assert read_on(page, ".is-call .about code") == [f"c{n}" for n in range(130)]
    page.goto(page.locator(".is-result", has_text="reply 120").get_by_title("A link to").get_attribute("href"))
    expect(page.locator(".linked")).to_contain_text("reply 120")
    expect(page.locator(".linked")).to_be_in_viewport()
    open_conversation(page, server, "repeated", at=b.START + 110, text="reply 110")
    expect(page.locator(".linked")).to_contain_text("reply 110")
    open_conversation(page, server, "repeated")
    follow(page, "Next block")
    expect(page.locator(".linked.is-call")).to_contain_text("port 115")


def test_a_sub_agent_is_set_apart(page, server):
    open_conversation(page, server, "threads", b.call("a"), b.call("b", thread="scout"), b.result("a"))
    assert texts(page, ".thread > p") == ["↳ scout"]
    assert texts(page, ".thread .about code") == ["b"]


def test_a_claude_code_log_reads_as_messages_with_its_picture(page, server):
    open_conversation(page, server, "logged")
    assert texts(page, ":is(.is-user, .is-thinking, .is-assistant) .said") == [
        "Show me the harbour.",
        "A picture will do.",
        "Count the boats.",
        "Here it is.",
    ]
    assert texts(page, ".thread .said") == ["Count the boats."]
    assert "parentUuid" not in page.content()
    expect(page.locator(".is-result img")).to_have_js_property("naturalWidth", 3)


def test_media_that_is_elsewhere_or_could_run_is_only_named(page, server):
    remote = {"type": "image", "source": {"type": "url", "url": f"{server.origin}/elsewhere.png"}}
    drawing = image(b"<svg xmlns='http://www.w3.org/2000/svg'><script>1</script></svg>")
    open_conversation(
        page, server, "media", b.request(b.QUESTION, b.asks("a"), b.tells("a", content=[remote, drawing]))
    )
    assert texts(page, ".media") == [
        f"▣ image, {server.origin}/elsewhere.png, not in the record",
        "▣ image, image/png, 64 bytes",
    ]
    assert page.locator("main img").count() == 0


def test_a_large_result_of_text_blocks_reads_as_text_to_its_end(page, server):
    blocks = [{"type": "text", "text": 'She said "go".\n' * 80_000}, {"type": "text", "text": "The end."}]
    open_conversation(page, server, "blocks", b.call(), b.result(content=blocks))
    assert texts(page, ".is-result .said")[0].startswith('She said "go".\nShe said')
    follow(page, "Open in full")
    follow(page, "Last")
    assert texts(page, "pre")[0].endswith("The end.")


def test_a_word_that_a_quote_leaves_out_is_marked(page, server):
    check = b.citation(quote="The tenant is liable", source_text="The tenant is not liable")
    open_finding(page, server, "not", "quote_mismatch", check)
    assert (texts(page, ".sides del"), texts(page, ".sides ins")) == (["not"], [])


def test_a_long_quote_is_compared_to_its_end_with_the_right_one_of_similar_articles(page, server):
    common = " ".join(f"The keeper of berth {n} shall keep a record." for n in range(48))
    articles = [f"{common} The fee is {n} won, due in {n + 100} days, and is not refunded." for n in range(60)]
    check = b.citation(quote=articles[41].replace("not ", ""), source_text="\n".join(articles))
    open_finding(page, server, "articles", "quote_mismatch", check)
    assert (texts(page, ".sides del"), texts(page, ".sides ins")) == (["not"], [])
    expect(page.locator(".sides del")).to_be_in_viewport()


def test_a_held_draft_shows_each_faulty_citation_and_blames_no_outage(page, server):
    misquote = b.citation(citation="s. 1", quote="Dogs may board", source_text="Dogs may not board")
    steps = [misquote, b.citation("not_found", citation="s. 2"), b.decision("held")]
    open_finding(page, server, "held", "held", *steps, verdict="unobservable")
    expect(page.locator(".message")).to_contain_text("held over a blocked citation")
    assert [text[:4] for text in texts(page, ".panel:has-text('The quote and its') header small")] == ["s. 1", "s. 2"]
    assert not re.search("source is back|what could not be checked", page.content())


@pytest.mark.parametrize(
    ("reason", "error"),
    [
        ("refused_content", "messages.7.content.0: Extra inputs are not permitted"),
        ("context_overflow", "prompt is too long: 310000 tokens > 200000 maximum, at messages.7"),
    ],
)
def test_a_refusal_shows_the_message_that_its_error_names(page, server, reason, error):
    history = [message for n in range(40) for message in round_of(n)]
    open_finding(page, server, reason, reason, b.request(b.QUESTION, *history, **b.refused(error)))
    assert texts(page, ".proof .marked .about > code") == texts(page, ".talk .marked .about > code") == ["c3"]


def test_a_download_is_named_after_its_conversation_and_event(page, server):
    open_finding(page, server, '../부산 "trip"', "invalid_arguments", b.call(arguments=b.CUT_ARGUMENTS))
    with page.expect_download() as download:
        page.locator("a[download]").first.click()
    assert re.fullmatch(r"부산-trip_e0_[0-9a-f]{8}\.json", download.value.suggested_filename)


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 640)])
def test_long_names_and_large_text_leave_the_controls_on_the_screen(page, server, width, height):
    page.set_viewport_size({"width": width, "height": height})
    long = "W" * 1000
    steps = [b.own_check("blocked", name=long, subject=long, detail=long * 50, agent=long, thread="x" + long)]
    open_finding(page, server, f"{width}{long}", "own", *steps, b.call(long, tool=long, arguments=long))
    for button in page.locator("[name=decision]").all():
        expect(button).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    open_conversation(page, server, f"{width}{long}")
    expect(page.get_by_role("link", name="Next block")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not re.search(r"\b1 (findings|events|steps)", page.locator("main").inner_text())


def test_lines_kept_from_the_middle_of_a_long_log_are_not_called_added(page, server):
    lines = [f"{n:06} ferry {n % 97} left berth {n % 13} at the usual time, all being well" for n in range(9000)]
    for name, kept, note in ("kept", lines[5000:5004], "nothing added"), ("mixed", [lines[5000][:40]], "may stand in"):
        steps = b.call(), b.result(content="\n".join(lines), tokens=90_000), b.reduction(content="\n".join(kept))
        open_finding(page, server, name, "single_result_overflow", *steps)
        expect(page.locator(".proof")).to_contain_text(note)
        expect(page.locator(".proof")).not_to_contain_text("characters added")


def test_an_object_and_its_dump_are_the_same_rows_in_readable_korean(page, server):
    rows = [{"법": "근로기준법", "조": n, "요지": "연차 유급휴가를 주어야 한다"} for n in range(40)]
    steps = (
        b.call(),
        b.result(content={"rows": rows}, tokens=90_000),
        b.reduction(content=json.dumps({"rows": rows[:3]})),
    )
    open_finding(page, server, "dumped", "single_result_overflow", *steps)
    expect(page.locator(".proof")).to_contain_text("nothing added")
    expect(page.locator("main")).not_to_contain_text("\\uadfc")
    page.get_by_role("link", name="exact text").last.click()
    expect(page.locator("pre.whole")).to_contain_text("\\\\uadfc")


@pytest.mark.parametrize(
    ("source", "note"),
    [
        ("사용자는 15일의 연차 유급휴가를 주어야 한다.", "only in its spaces"),
        (json.dumps({"text": "15일의 연차유급휴가를 주어야"}), "once escapes are decoded"),
        (json.dumps({"text": "15일의 연차 유급휴가를 주어야"}), "only in its spaces"),
        ("15일의 연차 무급휴가를 주어야", "most of its letters"),
    ],
)
def test_a_korean_misquote_is_shown_with_its_passage(page, server, source, note):
    check = b.citation("mismatch", quote="연차유급휴가", source_text=source)
    open_finding(page, server, f"quoted {source}", "quote_mismatch", check)
    expect(page.locator(".proof")).to_contain_text(note)
    expect(page.locator(".proof mark")).to_contain_text("급휴가")


def test_a_missing_result_in_a_log_shows_the_call_and_the_later_round(page, server, tmp_path):
    lines = [
        prompt("u", None),
        calls("a", "u", "m1", "lost"),
        calls("b", "a", "m2", "later"),
        answers("r", "b", "later"),
    ]
    write(tmp_path / "log.jsonl", *(line | {"sessionId": "unanswered"} for line in lines))
    subprocess.run([*COMMAND, "import", tmp_path / "log.jsonl"], check=True)
    with urlopen(f"{server.origin}/api/v1/findings?conversation=unanswered&reason=missing_result") as response:
        page.goto(f"/findings/{json.load(response)['findings'][0]['id'][:12]}")  # as the commands print it
    expect(page.locator(".proof .entry code:not(small code)")).to_have_text(["lost", "later"])
    expect(page.locator(".proof")).not_to_contain_text(re.compile("as it was sent|It ends here"))


def test_what_a_history_leaves_out_is_counted_in_messages(page, server):
    rounds = [
        message
        for n in range(5)
        for names in [[f"{n}{m}" for m in "abc"]]
        for message in (b.asks(*names), b.tells(*names))
    ]
    steps = b.request(b.QUESTION, *rounds, b.asks("x"), b.NUDGE)
    open_finding(page, server, "counted", "missing_result", steps)
    expect(page.locator(".proof .gap").first).to_have_text("10 messages and 1 more part not shown")


def test_a_draft_is_asked_about_as_what_it_is_and_shows_its_quotes(page, server):
    check = b.citation(quote="Ferries run daily", source_text="Ferries run daily, weather permitting.")
    open_finding(page, server, "sound draft", "published", check, b.decision(), verdict="passed")
    expect(page.locator(".proof mark")).to_have_text("Ferries run daily")
    open_finding(page, server, "held draft", "held", check, b.decision("held"), verdict="unobservable")
    expect(page.locator(".decision h2")).to_have_text("Was it right to hold this draft?")


@pytest.mark.parametrize(
    "typed",
    [
        "the harbour master said that we don’t sail before nine on any winter day",
        "“we  don't   sail”",
        normalize("NFD", "겨울 운항"),
    ],
)
def test_a_search_opens_at_its_match_however_it_was_typed(page, server, typed):
    said = "The harbour master said that we\ndon't sail before nine on any winter day. 겨울 운항"
    messages = [b.QUESTION, {"role": "assistant", "content": "Filler. " * 600 + said}, b.NUDGE]
    post(server, *b.events_of([b.request(*messages)], "winter"))
    page.goto("/")
    page.get_by_role("searchbox").fill(typed)
    page.keyboard.press("Enter")
    follow(page, "winter")
    expect(page.locator(".linked")).to_contain_text("sail before nine")
    expect(page.locator(".linked mark").first).to_be_in_viewport()
