"""FLEET_HTTP=fast in a worker: what it refuses, and the features that stand around a download handler."""

import pytest
from scrapy.settings import Settings

from crawlfleet_worker.optimizations.fast_http.feature import FastHttp
from crawlfleet_worker.optimizations.fast_http.handler import FastDownloadHandler
from crawlfleet_worker.runtime.errors import FatalError
from kit import certificates, scrapys
from kit.raw_sites import Http2Site
from kit.sites import tree

FAST = {"FLEET_HTTP": "fast"}
SPIDER = """
    import scrapy

    class Test(scrapy.Spider):
        name = "test"

        def parse(self, response):
            yield {"url": response.url, "protocol": response.protocol}
            yield from response.follow_all(css="a")
"""


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLEET_HTTP", "quick"),
        ("TWISTED_REACTOR", "twisted.internet.epollreactor.EPollReactor"),
        ("DOWNLOADER_CLIENTCONTEXTFACTORY", "shop.tls.Factory"),
        ("DOWNLOADER_CLIENT_TLS_METHOD", "TLSv1.2"),
        ("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING", True),
        ("DOWNLOAD_HANDLERS", {"https": "scrapy_impersonate.ImpersonateDownloadHandler"}),
    ],
)
def test_a_setting_that_it_cannot_keep_is_refused_by_name(name, value):
    with pytest.raises(FatalError, match=name):
        FastHttp.update_settings(Settings(FAST | {name: value}))


def test_other_schemes_and_a_scheme_that_is_turned_off_stay_as_they_are():
    settings = Settings(FAST | {"DOWNLOAD_HANDLERS": {"http": None, "gopher": "shop.Gopher"}}, "cmdline")
    FastHttp.update_settings(settings)
    assert settings.getdict("DOWNLOAD_HANDLERS") == {
        "http": None,
        "https": FastDownloadHandler,
        "gopher": "shop.Gopher",
    }


@pytest.mark.slow
def test_an_older_scrapy_is_refused(start_fleet):
    fleet = start_fleet(code=SPIDER, settings=FAST, env=scrapys.environment("2.13"))
    assert fleet.workers[0].wait() == 1
    assert "FLEET_HTTP=fast does not work with Scrapy 2.13" in fleet.log


def test_a_fleet_crawls_over_http2(start_fleet, tmp_path, cleanup):
    def answer(peer, stream):
        peer.send_headers(stream, [(":status", "200"), ("content-type", "text/html")])
        peer.send_data(stream, b"".join(b'<a href="/%d">' % n for n in range(20)), end_stream=True)

    cleanup((site := Http2Site(answer, certificates.issue(tmp_path / "tls"))).close)
    fleet = start_fleet(code=SPIDER, startUrls=[site.url()], settings=FAST).finish()
    assert [item["protocol"] for item in fleet.items] == ["h2"] * 21


def test_a_fleet_keeps_to_a_hosts_download_slots(serve, start_fleet):
    site = serve(tree(40, branches=10, seconds=0.02))
    settings = FAST | {"CONCURRENT_REQUESTS_PER_DOMAIN": 2}
    fleet = start_fleet(2, code=SPIDER, startUrls=[site.url("/0")], settings=settings).finish()
    assert (len(fleet.items), max(hit.at_once for hit in site.hits)) == (40, 2)
