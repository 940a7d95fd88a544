"""The recorder's masking. The masker and its engine are loaded only if it is asked for."""

import os
from collections.abc import Callable, Iterable, Mapping

from toolwitness.masking.rules import MaskRules, kinds_in


def masking_for(
    kinds: str | Iterable[str], patterns: Mapping[str, str], key: str | None
) -> Callable[[bytes], bytes] | None:
    """Raises ValueError for a wrong setting."""
    if not ((kinds := kinds_in(kinds)) or patterns):
        return None
    from toolwitness.masking.masker import Masker

    masker = Masker(MaskRules(kinds, patterns, key or os.environ.get("TOOLWITNESS_MASK_KEY") or None))
    return lambda line: masker.mask(line).text
