"""`crawlfleet verify`."""

import json
from collections import Counter
from itertools import count

import pytest
from aiohttp import web

from kit import scrapys
from kit.commands import crawlfleet_in
from kit.fleets import write_files
from kit.redis_server import free_port
from kit.sites import html, tree

SPIDERS = """
    import os, time, uuid, scrapy

    class Log:
        def process_item(self, item, spider=None):
            with open(os.environ.get("LOG", "own.log"), "a") as file:
                file.write("item")
            return item

    class Post:
        def process_item(self, item, spider=None):
            tell(item["url"])
            return item

    def tell(url):
        import urllib.request
        urllib.request.urlopen(url + "?told").close()

    class Base(scrapy.Spider):
        def __init__(self, url, **arguments):
            super().__init__(start_urls=[url], **arguments)

    class Sound(Base):
        name = "sound"
        def parse(self, response):
            yield scrapy.Request(response.urljoin("/login"), self.listing, method="POST", body="user=ann")
            yield scrapy.Request(self.dead, errback=self.failed)
        def listing(self, response):
            yield from response.follow_all(css="a", callback=self.product, cb_kwargs={"via": response.url})
        def product(self, response, via):
            title = response.css("title::text").get()
            yield {
                "title": title, "via": via, "depth": response.meta["depth"],
                "seen": {"at": time.time(), "by": "us"}, "offers": [{"id": uuid.uuid4().hex, "price": 1}],
                "file_urls": [response.urljoin("/logo")],
            }
            yield from self.listing(response)
        def failed(self, failure):
            yield {"error": failure.type.__name__}

    class Tree(Base):
        name = "tree"
        def parse(self, response):
            yield self.item(response)
            yield from response.follow_all(css="a")
        def item(self, response):
            return {"url": response.url}

    class Numbering(Tree):
        name, count = "numbering", 0
        def item(self, response):
            self.count += 1
            return {"url": response.url, "at": time.time(), "rank": {"n": self.count}}

    class Token(Base):
        name, token = "token", ""
        def parse(self, response):
            self.token = "hunter2"
            yield response.follow("/1", self.second)
        def second(self, response):
            yield response.follow("/2", self.third, headers={"X-Token": self.token})
        def third(self, response):
            yield {"url": response.url}

    class Repeating(Base):
        name = "repeating"
        def __init__(self, url):
            self.start_urls = [url.replace("/0", f"/{number}") for number in (0, 50, 51, 52, 53, 54)]
        def parse(self, response):
            yield from response.follow_all(css="a")
            yield response.follow("/999", self.brand, dont_filter=True, cb_kwargs={"of": response.url})
        def brand(self, response, of):
            yield {"brand of": of}

    class Local(Base):
        name = "local"
        def parse(self, response):
            yield {"url": response.url}
            yield from response.follow_all(css="a", callback=lambda it: self.parse(it), errback=self.failed)
        def failed(self, failure):
            yield {"failed": True}

    class Empty(Base):
        name = "empty"
        def parse(self, response):
            yield {"price": response.css("b")[0]}
"""


def write_project(folder, settings=""):
    files = {
        "scrapy.cfg": "[settings]\ndefault = shop.settings",
        "shop/__init__.py": "",
        "shop/settings.py": f"SPIDER_MODULES = ['shop.spiders']\n{settings}",
        "shop/spiders.py": SPIDERS,
    }
    write_files(folder, files)


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def shop():
    """Behind a login, with products that link to each other."""
    tries = count()

    async def handler(request):
        if request.path == "/robots.txt":
            return web.Response(text="User-agent: *\nDisallow: /private\nCrawl-delay: 600")
        if request.path == "/login" and await request.text() == "user=ann":
            return web.Response(status=302, headers={"Location": "/list", "Set-Cookie": "user=ann"})
        if request.path == "/flaky" and not next(tries):
            return web.Response(status=503)
        if request.path != "/" and request.cookies.get("user") != "ann":
            return web.Response(status=403)
        links = ["/a", "/b", "/flaky", "/private"] if request.path == "/list" else ["/c", "/a"]
        return html(request.path, links)

    return handler


@pytest.mark.parametrize("version", ["newest", pytest.param("2.11", marks=pytest.mark.slow)])
def test_a_sound_spider_is_the_same_and_nothing_of_the_users_is_touched(tmp_path, serve, version):
    site, others = serve(shop()), serve(tree(0))
    project, feeds = (
        tmp_path / "project",
        {f"{tmp_path}/all.csv": {"format": "csv"}, "a.xml": {"format": "xml"}},
    )
    pipelines = [
        "scrapy.pipelines.files.FilesPipeline",
        "shop.spiders.Log",
        "scrapy_redis.pipelines.RedisPipeline",
    ]
    settings = {
        "ADDONS": {"crawlfleet_worker.Fleet": 0},
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "ITEM_PIPELINES": {path: order for order, path in enumerate(pipelines)},
        "ROBOTSTXT_OBEY": True,
        "RETRY_TIMES": 1,
        "HTTPCACHE_ENABLED": True,
        "FEEDS": feeds,
        "FILES_STORE": f"{tmp_path}/files",
        "LOG_FILE": f"{tmp_path}/crawl.log",
        "REDIS_URL": f"redis://127.0.0.1:{others.port}",
        "FLEET_MONGO_URI": f"mongodb://127.0.0.1:{others.port}",
        "FLEET_MONGO_COLLECTION": "products",
        "FLEET_POSTGRES_URL": f"postgresql://127.0.0.1:{others.port}",
        "FLEET_POSTGRES_TABLE": "products",
        "FLEET_STORE": f"{tmp_path}/datasets",
        "FLEET_NOTIFY_URL": others.url("/hook"),
    }
    write_project(project, "\n".join(f"{name} = {value!r}" for name, value in settings.items()))
    (tmp_path / "tmp").mkdir()
    before, env = contents(tmp_path), scrapys.environment(version) | {"TMPDIR": f"{tmp_path}/tmp"}
    arguments = ["-a", f"url={site.url('/')}", "-a", f"dead=http://127.0.0.1:{free_port()}/"]
    result = crawlfleet_in(project / "shop", "verify", "sound", *arguments, env=env)

    assert result.returncode == 0, result.stdout + result.stderr
    assert "two plain runs differ in them: offers[].id, seen.at\n" in result.stdout
    assert (
        "Same: 5 items and 2 feeds from 11 pages, in plain Scrapy and on 3 workers, with one kill."
        in result.stdout
    )
    once = ["/robots.txt", "/", "/login", "/list", "/a", "/b", "/c", "/logo"]
    assert Counter(hit.path for hit in site.hits) == dict.fromkeys(once, 1) | {"/flaky": 2}
    assert (contents(tmp_path), others.hits) == (before, [])


