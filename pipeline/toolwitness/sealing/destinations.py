"""The place outside the store that checkpoints are handed to: a folder, or a URL."""

import asyncio
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

from toolwitness.proxies import exempt_if_local
from toolwitness.sealing.errors import SealError
from toolwitness.sealing.notes import SignedCheckpoint

_TIMEOUT_SECONDS = 10
_SUFFIX = ".checkpoint"


def latest_in(destination: str | None) -> SignedCheckpoint | None:
    """A URL is only written to."""
    if destination is None or "://" in destination:
        return None
    file = max(Path(destination).expanduser().glob(f"*{_SUFFIX}"), default=None)
    return SignedCheckpoint.read(file) if file else None


def hand_over(checkpoint: SignedCheckpoint, destination: str) -> None:
    """Safe to repeat. Raises SealError, whose message never holds the URL, since that may be a secret."""
    if "://" in destination:
        asyncio.run(_post(checkpoint, destination))
        return
    try:
        _save(checkpoint, Path(destination).expanduser())
    except OSError as error:
        raise SealError(f"The checkpoint cannot be written to {destination}: {error.strerror}.") from error


def _save(checkpoint: SignedCheckpoint, folder: Path) -> None:
    path = folder / f"{checkpoint.size:020d}{_SUFFIX}"
    if path.exists():
        if SignedCheckpoint.read(path).root != checkpoint.root:
            raise SealError(f"{path} is the checkpoint of another log, and was kept. Give each store its own folder.")
        return
    new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)  # not ignored: a repository is a good place for checkpoints
    with NamedTemporaryFile(dir=folder, prefix=".draft-", delete=False) as draft:
        draft.write(checkpoint.note.encode())
        draft.flush()
        os.fchmod(draft.fileno(), 0o644)  # it holds no secret, and auditors read it
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    for each in (folder, *(made.parent for made in new_folders)):  # or a power cut could lose the new names
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


async def _post(checkpoint: SignedCheckpoint, url: str) -> None:
    import aiohttp

    try:
        exempt_if_local(url)
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            aiohttp.ClientSession(trust_env=True) as session,
            session.post(url, data=checkpoint.note, allow_redirects=False) as response,
        ):
            status = response.status
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise SealError(f"The URL for checkpoints could not be reached ({type(error).__name__}).") from None
    if status // 100 != 2:
        raise SealError(f"The URL for checkpoints answered HTTP {status}.")
