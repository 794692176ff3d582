"""Headless Chromium, and a browser session on the console."""

import contextlib
import os
import shutil
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextlib.contextmanager
def chromium():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        with contextlib.closing(playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)) as browser:
            yield browser


class ConsoleSession:
    """Fails at its end if a script broke, the content security policy was hit, or another host was asked."""

    def __init__(self, browser, url, **context):
        self.url, self.context, self.errors = f"{url}/console", browser.new_context(**context), []
        self.page = self.context.new_page()
        self.main = self.page.locator("main")
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", lambda it: "Content Security Policy" in it.text and self.errors.append(it.text))
        self.page.on("request", lambda it: it.url.startswith(url) or self.errors.append(it.url))
        self.page.on(
            "dialog", lambda it: it.accept() if it.type == "confirm" else self.errors.append(it.message) or it.dismiss()
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert self.errors == []

    def open(self, page="", /, **query):
        return self.page.goto(f"{self.url}{page}?{urlencode(query)}").status

    def sign_in(self, caller):
        self.open("/sign-in")
        self.submit("Sign in", key=caller.key[0], secret=caller.key[1])
        return self

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name, exact=True).first.click()

    def submit(self, button, **fields):
        """Fills in the first form that has this button, and presses that. A list ticks boxes."""
        pressed = self.page.locator(f"button:text-is('{button}')")
        form = self.page.locator("form").filter(has=pressed).first
        form.evaluate("form => form.closest('details')?.setAttribute('open', '')")
        for name, value in fields.items():
            field = form.locator(f"[name='{name}']")
            if isinstance(value, list):
                for it in value:
                    form.get_by_label(it, exact=True).check()
            elif field.evaluate("it => it.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)
        with self.page.expect_navigation():
            form.locator(pressed).first.click()

    def expect_text(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)

    def rows(self):
        """Of the first table."""
        return [row.locator("td").all_inner_texts() for row in self.main.locator("tbody").first.locator("tr").all()]

    def error_at(self, name):
        """With what the field still holds."""
        field = self.page.locator(f"[name='{name}'][aria-invalid]")
        return self.page.locator(f"[id='{field.get_attribute('aria-describedby')}']").inner_text(), field.input_value()
