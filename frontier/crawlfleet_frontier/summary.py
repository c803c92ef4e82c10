"""A run's summary: what became of its requests and items, and what its workers have warned of.

The Crawl's status and the webhook hold it as it is. A worker of 0.1.0 adds only its pages to it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import get_args

from msgspec import Struct, json, msgpack

from . import waits
from .messages import Count, CountKind
from .run import Run
from .state import Drop

OTHERS = "others"

_KINDS: tuple[CountKind, ...] = get_args(CountKind)
_MOST_COUNTS = 10


class WaitingHost(Struct, frozen=True):
    name: str
    cause: str
    until: datetime


class DropCount(Struct, frozen=True, rename="camel"):
    regex: str
    in_force: bool
    removed: int
    refused: int

    def line(self) -> str:
        undone = "" if self.in_force else ", and no longer in force"
        return f"Dropped: {self.regex} ({self.removed:,} removed, {self.refused:,} refused{undone})"


class Summary(Struct, frozen=True, rename="camel", omit_defaults=True):
    responses: dict[str, int] = {}  # By status code, or by its class where the code was not kept.
    refused: int = 0  # Pages that the site refused, beside those on the failure list.
    exceptions: tuple[Count, ...] = ()
    download_errors: tuple[Count, ...] = ()
    dropped_items: tuple[Count, ...] = ()
    ignored_requests: tuple[Count, ...] = ()
    blocked_hosts: tuple[Count, ...] = ()
    waiting_hosts: tuple[WaitingHost, ...] = ()
    drops: tuple[DropCount, ...] = ()
    warnings: tuple[str, ...] = ()

    def lines(self, *, with_tracebacks: bool = True) -> Iterator[str]:
        """For a person to read. The text may be a site's."""
        if self.responses:
            yield "Responses: " + ", ".join(
                f"{count:,} HTTP {code}" for code, count in self.responses.items()
            )
        yield from self.host_lines()
        for title, counts in (
            ("Exception", self.exceptions),
            ("Download error", self.download_errors),
            ("Dropped items", self.dropped_items),
            ("Ignored requests", self.ignored_requests),
        ):
            for count in counts:
                yield _line(title, count)
                if with_tracebacks:
                    yield from (f"  {line}" for line in count.traceback.splitlines())
        yield from (drop.line() for drop in self.drops if drop.removed or drop.refused)
        yield from (f"Warning: {warning}" for warning in self.warnings)

    def host_lines(self) -> Iterator[str]:
        yield from (_line("Blocked by", count) for count in self.blocked_hosts)
        for host in self.waiting_hosts:
            yield f"Waiting for {host.name} until {waits.in_words(host.until)}: it answered {host.cause}"


def read(run: Run, waiting: waits.Waits | None = None) -> Summary:
    """With `waiting`, it names the hosts that are in a back-off."""
    classes, warnings, rows, drops = run.call("read_summary", "read", {"kinds": _KINDS})
    counts = {kind: [_count(*row) for row in own] for kind, own in zip(_KINDS, rows, strict=True)}
    return Summary(
        responses=_responses(json.decode(classes) or {}, counts["pages"], counts["replaced"]),
        refused=total(counts["refused"]),
        exceptions=_most_frequent(counts["exceptions"]),
        download_errors=_most_frequent(counts["download_errors"]),
        dropped_items=_most_frequent(counts["dropped_items"]),
        ignored_requests=_most_frequent(counts["ignored_requests"]),
        blocked_hosts=_most_frequent(counts["blocked_hosts"]),
        waiting_hosts=tuple(
            WaitingHost(host.shown_name, host.cause, waits.time_of(host.ends_at))
            for host in (waiting.backoffs if waiting else ())
        ),
        drops=drop_counts(json.decode(drops, type=dict[str, Drop])),
        warnings=tuple(message for _, message in sorted(map(msgpack.decode, warnings))),
    )


def drop_counts(drops: dict[str, Drop]) -> tuple[DropCount, ...]:
    """But for those that were undone before they had any effect."""
    counts = (
        DropCount(regex, one.in_force, one.removed, one.refused) for regex, one in sorted(drops.items())
    )
    return tuple(one for one in counts if one.in_force or one.removed or one.refused)


def total(counts: Iterable[Count]) -> int:
    return sum(one.count for one in counts)


def _count(key: bytes, count: int, example: bytes | None) -> Count:
    first = msgpack.decode(example, type=Count) if example else Count(key.decode() or OTHERS, 0)
    first.count = count
    return first


def _most_frequent(counts: list[Count]) -> tuple[Count, ...]:
    """The rest are added up as one."""
    named = (one for one in counts if one.name != OTHERS or one.url)
    shown = sorted(named, key=lambda one: (-one.count, one.name, one.place))[:_MOST_COUNTS]
    rest = total(counts) - total(shown)
    return (*shown, Count(OTHERS, rest)) if rest else tuple(shown)


def _responses(classes: dict[str, int], pages: list[Count], replaced: list[Count]) -> dict[str, int]:
    responses = Counter(classes)
    for page in pages:
        if page.name != OTHERS:
            responses[page.name] += page.count
            responses[f"{int(page.name) // 100}xx"] -= page.count
    responses.update({one.name: one.count for one in replaced})
    return dict(sorted((+responses).items()))


def _line(title: str, count: Count) -> str:
    what = " at ".join(filter(None, (count.name, count.place)))
    first = ", ".join(filter(None, (count.message, count.url)))
    return f"{title}: {what} ({count.count:,})" + (f". The first: {first}" if first else "")
