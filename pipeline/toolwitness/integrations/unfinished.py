"""Model calls whose answer is not recorded, through no fault of the provider's."""

from toolwitness.recorder.events import ModelCallFields


def abandoned(fields: ModelCallFields) -> ModelCallFields:
    """The caller stopped listening. Half a reply would read as a broken stream, so a label stands in for it."""
    return {**fields, "labels": {**(fields.get("labels") or {}), "abandoned": True}}
