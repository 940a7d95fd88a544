"""The way to a masker: the settings over what the store remembers, and an embedded store's own key."""

import os
import secrets
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from toolwitness.audit.auditor import wall_clock
from toolwitness.errors import UserError
from toolwitness.events.masks import has_token
from toolwitness.masking.masker import Masker
from toolwitness.masking.rules import NONE, SHORTEST_KEY, MaskRules
from toolwitness.settings.model import Settings
from toolwitness.store.engine.database import Database
from toolwitness.store.writes.maskings import UNRECORDED, StoredMasking, maskings_of, save_masking

KEY_FILE = "mask.key"


class Masking:
    """Checks the settings at once. `follow` then gives the masker what the store masks."""

    def __init__(self, settings: Settings, warn: Callable[[str], None], *, with_kafka: bool) -> None:
        self._warn = warn
        self._given = settings.masking
        self._key = self._kept_key = self._given.key if with_kafka else _key_of(settings)
        self._file = None if with_kafka else _key_file(settings)
        rules = self._rules_over(MaskRules())
        self.masker = None if self._given.is_off else Masker(rules)

    def follow(self, database: Database) -> None:
        """Call it before anything is read for this store. The store remembers the outcome."""
        history = maskings_of(database)
        last = history[-1] if history else StoredMasking()
        earlier = last.rules(self._kept_key)
        rules = self._rules_over(earlier or self._without_its_key(last, database.name))
        if self.masker:
            self.masker.use(rules)
        if last == UNRECORDED and not self._given.kinds:
            self._warn(
                f"An earlier release masked {database.name} and noted no kinds, so all apply. --mask changes that."
            )
        elif dropped := {*last.kinds, *(earlier.patterns if earlier else ())} - {*rules.kinds, *rules.patterns}:
            self._warn(f"As your settings say, {database.name} no longer masks {', '.join(sorted(dropped))}.")
        if rules.needs_key and self._key != self._kept_key:
            self._keep_key()
        if not last.time or earlier is None or rules != replace(earlier, key=rules.key):
            save_masking(database, rules, history, wall_clock())

    def _rules_over(self, earlier: MaskRules) -> MaskRules:
        if (rules := self._given.over(earlier)).needs_key and self._key is None:
            if not self._file:
                raise UserError(
                    "With Kafka or a ClickHouse server, masking needs one key for every process. "
                    "Set mask_key or TOOLWITNESS_MASK_KEY; try `openssl rand -hex 32`."
                )
            self._key = secrets.token_hex(32)
        return replace(rules, key=self._key)

    def _without_its_key(self, last: StoredMasking, store: str) -> MaskRules:
        """Only settings that say all can take the place of a masking whose key is not at hand."""
        given = self._given
        if given.is_off or (given.key and given.kinds and (given.patterns is not None or not last.has_patterns)):
            self._warn(f"{store} was masked with another key. A value gets another token from now on.")
            return MaskRules()
        raise UserError(
            f"The store {store} is masked, and {_key_trouble(self._kept_key)} Nothing was stored. If the key is lost, "
            f"set a new mask_key together with --mask and any mask_patterns, or give --mask {NONE}."
        )

    def _keep_key(self) -> None:
        file, key = Path(self._file or ""), self._key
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
            raise UserError(f"Another process has just made {file}. Nothing was stored; run this again.") from None
        except OSError as error:
            raise UserError(f"The masking key {file} cannot be written: {error.strerror}.") from error
        self._kept_key = key


class Spellings:
    """How a store has the names that a user gives in clear."""

    def __init__(self, settings: Settings, database: Database) -> None:
        key, history = _key_of(settings), maskings_of(database)
        known = [each.rules(key) for each in history]
        self._store, self._key = database.name, key
        self._maskers = [Masker(), *(Masker(rules) for rules in known if rules and rules.needs_key)]
        if key and UNRECORDED in history:  # its patterns can only be those that are set
            self._maskers.append(Masker(replace(settings.masking.over(UNRECORDED.rules(key) or MaskRules()), key=key)))
        self._locked = [each for each, rules in zip(history, known, strict=True) if rules is None]

    def of(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Each name as it was given and, where masking changes it, as it is stored."""
        return {name: list(dict.fromkeys([name, *(each.mask_name(name) for each in self._maskers)])) for name in names}

    def doubt(self, names: Iterable[str]) -> str | None:
        """Why one of these may be stored as a token that cannot be worked out."""
        for name in names:
            for each in () if has_token(name.encode(errors="surrogatepass")) else self._locked:
                if each.has_patterns or Masker(MaskRules(tuple(each.kinds), key="any key")).mask_name(name) != name:
                    return (
                        f"It cannot be told what {self._store} holds of {name!r}: it was masked, and "
                        f"{_key_trouble(self._key)} Or give its token, "
                        "which `toolwitness findings --json` shows for any of its conversations."
                    )
        return None


def _key_trouble(key: str | None) -> str:
    state = "this is another key" if key else "its key is missing"
    return f"{state}. Set its mask_key, or put its {KEY_FILE} back into the folder; a backup does not hold it."


def _key_file(settings: Settings) -> Path | None:
    folder = os.path.expanduser(settings.store)  # noqa: PTH111 (pathlib raises on an unknown ~name)
    return None if "://" in folder else Path(folder, KEY_FILE)


def _key_of(settings: Settings) -> str | None:
    if settings.masking.key or not (file := _key_file(settings)):
        return settings.masking.key
    try:
        key = file.read_text(encoding="utf-8-sig", errors="replace").strip()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UserError(f"The masking key {file} cannot be read: {error.strerror}.") from error
    if len(key) < SHORTEST_KEY:
        raise UserError(f"The masking key {file} is damaged. Put a copy of it back.")
    return key
