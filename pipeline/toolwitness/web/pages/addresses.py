"""Writing a page's address, and reading the numbers in one."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlencode

from toolwitness.events.values import excerpt
from toolwitness.web.refusals import Refusal


def address(path: str, /, **values: object) -> str:
    """A value that is None is left out."""
    query = urlencode({name: value for name, value in values.items() if value is not None})
    return f"{path}?{query}" if query else path


def number_in(query: Mapping[str, str], name: str, *, least: int = 0, most: int = 10**12) -> int | None:
    if (given := query.get(name)) is None:
        return None
    if not (re.fullmatch("[0-9]{1,17}", given) and least <= int(given) <= most):
        problem = f"`{name}` must be a number from {least} to {most:,}, not {excerpt(given, 40)!r}."
        raise Refusal(HTTPStatus.BAD_REQUEST, problem)
    return int(given)
