"""What tests do on a machine that lacks the real thing."""

import os
from contextlib import contextmanager

import pytest


def unavailable(request, what):
    """Skip the test by name. CI has everything, so there it fails."""
    message = f"{request.node.nodeid} needs {what}"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


@contextmanager
def mock_cluster():
    """The address of a librdkafka mock broker. It makes topics on first use and keeps about 5 MB a partition."""
    from confluent_kafka import Producer

    with Producer({"test.mock.num.brokers": 1, "log_level": 3}) as owner:
        [broker] = owner.list_topics(timeout=60).brokers.values()
        yield f"{broker.host}:{broker.port}"
