"""When a quote counts as taken from a text."""

from unicodedata import normalize


def normalised(text: str) -> str:
    """Unicode NFC, with each run of white space as one space."""
    return " ".join(normalize("NFC", text).split())


def is_quoted_from(quote: str, source_text: str) -> bool:
    return normalised(quote) in normalised(source_text)
