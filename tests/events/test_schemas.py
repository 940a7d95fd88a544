import json
from hashlib import sha256

import pytest
from jsonschema import Draft202012Validator

from schemas import generate
from toolwitness.events.models import EVENT_MODELS
from toolwitness.events.schemas import breaking_changes, event_schemas, finding_schema
from toolwitness.findings.finding import FINDING_FIELDS, Finding
from toolwitness.readers.records import read_record

EXAMPLES = sorted(generate.FOLDER.glob("examples/*/1/*.json"))


def published(name):
    schema = json.loads((generate.FOLDER / f"{name}.v1.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_models_do_not_break_version_1():
    assert generate.breaks() == []


def test_schemas_and_field_tables_match_the_models():
    stale = [
        path.name for path, text in generate.files().items() if not path.exists() or path.read_text("utf-8") != text
    ]
    assert not stale, "run `python schemas/generate.py`"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_each_example_fits_its_schema_and_its_model(path):
    name, example = path.parts[-3], json.loads(path.read_bytes())
    published(name).validate(example)
    if name == "finding":
        assert example.keys() <= set(FINDING_FIELDS)
    else:
        assert type(read_record(path.read_bytes(), "example:1", 0).events[0]) is EVENT_MODELS[name]
        assert not published(name).is_valid({key: value for key, value in example.items() if key != "type"})


def test_every_schema_has_an_example():
    assert {path.parts[-3] for path in EXAMPLES} == {*EVENT_MODELS, "finding"}


def test_the_first_examples_are_frozen():
    first = [path for path in EXAMPLES if path.stem in ("minimal", "full", "blocked")]
    digest = sha256(json.dumps([json.loads(path.read_bytes()) for path in first]).encode()).hexdigest()
    assert digest[:16] == "4017d890744a7f14", "add an example under a new name; never edit one"


def test_a_finding_as_printed_fits_its_schema():
    example = json.loads((generate.FOLDER / "examples/finding/1/blocked.json").read_bytes())
    printed = json.loads(json.dumps(Finding(**example | {"time": 1772355600250000}).to_json()))
    assert printed == example | {"release": None, "environment": None, "user": None, "labels": {}, "problem": None}
    assert not published("finding").is_valid(printed | {"verdict": "fine"})


def test_the_events_in_the_docs_are_valid():
    lines = generate.PAGE.read_text("utf-8").split("```json\n")[1].split("```")[0].splitlines()
    types = [read_record(line.encode(), "docs:1", 0).type for line in lines]
    assert types == ["tool.call", "tool.result", "model.call"]


@pytest.mark.parametrize(
    ("edit", "breaks"),
    [
        (lambda s: s["properties"].update(note={"type": "string"}), []),
        (lambda s: s["properties"]["reason"]["enum"].append("other"), []),
        (lambda s: s["properties"]["id"].update(maxLength=4096, description="Reworded."), []),
        (lambda s: s["required"].remove("level"), []),
        (lambda s: s["properties"].pop("cap"), ["$.cap is gone"]),
        (lambda s: s["required"].append("cap"), ["$.cap changed whether it is required"]),
        (lambda s: (s["properties"].update(note={}), s["required"].append("note")), ["$.note is new and required"]),
        (lambda s: s["properties"]["reason"]["enum"].pop(), ["$.reason changed its values"]),
        (lambda s: s["properties"]["level"].update(enum=["preview"]), ["$.level changed its values"]),
        (lambda s: s["properties"]["id"].update(type="string"), ["$.id changed its types"]),
        (lambda s: s["properties"]["id"].update(maxLength=8), ["$.id changed its maxLength"]),
        (lambda s: s["properties"]["id"].update(minLength=8), ["$.id changed its minLength"]),
        (lambda s: s["$defs"]["Spill"]["properties"].pop("rows"), ["$.spill.rows is gone"]),
    ],
)
def test_an_event_schema_may_only_allow_more(edit, breaks):
    old, new = event_schemas()["tool.reduction"], event_schemas()["tool.reduction"]
    edit(new)
    assert breaking_changes(old, new) == breaks


@pytest.mark.parametrize(
    ("edit", "breaks"),
    [
        (lambda s: (s["properties"].update(note={}), s["required"].append("note")), []),
        (lambda s: s["properties"]["verdict"]["enum"].append("fine"), ["$.verdict changed its values"]),
        (lambda s: s["required"].remove("tool"), ["$.tool changed whether it is required"]),
        (lambda s: s["properties"].pop("tool"), ["$.tool is gone"]),
    ],
)
def test_the_finding_schema_may_only_promise_more(edit, breaks):
    old, new = finding_schema(Finding), finding_schema(Finding)
    edit(new)
    assert breaking_changes(old, new, output=True) == breaks
