"""The one error of sealing."""

from toolwitness.errors import UserError


class SealError(UserError):
    """A complete message on why a key, a checkpoint, a proof or the log cannot be used."""
