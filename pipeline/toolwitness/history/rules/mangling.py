"""Results that are only a failed attempt to turn a value into text."""

import re

_DEFAULT_STRING = (
    r"\[object [A-Za-z]+\]|<(?:(?:async_)?generator|coroutine) object [^<>]{0,200}(?:<locals>[^<>]{0,200})?>"
)
_INSTANCE = r"<[\w.]{1,200} object at 0x[0-9a-f]+>"
_ONLY_DEFAULT_STRINGS = re.compile(rf"""[\s"'\[]*?(?:(?:{_DEFAULT_STRING}|{_INSTANCE})[\s,"']*+)++[\s\]]*+""")
_BLOCKS = re.compile(
    r"(?:CallToolResult\(|(?:meta=None,? )?content=){0,2}"
    r"\[(?:(?:Text|Image)(?:Content|Block)\(\w+=|\{'type': '(?:text', 'text|image', '(?:data|source))':)"
)
_IMAGE = re.compile(r"(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/=]{1000,}+")  # PNG, JPEG, GIF and WebP
_IN_A_FILE = re.compile(r"url\(|\b(?:src|href)=")
_WRAPPING = 300  # characters, such as the keys of an object or the start of a data URL
_LONGEST_DEFAULT_STRINGS = 100_000


def mangling(text: str | None) -> str | None:
    """What the text is, in a few words, if that is all that it is."""
    if not text:
        return None
    if "object " in text[:_WRAPPING] and len(text) < _LONGEST_DEFAULT_STRINGS and _ONLY_DEFAULT_STRINGS.fullmatch(text):
        return "the default string of an object, without its content"
    if _BLOCKS.match(text):
        return "Python's repr of content blocks"
    if (start := _IMAGE.search(text, 0, _WRAPPING + 1020)) and (image := _IMAGE.match(text, start.start())):
        is_alone = len(text) - len(image[0]) <= 2 * _WRAPPING and not _IN_A_FILE.search(text, 0, image.start())
        return "an image, written as base64 text" if is_alone else None
    return None
