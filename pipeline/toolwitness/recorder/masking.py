"""The recorder's masking."""

import os
from collections.abc import Callable, Iterable, Mapping

from toolwitness.masking.masker import Masker
from toolwitness.masking.rules import MaskRules, MaskSettings, kinds_in


def masking_for(
    kinds: str | Iterable[str], patterns: Mapping[str, str], key: str | None
) -> Callable[[bytes], bytes] | None:
    """Raises ValueError for a wrong setting."""
    if (settings := MaskSettings(kinds_in(kinds), patterns)).is_off:
        return None
    if settings.over(MaskRules()).needs_key:
        settings = MaskSettings(settings.kinds, patterns, key or os.environ.get("TOOLWITNESS_MASK_KEY") or None)
    masker = Masker(settings.over(MaskRules()))
    return lambda line: masker.mask(line).text
