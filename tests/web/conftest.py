import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import PATIENCE
from web.serving import Site

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright is open, this thread can start no other event loop."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A tab that agrees to every confirmation. A script error or a breach of the content policy fails the test."""
    context = browser.new_context()
    context.set_default_timeout(PATIENCE * 1000)
    tab, faults = context.new_page(), []
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.on("pageerror", faults.append)
    tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield tab
    context.close()
    assert not faults


@pytest.fixture
def site(cli):
    return Site(cli)
