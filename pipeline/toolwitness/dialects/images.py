"""The size of an image that a request carries."""

import binascii
import struct
from io import BytesIO
from typing import Any

_SIGNATURES = {"iVBORw0KGgo": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_HEAD_CHARACTERS = 400_000  # a JPEG's size may stand behind its metadata


def longer_side(data: Any) -> int:
    """In pixels, for an image in base64. It is 0 if that cannot be told."""
    import imagesize  # type: ignore[import-untyped]  # slow to import, and seldom needed

    try:
        return max(0, *map(int, imagesize.get(BytesIO(binascii.a2b_base64(data[:_HEAD_CHARACTERS])))))
    except (ValueError, TypeError, KeyError, SyntaxError, struct.error):
        return 0


def true_type(data: Any, stated: Any) -> str | None:
    """The media type of an image in base64, if its first bytes show that it is not the stated one."""
    found = next(
        (name for start, name in _SIGNATURES.items() if isinstance(data, str) and data.startswith(start)), None
    )
    return found if stated != found else None
