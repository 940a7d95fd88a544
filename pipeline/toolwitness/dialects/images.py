"""The size of an image that a request carries."""

import binascii
import struct
from io import BytesIO
from typing import Any

import imagesize  # type: ignore[import-untyped]

_HEAD_CHARACTERS = 400_000  # a JPEG's size may stand behind its metadata


def longer_side(data: Any) -> int:
    """In pixels, for an image in base64. It is 0 if that cannot be told."""
    try:
        return max(0, *map(int, imagesize.get(BytesIO(binascii.a2b_base64(data[:_HEAD_CHARACTERS])))))
    except (ValueError, TypeError, KeyError, SyntaxError, struct.error):
        return 0
