import os

import pytest

from support import FIXTURES


@pytest.fixture(autouse=True)
def _in_fixtures(monkeypatch):
    """Tests name the real dumps by short paths, such as 2.10.0/amp."""
    monkeypatch.chdir(FIXTURES)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has every program that a test needs, so there a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("IRQUERY_NO_SKIPS"):
        report.outcome = "failed"
