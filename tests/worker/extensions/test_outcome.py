"""A run that could not do its job ends as Failed, and one with a few bad pages says so."""

import pytest

from crawlfleet_frontier import failures, summary
from crawlfleet_frontier.messages import Count
from crawlfleet_frontier.state import State
from crawlfleet_frontier.summary import Summary
from crawlfleet_worker.extensions.outcome import Expectations, judge, shortfall
from kit.barrier import Barrier
from kit.sites import tree

RAISED = Summary(exceptions=(Count("KeyError", 1),))
SPIDER = """
    import scrapy
    class Test(scrapy.Spider):
        name = "test"
        def parse(self, response):
            yield from response.follow_all(css="a", callback=self.product)
        def product(self, response):
            yield {"url": response.url}
"""


@pytest.mark.parametrize(
    ("state", "told", "expected", "reason"),
    [
        ({"good_pages": 21}, Summary(refused=20), {}, "NoItems"),
        ({"good_pages": 9, "failures": 1}, Summary(), {}, "NoItems"),
        ({"good_pages": 999, "failures": 1}, RAISED, {}, "NoItems"),
        ({"good_pages": 999, "failures": 1}, Summary(), {}, None),
        ({"good_pages": 999}, RAISED, {}, None),  # `retry` has mended it.
        ({"good_pages": 1, "failures": 1, "skipped": 500}, Summary(), {}, None),
        ({"good_pages": 21, "items": 1}, Summary(refused=19), {}, None),
        ({"good_pages": 21, "duplicate_items": 1}, Summary(refused=19), {}, None),
        ({"good_pages": 21}, Summary(refused=20), {"fleet_min_items": 0}, None),
    ],
)
def test_a_run_without_items_fails_if_bad_pages_are_the_likely_cause(state, told, expected, reason):
    outcome = judge(State(**state), told, Expectations(**expected))
    assert (outcome and outcome.reason) == reason


def test_a_run_that_is_stopped_before_its_first_page_does_not_blame_the_spider():
    outcome = judge(State(cancelled=True), Summary(), Expectations())
    assert outcome.message == "No page was crawled. The run was stopped before its first one."


def test_a_run_whose_every_product_callback_raises_fails_with_the_traceback(serve, start_fleet):
    code = SPIDER.replace("response.url", "response.css('.price')[0]")
    fleet = start_fleet(code=code, startUrls=[serve(tree(6, branches=5)).url("/0")]).finish()

    outcome, (error,) = fleet.state.outcome, summary.read(fleet.run).exceptions
    assert (outcome.succeeded, outcome.reason) == (False, "NoItems")
    assert outcome.message.startswith("No item was scraped. 5 of 6 requests failed.")
    assert (error.name, error.count, error.place) == ("IndexError", 5, "spider.py:8")
    assert 'spider.py", line 8, in product' in error.traceback


def test_requests_for_a_renamed_callback_fail_the_run_until_they_are_retried(serve, start_fleet):
    site = serve(barrier := Barrier(tree(6, branches=5), passes=2))
    fleet = start_fleet(code=SPIDER, startUrls=[site.url("/0")])
    file = fleet.folder / "code/spider.py"
    fleet.wait_for(items=1)
    fleet.close()
    barrier.open()

    file.write_text((original := file.read_text()).replace("product", "renamed_callback"))
    fleet.add_worker("worker-0")
    outcome = fleet.finish().state.outcome
    assert (outcome.succeeded, outcome.reason) == (False, "UnreadableRequests")
    assert "no attribute 'product'" in outcome.message
    assert fleet.log.count("is given up, and listed as a failure: unreadable request") == 4
    assert "Exception: unreadable request (4)" in fleet.log

    file.write_text(original)
    failures.retry(fleet.run)
    fleet.add_worker()
    assert (fleet.finish().state.outcome.succeeded, len(fleet.items)) == (True, 5)


def test_a_late_request_and_an_error_as_a_pipeline_closes_are_not_passed_in_silence(serve, start_fleet):
    code = """
        import scrapy
        class Late:
            @classmethod
            def from_crawler(cls, crawler):
                (late := cls()).crawler = crawler
                return late
            def close_spider(self):
                self.crawler.engine.crawl(scrapy.Request("data:,late"))
                raise OSError("the last flush")
        class Test(scrapy.Spider):
            name, custom_settings = "test", {"ITEM_PIPELINES": {Late: 0}}
            def parse(self, response):
                yield {"url": response.url}
    """
    fleet = start_fleet(code=code, startUrls=[serve(tree(1)).url("/0")]).finish()

    closing, left = sorted(fleet.warnings)
    assert closing == "A pipeline failed as it closed: OSError: the last flush"
    assert left.startswith("The run finished with requests that it never fetched: 1.")


def test_a_time_limit_that_runs_out_in_a_full_redis_fails_the_run(serve, start_redis, start_fleet):
    code = """
        import scrapy
        class Test(scrapy.Spider):
            name = "test"
            def parse(self, response):
                yield {"text": "x" * 50_000}
                yield from response.follow_all(css="a")
    """
    redis, url = start_redis("--maxmemory", "3mb"), serve(tree(200)).url("/0")
    fleet = start_fleet(code=code, startUrls=[url], redis_url=redis.url)
    fleet.wait_until(lambda: fleet.state.full, "a full Redis")
    fleet.run.stop("closespider_timeout")

    assert (fleet.finish().state.outcome.succeeded, fleet.state.outcome.reason) == (False, "RedisFull")


@pytest.mark.parametrize("pages", [27, 29])
def test_more_pages_than_requests_are_explained(pages):
    message = shortfall(State(pages=pages, good_pages=25, failures=2), Summary())

    assert "2 of 27 requests failed" in message and ("`retry`" in message) == (pages == 29)
