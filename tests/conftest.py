"""Stores and brokers for every test. Clients are imported inside fixtures, so tests that need none start quickly."""

import os
import shutil
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from infra.kafka.broker import Broker, BrokerUnavailable, resolve
from tests.brokers import mock_cluster, unavailable
from tests.store.listener import Listener
from tests.store.template import from_template

REAL_SERVER = os.environ.get("TOOLWITNESS_TEST_CLICKHOUSE")

_SYSTEM_FIXTURES = {"clickhouse_url", "_session_broker", "engine_folder"}  # a server, or the whole demo week
_STORE_FOLDERS = {"cli", "compatibility", "store", "docs"}  # their tests run commands that open a store
_SLOWER_FILES = {"test_week.py", "test_demo.py", "test_instrumentations.py", "test_memory.py", "test_simulation.py"}


def pytest_configure():
    """No key or tracing setting comes in from the shell, for any test, fixture or child process.

    LangSmith caches what it reads from the environment, so this runs before a test module can import it.
    """
    for name in list(os.environ):
        if name.upper().startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_", "ANTHROPIC_")):
            del os.environ[name]
    os.environ["LANGSMITH_TRACING_V2"] = "false"


def pytest_collection_modifyitems(items):
    """Mark the tests that `make quick` and `make test` leave out. The longest go first, so that no core idles."""
    items.sort(key=lambda item: item.path.parent.name != "system")
    for item in items:
        if item.path.parent.name in _STORE_FOLDERS or "database" in item.fixturenames:
            item.add_marker("store")
        is_slower = item.path.name in _SLOWER_FILES or item.path.parent.name in ("system", "infra")
        if is_slower or not _SYSTEM_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("system")


def fresh_name():
    return f"test_{uuid4().hex}"


@pytest.fixture(autouse=True)
def _no_settings_from_the_developers_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith("TOOLWITNESS_") and not name.startswith("TOOLWITNESS_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _no_state_in_the_developers_home(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state" / fresh_name()))


@pytest.fixture(scope="session")
def clickhouse_url(tmp_path_factory):
    """The server that TOOLWITNESS_TEST_CLICKHOUSE names, else ClickHouse's own listener."""
    if REAL_SERVER:
        yield REAL_SERVER.rstrip("/")
        return
    with Listener(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server.url_of("default")


@pytest.fixture
def store_url(clickhouse_url):
    """The URL of a database that does not exist yet; it is dropped afterwards."""
    from toolwitness.store.engine.clients import connect

    name = fresh_name()
    yield f"{clickhouse_url}/{name}"
    with closing(connect(f"{clickhouse_url}/{name}", create=True)) as database:
        database.command(f"DROP DATABASE {name} SYNC")


@pytest.fixture(scope="module")
def engine_folder(tmp_path_factory):
    """For a module's own store. While that is open, `database` cannot be: chDB allows one path a process."""
    return tmp_path_factory.mktemp("engine")


@pytest.fixture
def database(tmp_path_factory):
    """An in-process store with its tables and no rows. The engine stops after the test."""
    from toolwitness.store.engine.clients import PooledDatabase
    from toolwitness.store.engine.locations import Folder

    folder = tmp_path_factory.mktemp("store")
    with from_template():
        database = PooledDatabase(Folder(str(folder)), create=True)
    yield database
    database.close()
    shutil.rmtree(folder)


@pytest.fixture
def new_database(database):
    """Makes databases with no tables, beside `database`."""
    from toolwitness.store.engine.clients import PooledDatabase
    from toolwitness.store.engine.locations import Folder

    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(PooledDatabase(Folder(database.name, fresh_name()), create=True)))


@pytest.fixture(scope="session")
def _session_broker(tmp_path_factory):
    """Apache Kafka, or the reason why this machine cannot provide it."""
    try:
        resolve()
    except BrokerUnavailable as reason:
        yield reason
        return
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka(_session_broker):
    """The bootstrap address of Apache Kafka, else of librdkafka's mock cluster."""
    if isinstance(_session_broker, Broker):
        yield _session_broker.address
        return
    with mock_cluster() as address:
        yield address


@pytest.fixture
def real_kafka(_session_broker, request):
    """The broker behind `kafka`. A test may stop it; the next one finds it running."""
    if not isinstance(_session_broker, Broker):
        unavailable(request, f"Apache Kafka. {_session_broker}")
    yield _session_broker
    if not _session_broker.running:
        _session_broker.start()
