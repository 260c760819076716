"""A real browser on a real server, which notes whatever a page should never do."""

import re

from playwright.sync_api import expect

from tests.support.team import PASSWORD


class Visitor:
    def __init__(self, browser, url, **options):
        self.url, self.faults = url, []
        self.context = browser.new_context(base_url=url, **options)
        self.page = page = self.context.new_page()
        page.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        page.on("console", lambda said: said.type == "error" and self.faults.append(said.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith(url) or self.faults.append(sent.url))
        page.on(
            "dialog",
            lambda box: box.accept() if box.type == "confirm" else (self.faults.append(box.message), box.dismiss()),
        )

    def log_in(self, name, path="/"):
        self.page.goto(path)
        self.fill({"Name": name, "Password": PASSWORD})
        self.press("Log in")
        self.page.wait_for_url(self.url + path)
        return self

    def fill(self, fields):
        for label, value in fields.items():
            self.field(label).fill(value)

    def field(self, label):
        return self.page.get_by_label(re.compile(rf"^\s*{re.escape(label)}")).locator("visible=true").first

    def choose(self, label, option):
        self.field(label).select_option(label=option)

    def press(self, name):
        button = self.page.get_by_role("button", name=name, exact=True)
        button.or_(self.page.get_by_role("link", name=name, exact=True)).first.click()

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text)
        self.page.wait_for_load_state()

    def settle(self):
        """Until what the page fetches after loading is there."""
        expect(self.page.locator("[hx-trigger=load] > [role=status]")).to_have_count(0)
