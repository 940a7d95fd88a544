"""The one error of sealing."""


class SealError(Exception):
    """A complete message on why a key, a checkpoint, a proof or the log cannot be used."""
