import contextlib

import pytest
from playwright.sync_api import expect

from harness.browser import chromium, tab
from harness.teams import office

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def signed_in(browser, server, model):
    """Opens a tab with a new token. The model plays the team `office`."""
    office.script(model)
    with contextlib.ExitStack() as tabs:

        def opened(role="operator", scope=None, groups=(), **how):
            page = tabs.enter_context(tab(browser, base_url=server.url, **how))
            page.token = server.token(role, scope=scope, groups=groups)
            page.request.post("/sign-in", form={"token": page.token.token}, max_redirects=0)
            return page

        yield opened


@pytest.fixture
def page(signed_in):
    return signed_in()
