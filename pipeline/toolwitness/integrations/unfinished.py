"""Model calls whose answer is not recorded, through no fault of the provider's."""

from toolwitness.recorder.events import ModelCallFields


def abandoned(fields: ModelCallFields) -> ModelCallFields:
    """Label a call whose caller stopped reading.

    Its partial reply is left out, as it would look like a broken stream.
    """
    return {**fields, "labels": {**(fields.get("labels") or {}), "abandoned": True}}
