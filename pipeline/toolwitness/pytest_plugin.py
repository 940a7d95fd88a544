"""The fixture `toolwitness`. pytest loads this module in every run, so the rest is imported only when a test asks."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from toolwitness.testing import Witness
    from toolwitness.testing.watching import WatchedTest

_watched: dict[pytest.Item, WatchedTest] = {}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "toolwitness(allow=(), fail_on='blocked'): the reasons that do not fail a test which uses the fixture "
        "`toolwitness`, and the mildest verdict that does",
    )


@pytest.fixture
def toolwitness(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Witness]:
    """Has a `recorder` and the `findings` so far, takes the test's spans, and fails the test on a block."""
    from toolwitness.testing.watching import watching

    with watching(request.node, tmp_path_factory.mktemp("toolwitness")) as test:
        _watched[request.node] = test
        yield test.witness
        _watched.pop(request.node, None)


# Last, so that it runs once the test has passed. A failure in the fixture's teardown would count as an error instead.
@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if test := _watched.pop(item, None):
        failure, notes = test.judge()
        for note in notes:
            warnings.warn(pytest.PytestWarning(note), stacklevel=1)
        if failure:
            pytest.fail(failure, pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """A test that raised, perhaps with a provider's refusal, shows the blocks that may have led to it."""
    if call.when == "call" and (test := _watched.pop(item, None)):
        item.add_report_section("call", "toolwitness", test.explanation())
