"""Keeping what is meant for this machine away from the environment's proxy."""

import os
from ipaddress import ip_address
from urllib.parse import urlsplit


def exempt_if_local(url: str) -> None:
    """Add the URL's host to `no_proxy` if it is this machine. HTTP libraries read that, and exempt nothing unasked."""
    from urllib.request import proxy_bypass  # slow to import, and every command loads this module

    host = urlsplit(url).hostname or ""
    if is_local(host) and not proxy_bypass(host):
        listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = f"{listed},{host}" if listed else host  # the lower case wins


def is_local(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def is_private_line(url: str) -> bool:
    """Whether nobody else can read or change what goes there: it has TLS, or stays on this machine."""
    return (parts := urlsplit(url)).scheme == "https" or is_local(parts.hostname or "")
