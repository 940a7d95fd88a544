"""Stores for every test. ClickHouse is imported inside the fixtures, so tests that need none start quickly."""

import os
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

REAL_SERVER = os.environ.get("TOOLWITNESS_TEST_CLICKHOUSE")


def fresh_name():
    return f"test_{uuid4().hex}"


@pytest.fixture(autouse=True)
def _no_settings_from_the_developers_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith("TOOLWITNESS_") and not name.startswith("TOOLWITNESS_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def clickhouse_url(tmp_path_factory):
    """The server that TOOLWITNESS_TEST_CLICKHOUSE names, else the HTTP interface in front of chDB."""
    if REAL_SERVER:
        yield REAL_SERVER.rstrip("/")
        return
    from tests.store.clickhouse_http import ClickHouseServer

    with ClickHouseServer(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server.url


@pytest.fixture
def store_url(clickhouse_url):
    """The URL of a database that does not exist yet; it is dropped afterwards."""
    from toolwitness.store.database import connect

    name = fresh_name()
    yield f"{clickhouse_url}/{name}"
    with closing(connect(f"{clickhouse_url}/{name}", create=True)) as database:
        database.command(f"DROP DATABASE {name} SYNC")


@pytest.fixture(scope="session")
def engine_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("engine")


@pytest.fixture
def new_database(engine_folder):
    """Makes empty in-process databases. They share one folder, since chDB allows one path per process.

    The engine stops after the test, which leaves the next one free to open a folder of its own.
    """
    from toolwitness.store.database import PooledDatabase
    from toolwitness.store.locations import Folder

    with ExitStack() as cleanup:

        def create():
            name = fresh_name()
            database = PooledDatabase(Folder(str(engine_folder), name), create=True)
            cleanup.callback(drop, name)
            cleanup.callback(database.close)
            return database

        def drop(name):
            janitor.command(f"DROP DATABASE {name} SYNC")

        # A database of its own, so that a test may close the ones it was given.
        janitor = cleanup.enter_context(closing(PooledDatabase(Folder(str(engine_folder)), create=True)))
        yield create


@pytest.fixture
def database(new_database):
    return new_database()
