"""`crawlfleet replay`."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web

from kit import changing_shop, scrapys
from kit.commands import crawlfleet_in
from kit.datasets import dataset_in, items_in
from kit.fleets import write_files
from kit.redis_server import free_port
from kit.sites import Site, html, tree
from kit.waiting import wait_until

PASSWORD, TOKEN = "hunter2-of-ann", "a-token-0123456789"
RULE = b"Disallow: /private\n"


def lines_in(file):
    return sorted(map(json.loads, file.read_text().splitlines()), key=json.dumps)


def test_a_renamed_class_is_noticed_and_the_data_repaired_with_no_further_request(tmp_path, serve):
    shop = SimpleNamespace(css_class="price")

    async def handler(request):
        if request.path == "/":
            return html("Shop", [f"/{number}" for number in range(20)])
        return html(request.path[1:], body=f'<p class="{shop.css_class}">{request.path[1:]}.50</p>')

    def crawlfleet(*arguments):
        return crawlfleet_in(tmp_path, *arguments, "--store", "store")

    site, file = serve(handler), tmp_path / "items.jsonl"
    changing_shop.write_project(tmp_path, ".price")
    night = ["run", "shop", "-w", 1, "-a", f"url={site.url()}"]
    assert [crawlfleet(*night).returncode for _ in range(2)] == [0, 0]
    shop.css_class = "amount"
    third = crawlfleet(*night)
    assert (third.returncode, 'The field "price" is filled in 0 of 20' in third.stderr) == (1, True)
    hits, stored = len(site.hits), sorted((tmp_path / "store").rglob("*"))

    file.write_text("{}\n")
    unfixed = crawlfleet("replay", "shop", "-o", file)
    assert (unfixed.returncode, file.read_text()) == (1, "{}\n"), unfixed
    assert "Failed (BelowBaseline): 20 items from 21 pages." in unfixed.stdout
    assert "it was 100% in runs 1, 2" in unfixed.stdout

    changing_shop.write_project(tmp_path, ".amount")
    fixed = crawlfleet("replay", "shop", "-o", file)
    assert fixed.returncode == 0, fixed
    assert lines_in(file) == sorted(({"name": str(n), "price": f"{n}.50"} for n in range(20)), key=json.dumps)
    assert fixed.stdout.splitlines()[4:] == [
        '~ {"name": "12"}  price: null -> "12.50"',
        "From run 3 to the replay: 0 added, 20 changed, 0 removed, 0 unchanged",
        "Changed most: price in 20 items",
        'The field "price" is filled in 100% of the items, and was in 0%',
        "Succeeded: 20 items from 21 pages.",
    ]
    assert (len(site.hits), sorted((tmp_path / "store").rglob("*"))) == (hits, stored)


SPIDER = """
    import os, scrapy, time

    class Log:
        def process_item(self, item, spider=None):
            with open(os.environ.get("LOG", "own.log"), "a") as file:
                file.write("item")
            time.sleep(float(os.environ.get("PAUSE", 0)))
            return item

    class Members(scrapy.Spider):
        name = "members"

        def start_requests(self):
            yield scrapy.Request(self.url, dont_filter=True)
            yield scrapy.Request(self.dead, errback=self.failed, meta={"dont_obey_robotstxt": True})
            yield scrapy.Request("data:,inline", self.keep)

        async def start(self):
            for request in self.start_requests():
                yield request

        def parse(self, response):
            if response.css("form"):
                body = f"user=ann&password={self.password}"
                yield response.follow("/login", method="POST", body=body, dont_filter=True)
                return
            for word in ("cups", "mugs"):
                yield response.follow("/search", self.keep, method="POST", body=f"for={word}")
            links = [*response.css("a::attr(href)").getall(), *self.settings.getlist("MORE")]
            yield from response.follow_all(links, self.keep, errback=self.failed)

        def keep(self, response):
            tries, tag = response.meta.get("retry_times"), self.settings["TAG"]
            yield {"url": response.url, "text": response.text, "tries": tries, "tag": tag}

        def failed(self, failure):
            yield {"url": failure.request.url, "error": failure.type.__name__, "says": str(failure.value)}
