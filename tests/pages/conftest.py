import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import Visitor
from tests.support.services import chromium


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium())


@pytest.fixture
def visit(browser):
    """Opens a window on a site. Its test fails on a console error, a dialog, or a request to another host."""
    visitors = []

    def visit(site, **options):
        visitors.append(Visitor(browser, site.url, **options))
        return visitors[-1]

    yield visit
    assert [fault for each in visitors for fault in each.faults] == []
