"""Open a written page in headless Chromium, as a user would from a folder."""

import shutil
from contextlib import contextmanager

import pytest

LOCAL_SCHEMES = ("file:", "data:", "blob:")


@contextmanager
def open_page(path, *, width=1280, height=900, webgl=True):
    """Yield a Playwright page. On leaving, fail on any console error, missing file or network request."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        flag = "--enable-unsafe-swiftshader" if webgl else "--disable-3d-apis"
        browser = playwright.chromium.launch(executable_path=executable, args=[flag])
        page = browser.new_context(viewport={"width": width, "height": height}, offline=True).new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(LOCAL_SCHEMES) or faults.append(f"network: {sent.url}"))
        page.goto(path.resolve().as_uri())
        yield page
        browser.close()
    assert not faults
