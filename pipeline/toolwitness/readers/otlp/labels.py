"""A span's release, environment, user and labels, as an event's `labels` would give them."""

from toolwitness.dialects.fields import Json, decoded, mapping
from toolwitness.readers.otlp.attributes import Attributes
from toolwitness.readers.otlp.conventions import ANY, UNKNOWN, convention_of
from toolwitness.readers.otlp.observations import Observation

_VERSION = "service.version"
_NAMED = {"release": ANY.release, "environment": ANY.environment, "user": ANY.user}
_READ_ELSEWHERE = frozenset((*ANY.user, *ANY.conversation))
# What LangChain and LangGraph put among the user's own metadata.
_INTERNAL = ("ls_", "lc_", "langgraph_", "checkpoint_", "thread_id", "session_id", "user_id")


def labels_of(seen: Observation, resource: Attributes, *, has_prefixed: bool) -> Json:
    """`has_prefixed` says that the span's instrumentation writes each label as an attribute of its own."""
    attributes = seen.attributes
    if _has_frameworks_version(seen, resource):
        resource = Attributes({key: value for key, value in resource.values.items() if key != _VERSION})
    metadata = mapping(decoded(attributes.first("metadata")))  # OpenInference's
    given = dict(metadata)
    for prefix in ANY.labels if has_prefixed else ():
        own = (pair for pair in attributes.values.items() if pair[0].startswith(prefix))
        given |= {key.removeprefix(prefix): value for key, value in own if key not in _READ_ELSEWHERE}
    labels = {name: value for name, value in given.items() if not name.startswith(_INTERNAL)}
    if "user_id" in metadata:
        labels.setdefault("user", metadata["user_id"])
    for name, keys in _NAMED.items():
        if value := attributes.name(*keys) or resource.name(*keys):
            labels[name] = value
    return labels


def _has_frameworks_version(seen: Observation, resource: Attributes) -> bool:
    """A framework that describes the service itself gives its own version as the service's."""
    if (version := resource.name(_VERSION)) is None or seen.convention is UNKNOWN:
        return False
    makers = (convention_of(resource.name(key) or "") for key in ("service.name", "telemetry.sdk.name"))
    return version == seen.scope_version or any(each is seen.convention for each in makers)