"""


def members_site():
    tries = count()

    async def handler(request):
        body = await request.text()
        if request.path == "/robots.txt":
            rules = gzip.compress(b"User-agent: slow\nCrawl-delay: 600\n%bUser-agent: *\n%b" % (RULE, RULE))
            return web.Response(body=rules, headers={"Content-Encoding": "gzip"})
        if request.path == "/login" and body == f"user=ann&password={PASSWORD}":
            return web.Response(status=302, headers={"Location": "/", "Set-Cookie": f"session={TOKEN}"})
        if request.cookies.get("session") != TOKEN:
            return html("Log in", body="<form></form>")
        if request.path == "/moved":
            return web.Response(status=301, headers={"Location": "/latin"})
        if request.path == "/gone" or (request.path == "/flaky" and not next(tries)):
            return web.Response(status=404 if request.path == "/gone" else 503)
        if request.path == "/":
            return html(f"Session {TOKEN}", ["/moved", "/flaky", "/gone", "/private"])
        return web.Response(text=f"Café {body}", charset="latin-1")

    return handler


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    """One archived run behind a login, and its project."""
    folder, site = tmp_path_factory.mktemp("members"), Site(members_site())
    settings = "SPIDER_MODULES = ['spiders']\nROBOTSTXT_OBEY = True\nFLEET_BACKOFF_SECONDS = 0"
    files = {"scrapy.cfg": "[settings]\ndefault = settings", "settings.py": settings, "spiders.py": SPIDER}
    write_files(project := folder / "project", files)
    given = {"url": site.url(), "dead": f"http://127.0.0.1:{free_port()}/", "password": PASSWORD}
    arguments = [f"-a{name}={value}" for name, value in given.items()]
    arguments += ["-sFLEET_ARCHIVE=1", "-sTAG=kept", "-sFLEET_ITEM_KEY=url,text", "-w1"]
    arguments += ["-s", f'DEFAULT_REQUEST_HEADERS={{"Authorization": "Bearer {TOKEN}"}}']
    store = folder / "store"
    result = crawlfleet_in(
        project, "run", "members", *arguments, "--store", store, "-o", folder / "all.jsonl"
    )
    assert result.returncode == 0, result

    def replay(*arguments, env=None):
        hits, result = (
            len(site.hits),
            crawlfleet_in(project, "replay", "members", "--store", store, *arguments, env=env),
        )
        assert len(site.hits) == hits
        return result

    yield SimpleNamespace(folder=folder, project=project, store=store, site=site, replay=replay)
    site.close()


def test_a_login_redirects_posts_retries_and_errors_replay_and_nothing_is_touched(members, tmp_path, serve):
    others, before = serve(tree(0)), contents(members.folder)
    settings = {
        "ROBOTSTXT_USER_AGENT": "slow",
        "DOWNLOAD_DELAY": 600,
        "ITEM_PIPELINES": json.dumps({"spiders.Log": 1}),
        "FEEDS": json.dumps({f"{members.folder}/feed.csv": {"format": "csv"}}),
        "LOG_FILE": f"{members.folder}/crawl.log",
        "FLEET_STORE": f"{members.folder}/other",
        "FLEET_POSTGRES_URL": f"postgresql://127.0.0.1:{others.port}",
        "FLEET_NOTIFY_URL": others.url("/hook"),
    }
    options = [f"-s{name}={value}" for name, value in settings.items()]
    result = members.replay("--same", "-w", 2, "-o", tmp_path / "all.jsonl", *options)

    assert result.returncode == 0, result
    assert lines_in(tmp_path / "all.jsonl") == (items := lines_in(members.folder / "all.jsonl"))
    assert [one.get("error") or one["text"] for one in items].count("Café ") == 2 and len(items) == 8
    assert "these are masked or unset: password, DEFAULT_REQUEST_HEADERS" in result.stderr
    assert f"different answers to 1 repeated request, such as GET {members.site.url()}." in result.stdout
    assert "A secret was masked in 1 archived page" in result.stdout
    assert (contents(members.folder), others.hits) == (before, [])
    recipe = (members.store / "members/1/recipe.json").read_text()
    assert PASSWORD not in recipe and TOKEN not in recipe


def test_what_the_archive_lacks_is_listed_and_fails_the_replay(members):
    result = members.replay(
        "-s", "MORE=/new,/newer?api_key=s3cret", "-o", "-", env=scrapys.environment("2.11")
    )

    assert (result.returncode, len(result.stdout.splitlines())) == (1, 8), result
    lacking = [f"  GET {members.site.url(path)}" for path in ("/new", "/newer?api_key=REDACTED")]
    assert result.stderr.splitlines()[-4:-1] == ["The archive lacks 2 requests:", *lacking]
    assert result.stderr.splitlines()[-1].startswith("Failed (NotInArchive): 8 items")


def test_same_fails_on_a_change_that_passes_the_gates(members):
    result = members.replay("-s", "TAG=new", "--same", "--key", "url", "--ignore", "tries")
    assert (result.returncode, 'tag: "kept" -> "new"' in result.stdout) == (1, True), result
    assert result.stdout.splitlines()[-1].startswith("Failed (ItemsDiffer): 8 items")


def test_a_pipeline_that_writes_elsewhere_is_stopped_first(members, tmp_path):
    log = tmp_path / "real.log"
    result = members.replay("-s", 'ITEM_PIPELINES={"spiders.Log": 1}', env={"LOG": str(log)})
    assert (result.returncode, log.exists()) == (2, False), result
    assert f"Log was about to write to {log}" in result.stderr and "--skip Log to replay" in result.stderr


@pytest.mark.slow
def test_allowed_writes_happen_and_ctrl_c_leaves_nothing_behind(members, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    env = os.environ | {"LOG": str(log := tmp_path / "real.log"), "PAUSE": "600", "TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "crawlfleet_cli", "replay", "members", "--store", members.store]
    command += ["--allow-writes", "-s", 'ITEM_PIPELINES={"spiders.Log": 1}']
    with subprocess.Popen(command, cwd=members.project, env=env) as process:
        wait_until(log.exists)
        process.send_signal(signal.SIGINT)
    assert (process.returncode, list(scratch.iterdir())) == (130, [])


@pytest.mark.parametrize("harm", ["cut", "changed", "removed"])
@pytest.mark.parametrize("files", ["archive/*.warc.gz", "archive/*.jsonl.zst", "responses/*", "recipe.json"])
def test_a_damaged_archive_is_an_error_that_names_the_file(
    members, crawlfleet, monkeypatch, tmp_path, files, harm
):
    store = shutil.copytree(members.store, tmp_path / "store")
    data = (file := next(store.glob(f"members/1/{files}"))).read_bytes()
    file.unlink()
    if harm != "removed":
        file.write_bytes(data[:-20] if harm == "cut" else data[:-3] + bytes([data[-3] ^ 1]) + data[-2:])
    monkeypatch.chdir(members.project)
    result = crawlfleet("replay", "members", "--store", store, "-o", tmp_path / "items.jsonl")
    assert (result.code, f"error: {file} is " in result.err, result.out) == (2, True, ""), result
    assert list(tmp_path.iterdir()) == [store]


def test_what_cannot_be_replayed_is_said_with_its_cause(members, crawlfleet, tmp_path):
    def error(*arguments, store=members.store):
        result = crawlfleet("replay", *arguments, "--store", store)
        assert result.code == 2
        return result.err

    assert 'run 1 is of the spider "members", so replay needs its project' in error("members")
    assert "has no run 7 of members" in error("members", "--run", 7)
    manifest = json.loads(
        (file := shutil.copytree(members.store, tmp_path / "store") / "members/1/manifest.json").read_text()
    )
    file.write_text(json.dumps(manifest | {"seal": None}))
    assert "not whole: run 1 has not ended" in error("members", "--run", 1, store=tmp_path / "store")
    file.write_text(json.dumps(manifest | {"archive": None}))
    assert "run 1 of members has no archive. Set FLEET_ARCHIVE" in error("members", store=tmp_path / "store")


@pytest.mark.slow
def test_pushed_urls_replay_from_a_bucket_and_a_manifest_brings_new_rules(
    serve, start_fleet, shared_s3, tmp_path
):
    site, url = serve(tree(40)), shared_s3.new_url()
    env = {f"FLEET_STORE_{name}": value for name, value in shared_s3.variables.items()}
    rules = {"extract": [{"fields": {"title": {"css": "h1::text"}}}]}
    settings = {"FLEET_ARCHIVE": True, "FLEET_MAX_PAGES_PER_HOST": 20, "FLEET_ITEM_KEY": ["url"]}
    fleet = start_fleet(0, startUrls=[site.url("/1")], rules=rules, settings=settings, store=url, env=env)
    fleet.run.push([site.url("/2").encode()])
    fleet.add_worker()
    fleet.finish()
    hits, items = len(site.hits), items_in(dataset_in(url, shared_s3.variables))
    assert site.url("/2") in {item["url"] for item in items}

    result = crawlfleet_in(tmp_path, "replay", "test", "--store", url, "--same", env=env)
    assert (result.returncode, f"0 removed, {len(items)} unchanged" in result.stdout) == (0, True), result
    assert ", as is to be expected, because run 1 had FLEET_MAX_PAGES_PER_HOST:" in result.stdout

    rules["extract"][0]["fields"]["title"]["css"] = "title::text"
    spec = {"startUrls": [site.url("/1")], "rules": rules, "settings": {"FLEET_REQUIRED_FIELDS": ["title"]}}
    crawl = {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": "test"}, "spec": spec}
    (tmp_path / "crawl.yaml").write_text(yaml.safe_dump(crawl))
    result = crawlfleet_in(tmp_path, "replay", "crawl.yaml", "--store", url, env=env)
    assert (result.returncode, f"0 added, {len(items)} changed" in result.stdout) == (0, True), result
    assert len(site.hits) == hits


@pytest.mark.slow
def test_a_run_of_scrapy_crawl_replays_with_its_arguments(tmp_path, serve, start_redis):
    site = serve(tree(4))
    changing_shop.write_project(tmp_path, "title", "ADDONS = {'crawlfleet_worker.Fleet': 0}")
    settings = [f"REDIS_URL={start_redis().url}", "FLEET_STORE=store", "SCHEDULER_IDLE_BEFORE_CLOSE=0"]
    settings += ["FLEET_REQUIRED_FIELDS=colour"]
    command = [sys.executable, "-m", "scrapy", "crawl", "shop", "-a", f"url={site.url('/0')}"]
    subprocess.run([*command, *(f"-s{one}" for one in settings)], cwd=tmp_path, capture_output=True)

    result = crawlfleet_in(tmp_path, "replay", "shop", "--store", "store")
    assert (result.returncode, "0 removed, 3 unchanged" in result.stdout) == (1, True), result
    assert "Failed (RequiredFieldsMissing)" in result.stdout


@pytest.mark.slow
def test_an_incremental_run_of_revisits_replays_from_a_bucket_and_passes_the_gates(
    tmp_path, serve, start_redis, shared_s3
):
    async def handler(request):
        if request.headers.get("If-None-Match"):
            return web.Response(status=304, headers={"ETag": '"1"'})
        response = html(request.path, [f"/{number}" for number in range(30)], "<p>1</p>")
        response.headers["ETag"] = '"1"'
        return response

    def crawlfleet(*arguments):
        result = crawlfleet_in(tmp_path, *arguments, "--store", url, env=shared_s3.variables)
        assert result.returncode == 0, result
        return result.stdout

    site, url = serve(handler), shared_s3.new_url()
    settings = "FLEET_REVALIDATE = FLEET_INCREMENTAL = True; FLEET_REQUIRED_FIELDS = ['price']"
    changing_shop.write_project(tmp_path, "p", settings)
    night = ["run", "shop", "-w", 1, "-a", f"url={site.url()}", "--redis-url", start_redis().url]
    assert [len(crawlfleet(*night, "-sSCHEDULER_IDLE_BEFORE_CLOSE=0").splitlines()) for _ in range(2)] == [
        30,
        0,
    ]
    assert "If-None-Match" in site.hits[-1].headers

    report = crawlfleet("replay", "shop", "--same")
    assert "lacks 30 requests, as is to be expected, because run 2 was incremental:" in report


@pytest.mark.slow
def test_a_run_that_took_over_a_queue_fails_to_replay_where_its_limited_forerunner_passes(
    tmp_path, serve, start_redis
):
    spider = """
        import scrapy

        class Tree(scrapy.Spider):
            name = "tree"

            async def start(self):
                yield scrapy.Request(self.url, dont_filter=True)

            def parse(self, response):
                yield {"url": response.url}
                yield from response.follow_all(css="a")
    """
    changing_shop.write_project(tmp_path, "", "SCHEDULER_PERSIST, CLOSESPIDER_PAGECOUNT = True, 20")
    write_files(tmp_path, {"shop/spiders.py": spider})
    night = ["run", "tree", "-w", 1, "-a", f"url={serve(tree(1000)).url('/0')}", "--store", "store"]
    night += ["--redis-url", start_redis().url, "-sSCHEDULER_IDLE_BEFORE_CLOSE=0", "-sFLEET_MAX_DROP="]
    assert [crawlfleet_in(tmp_path, *night).returncode for _ in range(2)] == [0, 0]

    first, second = (
        crawlfleet_in(tmp_path, "replay", "tree", "--store", "store", "--run", n) for n in (1, 2)
    )
    assert (first.returncode, "0 added, 0 changed, 0 removed" in first.stdout) == (0, True), first
    assert "because run 1 closed before it had fetched every page:" in first.stdout
    assert (second.returncode, "Failed (NotInArchive)" in second.stdout) == (1, True), second
    assert "to be expected" not in second.stdout
