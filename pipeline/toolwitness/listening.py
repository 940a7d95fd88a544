"""Opening the port that a command listens on."""

import socket
from ipaddress import ip_address

from toolwitness.errors import UserError


def listen(host: str, port: int, *, loopback_only: bool, flag: str = "--port") -> socket.socket:
    try:
        # IPv4 first, since `localhost` also names ::1 where IPv6 is switched off.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if loopback_only and not ip_address(str(address[0]).removeprefix("::ffff:")).is_loopback:
            raise UserError(
                f"{host} is not a loopback address, so others could use it. Set TOOLWITNESS_INGEST_TOKEN, or "
                "ingest_token in toolwitness.toml, to a long random value."
            )
        return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(f"Cannot listen on {host}:{port}: {cause}. Choose another with --host or {flag}.") from error
