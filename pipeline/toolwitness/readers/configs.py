"""Telling a LiteLLM proxy config from other input, and turning it into one record that holds no secret."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from toolwitness.events.record import Record
from toolwitness.events.times import Micros
from toolwitness.events.values import canonical
from toolwitness.masking.masker import Masker
from toolwitness.readers.errors import InputError
from toolwitness.readers.forms import LITELLM_CONFIG, recognise
from toolwitness.readers.masked import without_credentials
from toolwitness.readers.parsing import parse
from toolwitness.readers.records import read_form

_SECTIONS = ("model_list", "router_settings", "litellm_settings", "general_settings", "environment_variables")
_SECTION = f"""["']?(?:{"|".join(_SECTIONS)})["']?[ \t]*:""".encode()
_AT_LINE_START = re.compile(rb"(?:^|[\r\n])[ \t]*" + _SECTION)
_AS_FIRST_KEY = re.compile(rb"\{\s*" + _SECTION)


@dataclass
class ConfigReader:
    allowed_models: list[str] | None = None
    note: Callable[[str], None] = lambda _: None
    seen: int = 0

    def read(self, stream: BinaryIO, name: str, folder: Path, now: Micros, masker: Masker | None = None) -> Record:
        """The derived event stands as the original. Raises InputError."""
        from toolwitness.readers.litellm import routing_fields  # loads PyYAML

        self.seen += 1
        fields = {"type": "routing.config", **routing_fields(stream, name, folder, self.note)}
        if self.allowed_models is not None:
            fields["allowed_models"] = sorted(set(self.allowed_models))
        elif fields["fallbacks"]:
            self.note(f"{name}: a config does not say what a key may use; give the key's list with --allowed-models.")
        original, masked = masker.mask_keyed(canonical(fields)) if masker else (canonical(fields), False)
        record = read_form(original, LITELLM_CONFIG.name, f"{masker.mask_name(name) if masker else name}:1", now)
        record.masked = masked
        record = without_credentials(record, masker) if masker else record
        if record.error:  # a gate must not pass a config that it did not check
            raise InputError(f"{name}: {record.error.detail}.")
        return record


def is_config(name: str, head: bytes) -> bool:
    """By its name or its first bytes. A damaged config must be known too, or it would be kept with its secrets."""
    if name.lower().removesuffix(".gz").endswith((".yaml", ".yml")):
        return True
    head = head.removeprefix(BOM_UTF8).lstrip()
    if not head.startswith((b"{", b"[")):
        return bool(_AT_LINE_START.search(head))
    if _AS_FIRST_KEY.match(head):
        return True
    value = parse(head) if any(section.encode() in head for section in _SECTIONS) else None
    return isinstance(value, dict) and not value.keys().isdisjoint(_SECTIONS) and recognise(value) is None
