"""The large datasets and queues that the console's benchmark looks at, made with no Scrapy."""

import random

from crawlfleet_frontier import runs
from crawlfleet_frontier.messages import Child, Item, Page
from crawlfleet_frontier.run import Run
from crawlfleet_frontier.scripts import binary
from crawlfleet_handover.fields.shapes import shape_of
from crawlfleet_store.store import Store
from crawlfleet_worker.serialization.items import to_json
from kit.made_runs import MadeRun
from kit.members import Member, request

from .export import item_of, some_words

_BATCH, _SEGMENT, _KINDS = 2000, 100_000, 50_000


def make_dataset(run: Run, store: Store, count: int) -> None:
    """A sealed run of products, with a field summary. Each has a URL and a SKU of its own."""
    words = some_words(chance := random.Random(0))
    texts = [to_json(item_of(number, words, chance)) for number in range(min(count, _KINDS))]
    shapes = [shape_of(text, "dict") for text in texts]
    numbers = {shape: number for number, shape in enumerate(set(shapes))}
    rests = [text[text.index(b'"title"') :] for text in texts]
    runs.begin(run)
    made = MadeRun(run, store)
    for first in range(0, count, _BATCH):
        items = [
            Item(
                binary(
                    b'{"url":"https://shop.example/products/%d","sku":"SKU-%08d",%b'
                    % (n, n, rests[n % _KINDS])
                ),
                shape=numbers[shapes[n % _KINDS]],
            )
            for n in range(first, min(count, first + _BATCH))
        ]
        made.member.commit(Page(items=items, status=200, shapes=numbers))
        if (first + _BATCH) % _SEGMENT == 0:
            made.hand_over()
    made.end()


def filler_of(run: Run) -> Member:
    """It must join before a real worker, whose settings it would replace."""
    runs.begin(run)
    return Member(run, "filler")


def fill_queue(member: Member, count: int, hosts: list[str]) -> None:
    """Half is a calendar on the first host, and half is products on all, at a low priority."""

    def child(number: int) -> Child:
        host = hosts[0] if number % 2 else hosts[number // 2 % len(hosts)]
        path = f"calendar/{number}?view=month" if number % 2 else f"products/a-long-name-{number}"
        return Child(host, "-1", request(f"https://{host}/{path}"))

    for first in range(0, count, _BATCH):
        member.commit(Page([child(number) for number in range(first, min(count, first + _BATCH))]))
    member.membership.leave()
