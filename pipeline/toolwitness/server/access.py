"""Who `serve` lets into its pages and API, and the access token that it keeps for its owner."""

import fcntl
import logging
import os
import re
import secrets
import socket
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from toolwitness.demo import holds_only_the_week
from toolwitness.folders import make_ignored_folder, state_folder
from toolwitness.settings.model import Settings
from toolwitness.store.engine.database import Database
from toolwitness.store.engine.locations import Folder, locate
from toolwitness.terminal import say, styled
from toolwitness.web.access import is_loopback
from toolwitness.web.async_store import AsyncStore
from toolwitness.web.auth.visitors import Reviewers
from toolwitness.web.pages.signin import SIGN_IN
from toolwitness.web.server import host_and_port

logger = logging.getLogger(__name__)

TOKEN_FILE = "access.token"

_TOKEN = re.compile(rb"[\w-]{32,}")
_EVERY_ADDRESS = ("0.0.0.0", "::")


def reviewers_for(
    settings: Settings, database: Callable[[], Database], listener: socket.socket, *, sign_in: bool
) -> Reviewers:
    """If the way in is the access token, this prints the link that signs in with it."""
    host, port = listener.getsockname()[:2]
    store, people = AsyncStore(database), None  # apart from the pages', which may be kept busy
    if settings.oidc:
        from toolwitness.web.auth.oidc import IdentityProvider
        from toolwitness.web.auth.people import People

        named = {name for each in (settings, *settings.projects.values()) for name in each.members or ()}
        people = People(store, IdentityProvider(settings.oidc, named, store.clock))
    reviewers = partial(
        Reviewers,
        store,
        settings.reviewer_tokens,
        on_loopback=is_loopback(host),
        public_url=settings.public_url,
        people=people,
    )
    if settings.reviewer_tokens or people or not sign_in:
        if (chosen := reviewers()).closed:
            logger.warning("The review pages and the API are closed. Set TOOLWITNESS_REVIEWER_TOKENS to open them.")
        return chosen
    token = access_token(file := _token_file(settings))
    if is_loopback(host := "127.0.0.1" if host in _EVERY_ADDRESS else host):
        link = f"http://{host_and_port(host, port)}{SIGN_IN}?token={token}"
        say(f"Open the review pages at {styled(link, bold=True)}")
    else:  # a link would go through the network, and through proxies that log it
        say(styled(f"Sign in to the review pages with the token in {file}"))
    sys.stdout.flush()
    is_demo = not (settings.broker or settings.projects) and holds_only_the_week(database())
    return reviewers(access_token=token, is_public=holds_only_the_week if is_demo else None)


def access_token(file: Path) -> str:
    """Return the file's token. A new one is written if it has none, or if others could read it."""
    new = secrets.token_hex(32)
    try:
        make_ignored_folder(file.parent, 0o700, ours=True)
        with os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as opened:
            fcntl.flock(opened, fcntl.LOCK_EX)  # several servers may share the file
            if _TOKEN.fullmatch(kept := opened.read().strip()) and not os.fstat(opened.fileno()).st_mode & 0o077:
                return kept.decode()
            os.fchmod(opened.fileno(), 0o600)
            opened.truncate(opened.seek(0))
            opened.write(f"{new}\n".encode())
    except OSError as error:
        logger.warning("%s cannot be kept (%s), so the token lasts until this server stops.", file, error.strerror)
    return new


def _token_file(settings: Settings) -> Path:
    """With Kafka or a ClickHouse server, `serve` has no folder of its own."""
    if not settings.broker and isinstance(location := locate(settings.store), Folder):
        return location.socket.with_name(TOKEN_FILE)
    return state_folder() / TOKEN_FILE
