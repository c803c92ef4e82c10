"""The form that makes a Crawl."""

import html as entities

import pytest
import requests
import yaml
from playwright.sync_api import expect

from kit.console import MARKUP


def test_the_forms_yaml_is_a_crawl_that_gives_the_items(fleet, start_fleet, visit):
    page = visit(fleet.url(), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="New Crawl").click()
    page.wait_for_load_state()
    manifest = page.locator("#manifest")
    page.get_by_label("Name", exact=True).fill("products")
    page.get_by_label("Start URLs").fill(fleet.site.url())
    page.get_by_label("From pages that match").fill("/product/")
    page.get_by_label("Name of field 1").fill("title")
    page.get_by_label("Selector of field 1").fill("title::txet")
    expect(page.get_by_text("is not a valid CSS selector")).to_be_visible()
    expect(manifest).to_have_count(0)
    page.get_by_label("Selector of field 1").fill("title::text")
    page.get_by_label("Name of field 2").fill(MARKUP)
    page.get_by_label("Kind of field 2").select_option("XPath")
    page.get_by_label("Selector of field 2").fill("//title/text()")
    page.get_by_label("All matches of field 2").check()
    expect(manifest).to_contain_text("//title/text()")
    page.route("**/new?*", lambda route: None)  # No answer comes.
    page.get_by_label("Never links that match").fill("/broken")
    expect(page.get_by_text("Checking")).to_be_visible()
    expect(page.get_by_role("link", name="Download")).to_be_hidden()
    page.unroute("**/new?*")
    page.get_by_label("Never links that match").fill("/broken\n/gone\n/product/[2-9]")
    expect(page.get_by_text("Checking")).to_be_hidden()
    expect(manifest).to_contain_text("/product/[2-9]")
    expect(page.get_by_text("Starting a Crawl needs a cluster")).to_be_visible()

    shown = manifest.text_content()
    page.reload()
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#toasts")).to_have_text("Copied")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "products.yaml"
    assert download.value.path().read_text() == page.evaluate("navigator.clipboard.readText()") == shown

    spec = yaml.safe_load(shown)["spec"]
    assert spec.pop("store") == {}
    items = start_fleet(settings={"DOWNLOAD_DELAY": 0}, **spec).finish().items
    paths = [f"/product/{number}" for number in (0, 1, 10, 11)]
    assert sorted(items, key=lambda item: item["url"]) == [
        {"url": fleet.site.url(path), "title": path, MARKUP: [path]} for path in paths
    ]


def ask(fleet, **values):
    return requests.get(fleet.url("new.yaml"), {"name": "shop", "urls": "http://shop.example/"} | values)


def test_each_choice_of_the_form_is_in_the_crawl(fleet):
    text = {"field3": "text", "kind3": "markdown", "selector3": "main", "each": "li"}
    rest = {"domains": "a.example", "allow": "/a", "schedule": "@daily", "pages": "5", "workers": "2"}
    reply = ask(fleet, sitemaps="on", render="on", keep="redis", **text, **rest)

    assert yaml.safe_load(reply.text)["spec"] == {
        "startUrls": ["http://shop.example/"],
        "rules": {
            "allowedDomains": ["a.example"],
            "sitemaps": True,
            "render": True,
            "follow": {"allow": ["/a"]},
            "extract": [{"each": "li", "fields": {"text": {"markdown": "main"}}}],
        },
        "schedule": "@daily",
        "settings": {"CLOSESPIDER_PAGECOUNT": 5},
        "workers": {"max": 2},
    }


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"name": "My Shop"}, "The name must start with a letter"),
        ({"urls": "shop.example"}, '"shop.example" is not one http or https URL'),
        ({"urls": "http://me:hunter2@shop.example/"}, "no URL with a password"),
        ({"domains": "*.shop.example"}, "is not a bare domain"),
        ({"deny": "("}, "rules.follow.deny[0]: '(' is not a valid regular expression"),
        ({"match": "/product/"}, "Add a field"),
        ({"field0": "name"}, "Field 1 needs both a name and a selector"),
        ({"field0": "a", "selector0": "p", "field1": "a", "selector1": "b"}, 'Two fields are called "a"'),
        ({"pages": "0"}, "The limit on pages must be a whole number"),
    ],
)
def test_a_wrong_value_is_named_and_gives_no_yaml(fleet, values, cause):
    reply = ask(fleet, **values)

    assert reply.status_code == 409 and cause in entities.unescape(reply.text)
