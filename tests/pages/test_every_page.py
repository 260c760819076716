"""Each page, with markup and script in every field that a user controls."""

import re
from string import Template
from urllib.parse import quote

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe

from jurat_api.mode import Mode
from jurat_api.server import whole_app
from tests.support import showroom

MARK = """ "'><img src=x onerror=alert(1)></textarea><script>alert(2)</script>`<u>`"""
# These show nothing that a user wrote.
PLAIN = ("/?project=none",)
LOOKS = {"light": {}, "dark, on a phone": {"color_scheme": "dark", "viewport": {"width": 375, "height": 700}}}


@pytest.fixture
def paths(site, provider):
    names, released = showroom.furnish(site, provider, MARK)
    yield [
        Template(each).substitute({key: quote(name, safe="") for key, name in names.items()}) for each in showroom.PAGES
    ]
    released.set()


@pytest.mark.timeout(400)
@pytest.mark.parametrize("look", LOOKS)
def test_users_text_stays_text_and_each_page_is_accessible(site, paths, visit, look):
    visitor, faults = visit(site, **LOOKS[look]), []
    page = visitor.page
    for path in ["/login", *paths]:
        reply = page.goto(path)
        visitor.settle()
        assert (reply.status, "unsafe" in reply.headers["content-security-policy"]) == (200, False), path
        assert page.locator("img, u, body script, [onerror], [style]").count() == 0, path
        assert path in ("/login", *PLAIN) or "&lt;img src=x" in page.content(), path
        assert not page.evaluate("document.documentElement.scrollWidth > innerWidth"), path
        found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
        faults += [(path, each["id"], each["nodes"][0]["html"][:200]) for each in found]
        if path == "/login":
            visitor.log_in(showroom.ADMIN)
    assert faults == []


def test_the_list_has_every_page(team):
    rules = whole_app(team.store, Mode()).url_map.iter_rules()
    pages = {re.sub("<.*>", "1", each.rule) for each in rules if "_page." in each.endpoint and "GET" in each.methods}
    assert pages == {re.sub(r"\d+", "1", each.partition("?")[0]) for each in showroom.PAGES} | {"/login", "/static/1"}


def test_a_viewer_gets_no_button_that_would_be_refused_and_every_link_works(site, paths):
    site.jurat("users", "--add", "vic", "--role", "viewer", env={"JURAT_SERVER": ""})
    site.jurat("users", "--password", "vic", input=showroom.PASSWORD, env={"JURAT_SERVER": ""})
    with httpx.Client(base_url=site.url, headers={"Accept": "text/html"}) as http:
        http.post("/login", data={"username": "vic", "password": showroom.PASSWORD})
        texts = [http.get(path).text for path in paths if path != "/pipelines/new"]
        actions = {found for text in texts for found in re.findall(r'method="post" action="([^"]*)"', text)}
        assert actions == {"/logout", "/settings/account", "/settings/tokens"}
        links = {found.replace("&amp;", "&") for text in texts for found in re.findall(r'href="(/[^"]*)"', text)}
        kinds = {re.sub(r"id=[\d-]+", "", each): each for each in sorted(links)}
        assert [each for each in kinds.values() if http.get(each).status_code != 200] == []
