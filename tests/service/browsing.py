"""The page in headless Chromium, whose WebGL runs on the processor."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

LAPTOP = {"viewport": {"width": 1366, "height": 625}}
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=120_000)


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    arguments = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@contextmanager
def watched(browser, url, **options):
    """A page that must raise no error, break no policy, and ask nothing of any other host."""
    faults = []
    with browser.new_context(base_url=url, **LAPTOP | options) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url)
        )
        yield page
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def box(page, name):
    return page.get_by_label(name, exact=True)


def figure(page, name):
    return page.locator(f"[data-figure={name}] b")


def choose_file(page, label, name, content):
    box(page, label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
