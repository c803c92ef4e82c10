"""The names of the operator's Crawls, whose keys are under their UIDs."""

from typing import NamedTuple, cast

from . import runs, server
from .errors import translated
from .run import crawl_prefix


class Entry(NamedTuple):
    uid: str
    namespace: str
    name: str


def record(client: server.Client, entry: Entry) -> None:
    with translated():
        client.set(_key(entry.uid), f"{entry.namespace}/{entry.name}")


def entry_of(client: server.Client, crawl: str) -> Entry | None:
    """None for a crawl that no operator runs."""
    with translated():
        text = cast("bytes | None", client.get(_key(crawl)))
    return _entry(crawl, text)


def by_crawl(client: server.Client) -> dict[str, Entry | None]:
    """Every crawl that has runs."""
    crawls = runs.crawls(client)
    with translated(), client.pipeline(transaction=False) as pipeline:
        for crawl in crawls:
            pipeline.get(_key(crawl))
        return {crawl: _entry(crawl, text) for crawl, text in zip(crawls, pipeline.execute(), strict=True)}


def entries(client: server.Client) -> list[Entry]:
    return [entry for entry in by_crawl(client).values() if entry]


def _entry(crawl: str, text: bytes | None) -> Entry | None:
    namespace, _, name = (text or b"").decode().partition("/")
    return Entry(crawl, namespace, name) if name else None


def _key(crawl: str) -> str:
    return crawl_prefix(crawl) + "name"
