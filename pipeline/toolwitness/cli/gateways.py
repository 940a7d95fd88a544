"""What `run` and `gateway` share. It imports nothing that needs the extra `gateway`."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import click

from toolwitness.errors import UserError
from toolwitness.kafka.settings import KafkaSettings
from toolwitness.masking.masker import Masker
from toolwitness.masking.rules import MaskRules
from toolwitness.recorder.destinations import destination_for
from toolwitness.recorder.exporter import BatchExporter
from toolwitness.recorder.reporter import new_id
from toolwitness.recorder.spool import SPOOL_BYTES, Spool
from toolwitness.settings.model import Settings
from toolwitness.settings.projects import DEFAULT_PROJECT
from toolwitness.terminal import styled
from toolwitness.tokenizer import load_counter

DESTINATIONS = "the URL of `serve`, kafka://HOST:PORT[/TOPIC], or a file to append to"
mend = click.option(
    "--mend", is_flag=True, help="When the provider refuses a request that `repair` can mend, send the mended copy."
)


class _Escaping(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return styled(f"toolwitness: {record.getMessage()}")


def prepare(settings: Settings) -> None:
    """Fail now for whatever would fail a later request."""
    if not all(map(find_spec, ("aiohttp", "brotli", "prometheus_client", "urllib3"))):
        raise UserError("The gateway needs the `gateway` extra: pip install './pipeline[gateway]'")
    load_counter(settings.policy.tokenizer)
    handler = logging.StreamHandler()
    handler.setFormatter(_Escaping())
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # it would quote the headers of a bad request
    logging.getLogger("toolwitness.guards").setLevel(logging.ERROR)  # each request is fitted anew


def masker_for(settings: Settings) -> Masker | None:
    if (rules := settings.masking.over(MaskRules())).needs_key and not rules.key:
        whose = "" if settings.project == DEFAULT_PROJECT else f" of the project {settings.project}"
        raise UserError(
            f"The masking{whose} needs the same key here as in the store, or one value would get two tokens. "
            "Set mask_key for both. An embedded store that has made its own has it in its mask.key."
        )
    return None if settings.masking.is_off else Masker(rules)


def exporter_to(destination: str, settings: Settings) -> BatchExporter:
    if re.match(r"[\w.-]+:[0-9]{2,5}(/|$)", destination):
        raise UserError(f"--to {destination} would be a file. Begin an address with http:// or kafka://.")
    if settings.project != DEFAULT_PROJECT:
        destination = _for_project(destination, settings)
    try:
        address, open_destination = destination_for(destination, settings.ingest_token, settings.kafka_options)
    except (ValueError, ImportError) as error:
        raise UserError(f"--to: {str(error).replace('`token`', 'TOOLWITNESS_INGEST_TOKEN')}") from None
    masker = masker_for(settings)
    mask = (lambda line: masker.mask(line).text) if masker else None
    return BatchExporter(open_destination, Spool(None, address, SPOOL_BYTES), None, new_id, mask)


def _for_project(destination: str, settings: Settings) -> str:
    """`serve` tells projects apart by their tokens. A topic or a file cannot, so each project has its own."""
    url, project = urlsplit(destination), settings.project
    if url.scheme == "kafka":
        return f"kafka://{url.netloc}/{url.path.strip('/') or KafkaSettings.topic}.{project}"
    if "://" not in destination:
        return str((file := Path(destination)).with_name(f"{file.stem}.{project}{file.suffix}"))
    require_token(settings)
    return destination


def require_token(settings: Settings) -> None:
    if settings.project != DEFAULT_PROJECT and not settings.ingest_token:
        raise UserError(f"The project {settings.project} has no ingest_token, by which `serve` would know it.")
