import os
import shutil

import pytest

from support import FIXTURES, run


@pytest.fixture(scope="session")
def packed(tmp_path_factory):
    """A copy of the fixtures, in which the archives are unpacked."""
    folder = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("real") / "fixtures")
    for archive in FIXTURES.glob("*.tar.xz"):
        shutil.unpack_archive(archive, folder)
    return folder


@pytest.fixture(autouse=True)
def _in_fixtures(packed, monkeypatch):
    """Tests name the real dumps by short paths, such as 2.10.0/amp."""
    monkeypatch.chdir(packed)


@pytest.fixture(scope="session", autouse=True)
def _no_store():
    """Each test traces for itself, and none writes into the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IRQUERY_CACHE_DIR", "")
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has every program that a test needs, so there a skip is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("IRQUERY_NO_SKIPS"):
        report.outcome = "failed"


@pytest.fixture(scope="module")
def browser():
    """Chromium, or Firefox if IRQUERY_BROWSER is `firefox`."""
    is_firefox = os.environ.get("IRQUERY_BROWSER") == "firefox"
    names = ("firefox-esr", "firefox") if is_firefox else ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"there is no {names[0]} to open the page in")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        if is_firefox:
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            options = ["--disable-background-networking"]
            yield playwright.chromium.launch(executable_path=program, args=options, chromium_sandbox=False)


@pytest.fixture
def view(browser, tmp_path):
    """Opens the page of a dump. Afterwards, it must have had no error and asked for nothing but itself."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    troubles = []
    context.on("request", lambda request: request.url.endswith("/page.html") or troubles.append(request.url))
    context.on("console", lambda message: troubles.append(message.text))
    context.on("weberror", lambda error: troubles.append(error.error))

    def open_page(*arguments, status=0, fragment=""):
        assert run("view -o", tmp_path / "page.html", *arguments).status == status
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.goto((tmp_path / "page.html").as_uri() + fragment)
        page.wait_for_selector(".stage", state="attached")
        return page

    yield open_page
    context.close()
    assert troubles == []
