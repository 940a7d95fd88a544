"""The commands' way to a masker, and to the key that an embedded store keeps for itself."""

import os
import secrets
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from toolwitness.cli.settings import Settings
from toolwitness.cli.terminal import CommandError
from toolwitness.masking.masker import Masker
from toolwitness.masking.rules import KEYED_KINDS, MaskingError, MaskRules

KEY_FILE = "mask.key"


class Masking:
    """Checks the settings at once. A key that it had to make is written by `keep_key`, once the store exists."""

    def __init__(self, settings: Settings, *, with_kafka: bool) -> None:
        self.masker: Masker | None = None
        self._unkept: tuple[Path, str] | None = None
        if settings.masking.is_off:
            return
        if (rules := settings.masking.over(MaskRules())).needs_key and rules.key is None:
            if with_kafka or not (file := _key_file(settings)):
                raise CommandError(
                    "With Kafka or a ClickHouse server, masking needs one key for every process. "
                    "Set mask_key or TOOLWITNESS_MASK_KEY; try `openssl rand -hex 32`."
                )
            if (key := _read_key(file)) is None:
                self._unkept = file, (key := secrets.token_hex(32))
            rules = _with_key(rules, key, file)
        self.masker = _masker(rules)

    def keep_key(self) -> None:
        if not self._unkept:
            return
        file, key = self._unkept
        try:
            # A link makes the file appear whole, and fails if there is one.
            with NamedTemporaryFile("w", dir=file.parent, prefix=f"{KEY_FILE}.") as draft:
                print(key, file=draft, flush=True)
                os.fsync(draft.fileno())
                os.link(draft.name, file)
            folder = os.open(file.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        except FileExistsError:
            raise CommandError(f"Another process has just made {file}. Nothing was stored; run this again.") from None
        except OSError as error:
            raise CommandError(f"The masking key {file} cannot be written: {error.strerror}.") from error


def with_tokens(settings: Settings, names: Iterable[str]) -> dict[str, list[str]]:
    """Each name as it was given and, if the store's key is at hand and masking changes it, as it is stored."""
    rules, spellings = settings.masking.over(MaskRules()), {name: [name] for name in names}
    if spellings and rules.key is None and (file := _key_file(settings)) and (key := _read_key(file)):
        rules = _with_key(rules, key, file)
    if spellings and rules.key:
        # The kinds may have been a flag of the command that stored it.
        maskers = [_masker(replace(rules, kinds=kinds)) for kinds in dict.fromkeys((rules.kinds, KEYED_KINDS))]
        return {name: list(dict.fromkeys([name, *(each.mask_name(name) for each in maskers)])) for name in spellings}
    return spellings


def _masker(rules: MaskRules) -> Masker:
    try:
        return Masker(rules)
    except MaskingError as error:
        raise CommandError(str(error)) from None


def _with_key(rules: MaskRules, key: str, file: Path) -> MaskRules:
    try:
        return replace(rules, key=key)
    except MaskingError:
        raise CommandError(f"The masking key {file} is damaged. Put a copy of it back.") from None


def _key_file(settings: Settings) -> Path | None:
    folder = os.path.expanduser(settings.store)  # noqa: PTH111 (pathlib raises on an unknown ~name)
    return None if "://" in folder else Path(folder, KEY_FILE)


def _read_key(file: Path) -> str | None:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise CommandError(f"The masking key {file} cannot be read: {error.strerror}.") from error
