import shutil

import pytest

from tests.report.viewer.cohorts import synthetic_cohort
from tests.report.viewer.driver import CHROMIUM_OPTIONS, Viewer


@pytest.fixture
def cohort(tmp_path):
    return synthetic_cohort(tmp_path / "study" / "viewer")


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OPTIONS)


@pytest.fixture
def viewer(browser):
    """A browser tab. Every test that uses it also checks for errors and network requests."""
    page = browser.new_page(viewport={"width": 1200, "height": 700})
    opened = Viewer(page)
    yield opened
    page.context.close()
    assert opened.complaints == []
