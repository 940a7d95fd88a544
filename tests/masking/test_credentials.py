import base64
import json
from io import BytesIO
from random import Random

import pytest

from tests import builders as b
from tests.benchmarks import runs
from tests.masking import samples
from tests.masking.samples import github_token, noise
from tests.readers.logs import writing
from tests.readers.otlp import spans as s
from toolwitness.findings.policy import Policy
from toolwitness.ledger.conversation import Conversation
from toolwitness.masking.credentials import credential_names
from toolwitness.masking.masker import Masker
from toolwitness.readers.documents import read_stream

MASKER = Masker()
TOKEN = github_token(1)


def masked(text, using=MASKER):
    return using.mask(text.encode()).text.decode()


def read(*lines, masker=None):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    return list(read_stream(BytesIO(text.encode()), "test", now=1, refuse=pytest.fail, masker=masker))


@pytest.mark.parametrize("kind", samples.CREDENTIALS)
def test_a_credential_goes_at_any_depth_and_has_one_name_masked_or_not(kind):
    rng, keyed = Random(kind), samples.masker()
    for _ in range(200):
        value, text = samples.sentence(rng, samples.CREDENTIALS[kind])
        sent = samples.nested(rng, text, depth := rng.randint(1, 3))
        kept = masked(sent)
        said = samples.levels(kept, depth)[-1]
        assert value[-12:] not in said and said == masked(text, Masker()) and len(said) == len(text)
        assert MASKER.mask(kept.encode()) == (kept.encode(), True)
        assert masked(sent, keyed) == masked(kept, keyed) == kept
        [name] = credential_names(sent.encode())
        assert credential_names(kept.encode()) == [name] and name in kept


def test_a_token_is_the_same_in_every_release():
    assert masked(TOKEN) == "credential_GithubOYnoWuswgUdYIwfLNtknHS2"


@pytest.mark.parametrize(
    "shown",
    [
        lambda lines: "\n".join(lines),
        lambda lines: "\r\n".join(lines),
        lambda lines: " ".join(lines),
        lambda lines: json.dumps(lines, indent=2),
        lambda lines: json.dumps({"private_key": "\n".join(lines)}).replace("/", "\\/"),
        lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 1)),
        lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 98)),
        lambda lines: "\n".join(f"keys/deploy.pem:{n}:{line}" for n, line in enumerate(lines)),
        lambda lines: "\n".join(f"+{line}" for line in lines),
        lambda lines: " +\n".join(f'    "{line}\\n"' for line in lines),
    ],
)
def test_a_private_key_is_one_credential_however_it_is_shown(shown):
    for seed in range(20):
        lines = (key := samples.private_key(Random(seed))).split("\n")
        kept = json.loads(masked(sent := json.dumps(shown(lines))))
        assert not any(line[2:12] in kept.replace("\\/", "/") for line in lines[1:-1]) and lines[-1] in kept
        [name] = credential_names(key.encode())
        assert credential_names(sent.encode()) == credential_names(json.dumps(kept).encode()) == [name]


def test_a_private_key_that_was_cut_off_goes_too():
    lines = samples.private_key(Random(1)).split("\n")[:3]
    assert lines[2] not in masked("\n".join(lines) + "\n… (cut)")


@pytest.mark.parametrize("before", ["\x1b[32m", "?key=", "Bearer%20", "https://x-access-token:", "MY_", "`"])
def test_a_credential_is_found_after_what_tools_put_before_it(before):
    assert json.loads(masked(json.dumps(before + TOKEN))) == before + masked(TOKEN)


def test_a_credential_is_found_in_escapes_and_in_utf_16():
    assert json.loads(masked(json.dumps(TOKEN).replace("_", "\\u005f"))) == masked(TOKEN)
    assert TOKEN[4:].encode() not in MASKER.mask(f"is {TOKEN} ".encode("utf-16")).text.replace(b"\0", b"")


