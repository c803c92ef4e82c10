"""`crawlfleet ui` in a process of its own, and a real Chromium to look at it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from tempfile import TemporaryFile
from urllib.parse import urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

from .machine import chromium

# Text that would show, or run, if a page took it for markup. `Visitor.check` looks for its element.
MARKUP = (
    """<img src=x data-injected onerror="console.error('ran')">'"><script>console.error('ran')</script>"""
)

_WAIT_MILLISECONDS = 60_000
_AUDIT = """async () => {
    const {violations} = await axe.run({resultTypes: ["violations"], preload: false});
    return violations.filter(one => ["serious", "critical"].includes(one.impact))
        .flatMap(one => one.nodes.map(node => `${one.id}: ${node.html} ${node.failureSummary}`));
}"""


class Console:
    def __init__(self, *options, env=None, flags=("--no-browser",)):
        command = [sys.executable, "-P", "-m", "crawlfleet_cli", "ui", *flags, *map(str, options)]
        self._log = TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, env=os.environ | (env or {}), stdout=subprocess.PIPE, stderr=self._log, text=True
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.log
        self.origin = f"http://{urlsplit(self.address).netloc}"

    def url(self, path=""):
        return self.address + path.removeprefix("/")

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def close(self):
        self.process.kill()
        self.process.communicate()
        assert "Traceback" not in self.log, self.log


@contextmanager
def launched_browser():
    """Playwright keeps an event loop running in this thread. Close it before a test needs its own."""
    expect.set_options(timeout=_WAIT_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield browser
        browser.close()


class Visitor:
    """Opens pages, and notes each error in the browser's console and each request that leaves the console."""

    def __init__(self, browser):
        self._browser, self._pages, self.errors = browser, [], []

    def __call__(self, url, *, status=200, width=1280, height=800, dark=False, **options):
        page = self._browser.new_page(
            viewport={"width": width, "height": height},
            color_scheme="dark" if dark else "light",
            reduced_motion="reduce",
            **options,
        )
        page.set_default_timeout(_WAIT_MILLISECONDS)
        own = f"http://{urlsplit(url).netloc}/"

        def note(message):
            is_expected = status != 200 and f"status of {status}" in message.text
            if message.type == "error" and not is_expected:
                self.errors.append(f"{message.text} at {message.location['url']}")

        page.on("console", note)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(own) or self.errors.append(f"asked {sent.url}"))
        self._pages.append(page)
        assert page.goto(url).status == status, page.inner_text("body")
        return page

    def check(self, page):
        """The page has no serious finding of axe-core, no injected markup, and fits its width."""
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE_SCRIPT)
        assert page.evaluate(_AUDIT) == []
        assert page.locator("[data-injected], body script, a[href^='javascript:' i]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "it scrolls sideways"

    def finish(self):
        """Checks each page that is still open."""
        try:
            for page in self._pages:
                if not page.is_closed():
                    self.check(page)
        finally:
            for page in self._pages:
                page.close()
        assert self.errors == []
