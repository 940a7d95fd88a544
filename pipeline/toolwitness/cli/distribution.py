"""What the light package, toolwitness-sdk, can do. It is this source without the server's folders."""

from importlib.util import find_spec

LIGHT_COMMANDS = ("run", "check", "repair", "gateway", "import")  # the last only with --to


def is_light() -> bool:
    return find_spec("toolwitness.store") is None


def has_command(name: str) -> bool:
    return name in LIGHT_COMMANDS or not is_light()


def needs_whole(what: str) -> str:
    return (
        f"{what} needs the whole product, and this is toolwitness-sdk: "
        "run `pip install .` at the top of a toolwitness checkout, in an environment of its own."
    )
