import shutil
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import Page, sync_playwright

from cytolake.report import write_report
from tests.report.studies import simulated_study

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@dataclass
class Reader:
    """A report in a browser that has no network."""

    page: Page
    complaints: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def open(self, path):
        self.page.route(lambda url: not url.startswith("file:"), self.refuse)
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.goto(path.as_uri())
        self.wait()

    def refuse(self, route):
        self.requests.append(route.request.url)
        route.abort()

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def choose(self, menu, **option):
        self.page.select_option(f"select[name={menu}]", **option)
        self.wait()

    def try_every_option(self):
        for menu in self.page.locator("select:visible").all():
            for index in range(min(menu.locator("option").count(), 7)):
                self.choose(menu.get_attribute("name"), index=index)

    @property
    def dots(self):
        return self.page.locator("#map svg:visible .role-mark").last.locator("path")

    def colours(self):
        return self.dots.evaluate_all("dots => dots.map(dot => dot.getAttribute('fill'))")


@pytest.fixture(scope="session")
def study():
    return simulated_study()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def read(browser, tmp_path):
    """Opens a study's report, and in the end requires a silent console and no request."""
    reader = Reader(browser.new_page())

    def open_report(study):
        write_report(study, tmp_path / "report.html")
        reader.open(tmp_path / "report.html")
        return reader

    yield open_report
    reader.page.close()
    assert reader.complaints == []
    assert reader.requests == []
