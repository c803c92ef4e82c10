"""Tells the user how the fleet's results differ from plain Scrapy's, and the likely cause."""

from collections.abc import Iterator
from contextlib import suppress

from ..checking.findings import check_spider
from ..errors import CommandError
from ..terminal import counted, show
from .comparison import Comparison, Record, compare
from .plan import Options, Recording, Sent
from .trials import Result

_MAX_TEXT, _MAX_FIELDS, _MAX_ERRORS = 120, 20, 3


def report(options: Options, recording: Recording, first: Result, second: Result, fleet: Result) -> bool:
    """Returns whether they are the same. `first` and `second` are plain Scrapy's."""
    items = compare(first.items, second.items, fleet.items)
    if items.left_out:
        show(f"Left out, because two plain runs differ in them: {', '.join(items.left_out)}")
    if options.permissions.skip:
        show(f"Not tested, because you skipped them: {', '.join(options.permissions.skip)}")
    differences = [
        *([f"The fleet failed. {fleet.failure}"] if fleet.failure else []),
        *_differences(items, "item"),
        *_feed_differences(first, second, fleet, in_detail=not items.differs),
        *_request_differences(first.sent, second.sent, fleet.sent),
    ]
    pages = f"{'the first ' if recording.is_cut_short else ''}{counted(recording.fetched, 'page')}"
    if differences:
        for line in (*differences, *(f"Likely cause: {cause}" for cause in _causes(options.spider, fleet))):
            show(line)
        counts = f"plain Scrapy gave {counted(items.count, 'item')}, and the fleet {len(fleet.items):,}"
        as_above = ", with the differences above" if items.count == len(fleet.items) else ""
        show(f"Different: from {pages}, {counts}{as_above}.")
        return False
    for warning in fleet.warnings:
        show(f"Warning: {warning}")
    if fleet.warnings:
        show("Only items, feeds and requests are compared. Files that your code writes may differ.")
    if not items.has_fields:
        raise CommandError("every field differs between two plain runs, so there is nothing to compare.")
    if not fleet.was_killed:
        raise CommandError("the items are the same, but the fleet ended before a worker could be killed.")
    feeds = f" and {counted(len(second.feeds), 'feed')}" if second.feeds else ""
    fleet_size = f"{counted(fleet.workers, 'worker')}, with one kill"
    show(f"Same: {counted(items.count, 'item')}{feeds} from {pages}, in plain Scrapy and on {fleet_size}.")
    return True


def _differences(comparison: Comparison, thing: str) -> Iterator[str]:
    total = counted(comparison.count, thing)
    for name, pairs in list(comparison.changed.items())[:_MAX_FIELDS]:
        plain, fleet = pairs[0]
        shared = {other: value for other, value in plain.items() if fleet.get(other) == value}
        example = f", such as the one with {_shown(shared)}" if shared else ""
        yield f"The field {name} differs in {len(pairs):,} of {total}{example}"
        yield f"  plain Scrapy: {_cut(plain.get(name, 'no such field'))}"
        yield f"  the fleet:    {_cut(fleet.get(name, 'no such field'))}"
    if (more := len(comparison.changed) - _MAX_FIELDS) > 0:
        yield f"And {counted(more, 'more field')}"
    if missing := comparison.missing:
        yield f"The fleet lacks {len(missing):,} of {total}, such as {_shown(missing[0])}"
    if extra := comparison.extra:
        yield f"The fleet has {counted(len(extra), thing)} too many, such as {_shown(extra[0])}"


def _feed_differences(first: Result, second: Result, fleet: Result, *, in_detail: bool) -> Iterator[str]:
    # By position, since a project may put the time in a feed's name.
    feeds = zip(first.feeds.values(), second.feeds.items(), fleet.feeds.values(), strict=False)
    for before, (uri, after), on_fleet in feeds:
        comparison = compare(before, after, on_fleet) if len(before) == len(after) else None
        if not comparison or (after and not comparison.has_fields):
            show(f"Left out, because two plain runs differ all through it: the feed {uri}")
        elif comparison.differs:
            yield f"The feed {uri} differs{':' if in_detail else ' too.'}"
            if in_detail:
                yield from (f"  {line}" for line in _differences(comparison, "row"))


def _request_differences(first: list[Sent], second: list[Sent], fleet: list[Sent]) -> Iterator[str]:
    """The recording answers whatever the headers are, where the site might have refused."""
    if unknown := sorted({sent.url for sent in fleet if not sent.is_recorded}):
        pages = counted(len(unknown), "page")
        yield f"The fleet asked for {pages} that plain Scrapy did not, such as {unknown[0]}"
    before, after, on_fleet = ({(one.step, one.key): one for one in run} for run in (first, second, fleet))

    def differing(other: dict[tuple[int | None, str], Sent]) -> dict[str, str]:
        return {
            name: sent.url
            for at, sent in reversed(after.items())
            if at in other
            for name, _ in sent.headers.items() ^ other[at].headers.items()
        }

    unstable = differing(before)
    for name, url in sorted(differing(on_fleet).items()):
        if name not in unstable:
            yield f"The fleet sends another {name} header, which the site may mind, such as for {url}"


def _causes(spider: str, fleet: Result) -> list[str]:
    causes = [*fleet.warnings, *list(dict.fromkeys(fleet.errors))[:_MAX_ERRORS]]
    if not causes and not fleet.failure:
        with suppress(CommandError):
            in_memory = (found for found in check_spider(spider).findings if "disk" not in found.message)
            causes = [f"{found.file}:{found.line}: {found.message}" for found in in_memory]
        causes = causes or [
            "the spider or a component keeps a value in its process, where other workers do not see it, "
            "or a FLEET_ setting changes the crawl."
        ]
    return causes


def _shown(record: Record) -> str:
    return _cut(", ".join(f"{name}={value}" for name, value in record.items()))


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}..."
