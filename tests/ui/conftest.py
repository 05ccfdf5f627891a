import shutil

import pytest
from browsing import TRAIN, Tab
from playwright.sync_api import expect, sync_playwright

from harness import stream
from services import program

PATIENCE_MS = 15_000
expect.set_options(timeout=PATIENCE_MS)


# Not for the whole session: while Playwright is up, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    # The shell draws the same pages for half the work, since it has no windows to set up.
    path = shutil.which("chromium-headless-shell") or program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def stranger(browser, engine):
    """A tab that is not signed in. The test fails if its console shows an error."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = Tab(context.new_page(), engine)
        yield opened
        assert opened.page.evaluate("window.hacked") is None
        assert opened.complaints == []


@pytest.fixture
def tab(stranger, engine):
    stranger.sign_in(engine.token)
    return stranger


@pytest.fixture
def train(engine):
    """A new flow with the curves `loss` and `seen`, and the result `score`."""
    provides = [stream("loss"), stream("seen"), "score"]
    return engine.single(TRAIN, provides, {"lr": 0.1, "steps:int": 20})
