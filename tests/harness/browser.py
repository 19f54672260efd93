"""A real Chromium, driven by Playwright."""

import contextlib
import re
import shutil

import pytest

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium():
    # The first draws no window, which is most of what a new tab costs.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@contextlib.contextmanager
def tab(browser, **how):
    """A page that fails the test if a script on it does. `requests` lists what it has fetched."""
    with browser.new_context(**{"viewport": {"width": 1220, "height": 900}} | how) as context:
        page = context.new_page()
        errors, page.requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.on("request", lambda request: page.requests.append(request.url))
        yield page
        assert not errors


def sign_in(page, token):
    page.goto("/")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
    return page


def table(page, rows):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(rows).evaluate_all(cells)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).click()


def shown_job(page, other_than=None):
    page.wait_for_url(
        lambda url: re.search(r"/jobs/\w+$", url) and not url.endswith(f"/{other_than}")
    )
    return page.url.rpartition("/")[2]


def after_update(page):
    """Returns once a copy of the page that was asked for after this call has been merged in."""
    script = """async () => {
        const { src } = document.querySelector("[type=module]");
        const { refresh } = await import(src.replace("console.js", "updates.js"));
        await new Promise((done) => {
            document.addEventListener("updated", () => done(), { once: true });
            refresh();
        });
    }"""
    page.evaluate(script)