def test_items_that_are_numbered_on_self_differ_within_the_first_pages(tmp_path, serve):
    site = serve(tree(1000))
    write_project(tmp_path, "FEEDS = {'all.json': {'format': 'json'}}")
    result = crawlfleet_in(tmp_path, "verify", "numbering", "-a", f"url={site.url('/0')}", "--pages", 20)

    assert result.returncode == 1, result.stdout + result.stderr
    lines = result.stdout.splitlines()
    assert lines[1:5] == [
        f"The field rank.n differs in 19 of 20 items, such as the one with url={json.dumps(site.url('/1'))}",
        "  plain Scrapy: 2",
        "  the fleet:    1",
        "The feed all.json differs too.",
    ]
    assert lines[5].startswith("Likely cause: ") and "count" in lines[5]
    assert lines[-1].startswith(
        "Different: from the first 20 pages, plain Scrapy gave 20 items, and the fleet 20"
    )
    assert list(site.paths.values()) == [1] * 20


@pytest.mark.parametrize("spider", ["repeating", "local"])
def test_the_page_limit_and_a_feed_in_batches_cause_no_difference(tmp_path, serve, spider):
    site = serve(tree(1000))
    write_project(tmp_path, "FEEDS = {'%(batch_id)d.json': {'format': 'json', 'batch_item_count': 2}}")
    result = crawlfleet_in(tmp_path, "verify", spider, "-a", f"url={site.url('/0')}", "--pages", 12)
    assert (result.returncode, list(site.paths.values())) == (0, [1] * 12), result.stdout + result.stderr


def test_a_project_whose_package_is_in_src_is_verified_and_run(tmp_path, serve):
    write_project(tmp_path)
    (tmp_path / "src").mkdir()
    (tmp_path / "shop").rename(tmp_path / "src/shop")
    url = f"url={serve(tree(3)).url('/0')}"

    verified = crawlfleet_in(tmp_path, "verify", "tree", "-a", url)
    ran = crawlfleet_in(tmp_path, "run", "tree", "-a", url, "-w", 1)

    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert (ran.returncode, len(ran.stdout.splitlines())) == (0, 3), ran.stderr


def test_a_token_that_other_workers_lack_differs_though_the_recording_answers(tmp_path, serve):
    write_project(tmp_path)
    result = crawlfleet_in(tmp_path, "verify", "token", "-a", f"url={serve(tree(3)).url('/0')}")
    assert (result.returncode, "The fleet sends another X-Token header" in result.stdout) == (1, True), result
    assert "hunter2" not in result.stdout


def test_a_pipeline_that_writes_elsewhere_runs_only_if_it_is_allowed(tmp_path, serve):
    site, log = serve(tree(100)), tmp_path / "real.log"
    write_project(tmp_path / "project", "ITEM_PIPELINES = {'shop.spiders.Log': 1, 'shop.spiders.Post': 2}")

    def verify(*options):
        arguments = ["tree", "-a", f"url={site.url('/0')}", "--pages", 5, *options]
        return crawlfleet_in(tmp_path / "project", "verify", *arguments, env={"LOG": str(log)})

    result = verify()
    assert (result.returncode, site.hits) == (2, [])
    assert "Post uses urllib.request" in result.stderr and "--skip Post" in result.stderr

    result = verify("--skip", "Post")
    assert (result.returncode, log.exists()) == (2, False)
    assert f"Log was about to write to {log}" in result.stderr and "shop/spiders.py, line 6" in result.stderr

    result = verify("--skip", "Post", "--allow-writes")
    assert (result.returncode, "Same: 5 items from the first 5 pages" in result.stdout) == (0, True), result
    assert log.read_text().count("item") == 3 * 5 + 1  # The killed worker's page ran twice.
    assert not any("told" in path for path in site.paths)


@pytest.mark.parametrize(
    ("spider", "files", "message"),
    [
        (
            "empty",
            {},
            "no item came from 1 page, so there is nothing to compare. The first error: IndexError",
        ),
        ("tre", {}, 'spider "tre" is not in this project. It has: empty,'),
        (
            "tree",
            {"shop/spiders.py": "import os\nos.environ['NO']"},
            "KeyError: 'NO' (shop/spiders.py, line 2)",
        ),
    ],
)
def test_what_cannot_be_told_is_said_with_its_cause(tmp_path, serve, spider, files, message):
    write_project(tmp_path)
    write_files(tmp_path, files)
    result = crawlfleet_in(tmp_path, "verify", spider, "-a", f"url={serve(tree(1)).url('/0')}")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
