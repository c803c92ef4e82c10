"""The same crawl by Crawlee's ParselCrawler, in an environment of its own: `python FILE URL`."""

import asyncio
import json
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

from benchmarks.meter import ITEMS, Meter


async def main(url: str) -> None:
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=32, desired_concurrency=32, max_concurrency=32
        ),
    )

    @crawler.router.default_handler
    async def parse(context: ParselCrawlingContext) -> None:
        await context.push_data(
            {"url": context.request.url, "title": context.selector.css("title::text").get()}
        )
        await context.enqueue_links()

    meter = Meter()
    await crawler.run([url])
    meter.stop()
    items = (await crawler.get_data()).items
    Path(ITEMS).write_text("".join(f"{json.dumps(item)}\n" for item in items))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
