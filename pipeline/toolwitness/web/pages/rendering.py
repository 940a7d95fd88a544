"""Templates to responses. Everything is escaped, and no page may run or load anything but our own two files."""

from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from operator import attrgetter
from typing import Any

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from toolwitness.events.times import SECOND, Micros, to_datetime, to_rfc3339
from toolwitness.events.values import excerpt, shortened, unescaped
from toolwitness.findings.review import percent
from toolwitness.web.auth.visitors import visitor_of
from toolwitness.web.pages.addresses import address
from toolwitness.web.pages.marks import write_marks
from toolwitness.web.projects import MEMBERSHIP

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_SPANS = ((86_400, "d"), (3600, "h"), (60, "min"))


def render(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    about = {"visitor": visitor_of(request), "membership": request.get(MEMBERSHIP), "here": str(request.rel_url)}
    text = _templates().get_template(template).render(**about, **values)
    return web.Response(body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


async def get_static(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _static():
        raise web.HTTPNotFound
    headers = {"Cache-Control": "max-age=31536000, immutable"}  # its address changes with its content
    return web.Response(body=_static()[name], content_type=_MEDIA_TYPES[name.rpartition(".")[2]], headers=headers)


def moment(micros: Micros, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return format(to_datetime(micros), form)


def span(micros: Micros) -> str:
    """A length of time in its largest whole unit."""
    seconds = max(0, micros // SECOND)
    return next((f"{seconds // length} {unit}" for length, unit in _SPANS if seconds >= length), f"{seconds} s")


@cache
def _static() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in files(__package__).joinpath("static").iterdir()}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["static"] = lambda name: f"/static/{name}?v={sha256(_static()[name]).hexdigest()[:10]}"
    templates.globals["address"] = address
    templates.filters |= {
        "runs": lambda items, name: [(key, list(run)) for key, run in groupby(items, attrgetter(name))],
        "number": lambda number: f"{number:,}",
        "counted": lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
        "percent": percent,
        "mark": lambda finding: write_marks([finding]),
        "excerpt": lambda text, limit=200: excerpt(unescaped(text), limit),
        "name": shortened,
        "rfc3339": to_rfc3339,
        "moment": moment,
        "span": span,
        "words": lambda name: name.replace("_", " ").capitalize().replace(" json", " JSON"),
    }
    return templates
