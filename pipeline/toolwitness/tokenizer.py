"""Token counts from a Hugging Face tokenizer, for results whose producer gave none."""

from functools import cache
from pathlib import Path

from toolwitness.errors import UserError
from toolwitness.history.rules.summaries import CountTokens

# Counting a huge text in pieces bounds its memory, at the price of at most one token too many for each piece.
_PIECE_CHARS = 1 << 18
_REMEMBERED = 100_000


class TokenizerError(UserError):
    """The configured tokenizer cannot be loaded."""


@cache
def load_counter(name: str | None) -> CountTokens | None:
    """`name` is a tokenizer.json file, a folder that holds one, or a model on the Hugging Face hub."""
    if name is None:
        return None
    try:
        from tokenizers import Tokenizer
    except ImportError:
        install = "pip install '.[tokenizers]', or './pipeline[tokenizers]' for the light package"
        raise TokenizerError(f"Counting tokens needs the `tokenizers` extra: {install}") from None
    path = Path(name) / "tokenizer.json" if Path(name).is_dir() else Path(name)
    try:
        local = path.exists() or path.suffix == ".json"
        tokenizer = (Tokenizer.from_file(str(path)) if local else Tokenizer.from_pretrained(name)).compile()
    except Exception as error:
        raise TokenizerError(
            f"The tokenizer {name!r} cannot be loaded: {error}\n"
            "Give a tokenizer.json file, or a model on the Hugging Face hub such as openai-community/gpt2."
        ) from error

    counts: dict[int, int] = {}  # by the text's hash: every request replays the same results

    def count(text: str) -> int:
        key = hash(text)
        if key not in counts:
            if len(counts) >= _REMEMBERED:
                counts.clear()
            pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
            counts[key] = sum(
                len(tokenizer.encode(piece, add_special_tokens=False, padding=None, truncation=None))
                for piece in pieces
            )
        return counts[key]

    return count