@pytest.mark.parametrize(
    "chunk",
    [lambda text: {"delta": {"text": text}}, lambda text: {"candidates": [{"content": {"parts": [{"text": text}]}}]}],
)
def test_a_credential_that_a_stream_cut_up_is_masked(chunk):
    said = f"Use {TOKEN} now."
    response = "".join(f"data: {json.dumps(chunk(said[n : n + 7]))}\n\n" for n in range(0, len(said), 7))
    [event] = b.events_of([b.request({"role": "user", "content": "Hello. " * 1000}, response=response)])
    [record] = read(event, masker=MASKER)
    assert masked(TOKEN).encode() in record.original and TOKEN[10:17].encode() not in record.original


def test_placeholders_ordinary_text_and_code_stay_exact():
    rng = Random(2)
    aws, blob = "AK" + "IA" + noise(rng, 16, "ABCDEFGHJKLMNPQR"), base64.b64encode(rng.randbytes(300)).decode()
    example = ".".join(
        base64.urlsafe_b64encode(part).decode().rstrip("=")
        for part in (b'{"alg":"HS256"}', b'{"sub":"1234567890","name":"John Doe"}', rng.randbytes(32))
    )
    for text in (
        "sk-" + "x" * 48,
        "sk-ant-api03-" + "X" * 95,
        "sk-proj-" + "put-the-key-of-the-project-in-this-place-" * 2,
        "ghp_" + "abcdefghijklmnopqrstuvwxyz0123456789",
        "ghp_" + "YourPersonalAccessTokenGoesRightHere",
        "AK" + "IAIOSFODNN7EXAMPLE, aws_secret_access_key = " + noise(rng, 30) + "EXAMPLEKEY",
        "ASIAPACIFICOPERATION, hf_hub_download(repo), npm_package_config_port, xoxb-your-token",
        f"task-{noise(rng, 48)}, ghp_{noise(rng, 20)}, pk_live_{noise(rng, 24)}, call_{noise(rng, 24)}",
        "password = read_password(prompt1); api_key='hunter2hunter2'; credential_AwsProviderV2",
        f"https://files.example.com/a.png?X-Amz-Credential={aws}%2F20260101",
        f"{blob}/{aws}+{blob}",
        example,
        samples.signed_token(rng).rpartition(".")[0] + ".",
        "-----BEGIN {0} KEY-----\n...\n-----END {0} KEY-----".format("PRIVATE"),
        samples.private_key(rng).replace("PRIVATE", "PUBLIC"),
    ):
        assert MASKER.mask(text.encode()) == (text.encode(), False) and not credential_names(text.encode()), text


def test_a_secret_that_is_more_than_a_credential_goes_whole():
    assert "hunter2" not in masked(f"password=hunter2|{TOKEN}", samples.masker())


@pytest.mark.parametrize(
    "lines",
    [
        b.events_of([b.result(content=TOKEN)]),
        [b.request({"role": "user", "content": TOKEN})["request"]],
        [{"role": "user", "content": TOKEN}, {"role": "assistant", "content": "Noted."}],
        [f"damaged {TOKEN}", *b.events_of([b.call()])],
        [s.export(s.tool(1, "a", {"gen_ai.tool.call.result": TOKEN}))],
        [s.export(s.log(1, "gen_ai.user.message", {"content": TOKEN}))],
        [writing.head(), writing.function_call("a"), writing.output("a", TOKEN)],
        [writing.calls("1", None, "r", "a"), writing.answers("2", "1", "a", TOKEN)],
    ],
)
def test_an_original_keeps_its_names_and_is_not_new_where_it_is_stored_in_clear(lines):
    clear, kept = read(*lines), read(*lines, masker=MASKER)
    assert any(each.masked for each in kept) and TOKEN not in repr(kept)
    for before, after in zip(clear, kept, strict=True):
        assert [(each.conversation, each.id) for each in (before, *before.events)] == [
            (each.conversation, each.id) for each in (after, *after.events)
        ]
        conversation = Conversation(before.conversation, Policy(), None)
        assert conversation.add(before) and not conversation.add(after)


def test_a_long_history_is_masked_by_message_as_it_would_be_whole_and_each_message_once():
    own, lines = Masker(), [line.decode() for line, _ in runs.lines(40)]
    lines = [line.replace('"tool_result",', f'"tool_result","note":"{TOKEN}",', 2) for line in lines]
    assert [each.original.decode() for each in read(*lines, masker=own)] == [masked(line) for line in lines]
    assert own.scanned_bytes < sum(map(len, lines)) / 5
