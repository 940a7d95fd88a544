"""Which headers pass through the gateway."""

from multidict import CIMultiDict, CIMultiDictProxy

from toolwitness.gateway.conversations import OWN_HEADERS

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te", "trailer"}
    | {"transfer-encoding", "upgrade", "host", "expect"}
)


def end_to_end(headers: CIMultiDictProxy[str], *also_left: str) -> CIMultiDict[str]:
    """`also_left` are the starts of further names to leave out."""
    named = {name.strip().lower() for value in headers.getall("connection", ()) for name in value.split(",")}
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if not ((lower := name.lower()) in _HOP_BY_HOP or lower in named or lower.startswith((OWN_HEADERS, *also_left)))
    )
