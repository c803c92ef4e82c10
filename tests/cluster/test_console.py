"""The console with a cluster: what only an operator can do, a user's role, and an API server that is away."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from kit.api_relay import Relay, kubectl_proxy
from kit.console import Console, Visitor, launched_browser

PROJECT = {
    "apiVersion": "crawlfleet.dev/v1",
    "kind": "CrawlProject",
    "metadata": {"name": "retail"},
    "spec": {"maxConcurrentRuns": 3},
}


@pytest.fixture
def visit():
    with launched_browser() as browser:
        yield (visitor := Visitor(browser))
        visitor.finish()


@pytest.fixture
def start_console(namespace, cleanup):
    def start(kubeconfig):
        cleanup((console := Console("-n", namespace.name, env={"KUBECONFIG": str(kubeconfig)})).close)
        return console

    return start


@pytest.mark.slow
def test_an_editor_makes_a_crawl_in_the_form_and_reruns_it(
    namespace, site, shell, start_console, tmp_path, visit
):
    def confirm(name):
        page.get_by_role("button", name=name, exact=True).click()
        page.get_by_role("dialog").get_by_role("button", name=name).click()

    console, received = start_console(tmp_path / "kubeconfig"), []
    page = visit(console.url("new"))
    phase = page.locator("#phase")
    page.get_by_label("Name", exact=True).fill("chain")
    page.get_by_label("Start URLs").fill(site.url("/chain/100000/0"))
    page.get_by_label("Keep the runs in").select_option("Redis alone")
    page.get_by_label("Limit on workers").fill("1")
    expect(page.locator("#manifest")).to_contain_text("max: 1")
    page.get_by_role("button", name="Create and run").click()
    expect(page).to_have_url(console.url("crawls/chain/"))

    namespace.wait_for("chain", items=2)
    expect(page.get_by_role("table", name="Busiest hosts")).to_contain_text("site")
    received.append(page.content())
    page.get_by_role("button", name="Pause").click()
    expect(phase).to_have_text("Suspended")
    confirm("Stop")
    ended = namespace.finish("chain")
    expect(phase).to_have_text(ended["phase"])
    expect(page.locator(".stat", has_text="Items").locator("b")).to_have_text(str(ended["items"]))
    confirm("Rerun")
    expect(page.locator("#toasts")).to_contain_text("chain is paused")
    page.get_by_role("button", name="Resume").click()
    namespace.wait_for("chain", run=2, phase="Running")
    expect(page.locator(".facts")).to_contain_text("Run 2")

    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("rowheader")).to_have_text(["Run 2", "Run 1"])
    url = base64.b64decode(namespace.get("secret", "chain-redis")["data"]["url"]).decode()
    token = re.search(r"token: (\S+)", (tmp_path / "kubeconfig").read_text())[1]
    for secret in (re.search(r":([^:]+)@", url)[1], token):
        assert secret not in "".join([*received, page.content()])


def test_a_viewer_is_told_what_the_role_forbids_and_when_the_cluster_is_away(
    cluster, namespace, viewer, serve, start_console, tmp_path, visit
):
    namespace.apply(PROJECT)
    start = {"startUrls": ["http://site/"], "settings": {"API_KEY": "hunter2-secret"}}
    namespace.crawl("nightly", **start, project="retail", schedule="@yearly")
    namespace.crawl("wrong", **start, project="retail", schedule="0 0 * * *", timeZone="Mars/Olympus")
    namespace.crawl("inbox", continuous=True)
    console = start_console(tmp_path / "kubeconfig")
    page = visit(console.url())
    names = page.get_by_role("rowheader").get_by_role("link")

    expect(names).to_have_text(["wrong", "inbox", "nightly"])
    expect(page.get_by_role("row", name="wrong")).to_contain_text("Mars/Olympus")
    page.get_by_role("link", name="Projects").click()
    expect(page.get_by_role("row", name="retail")).to_contain_text(re.compile(r"2\s+1\s+0\s+1\s+3\s*$"))
    visit.check(page)
    names.click()
    expect(names).to_have_text(["wrong", "nightly"])
    page.get_by_role("link", name="nightly").click()
    expect(page.get_by_text("Nothing is fetched yet")).to_be_visible()
    expect(page.get_by_role("button", name="Run now")).to_be_disabled()
    assert "hunter2" not in page.content()

    page.goto(console.url("crawls/inbox/"))
    expect(page.get_by_text("waits for pushed URLs")).to_be_visible()
    for name in ("Push URLs", "Pause", "Stop"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()
    page.get_by_text("Why are these not available?").click()
    expect(page.get_by_text("You are forbidden to patch crawls")).to_contain_text("The role edit allows it")
    visit.check(page)
    page.goto(console.url("new?name=mine&urls=http://site/"))
    expect(page.get_by_text("You are forbidden to create crawls")).to_be_visible()
    page.close()

    with kubectl_proxy(cluster) as upstream:
        relay = Relay(upstream)
        config = {
            "current-context": "relay",
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "clusters": [{"name": "relay", "cluster": {"server": serve(relay).url("")}}],
        }
        (tmp_path / "relayed").write_text(json.dumps(config))
        page = visit(start_console(tmp_path / "relayed").url("crawls/inbox/"))
        relay.is_cut = True
        expect(page.get_by_role("alert")).to_contain_text(re.compile("The cluster at .* cannot be reached"))
        namespace.edit("inbox", suspend=True)
        relay.is_cut = False
        expect(page.locator("#phase")).to_have_text("Suspended")
        expect(page.get_by_role("alert")).to_have_count(0)
        page.close()
