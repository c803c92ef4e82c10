"""Searches a run's failure list, its log and its archive. Case does not matter."""

import logging
from collections.abc import Iterator
from urllib.parse import unquote

from crawlfleet_store.archive.exchange import Capture
from crawlfleet_store.archive.reader import Archive
from crawlfleet_store.logs import LogRecord

from .._errors import Error
from .._faults import translated
from .._records import Failure
from .._runs.source import Source
from .searching import Found, first_matches, last_matches

_SHORT_LOG = (
    "No log of this run could be found in a store, so these are only its last warnings and errors. "
    "`crawlfleet logs` prints the logs of worker pods that still exist."
)


def search_failures(run: Source, text: str, after: int, size: int) -> Iterator[Found[Failure]]:
    def is_match(one: Failure) -> bool:
        return _holds(f"{one.url}\n{one.reason}\n{one.referrer or ''}", text)

    start = Found[Failure](after=after, reached=after, total=run.info().failures)
    return first_matches(enumerate(run.failures(), 1), start, is_match, size)


def search_log(
    run: Source, text: str, least_level: int, after: int, before: int, size: int
) -> Iterator[Found[LogRecord]]:
    """A record of a level that `logging` does not name always passes `least_level`."""
    log, levels = run.log(), logging.getLevelNamesMapping()

    def is_match(one: LogRecord) -> bool:
        is_grave = levels.get(one.level, least_level) >= least_level
        return is_grave and text.lower() in f"{one.worker}\n{one.logger}\n{one.message}".lower()

    remark = None if log.is_stored else _SHORT_LOG
    if log.fault:
        remark = f"These are only the run's last warnings and errors, because {log.fault.rstrip('.')}."
    start = Found[LogRecord](after=after, reached=after, remark=remark, is_substitute=bool(log.fault))
    if before:
        return last_matches(log.records, start, is_match, size, before)
    return first_matches(enumerate(log.records, 1), start, is_match, size)


def search_archive(archive: Archive, text: str, after: int, size: int) -> Iterator[Found[Capture]]:
    remark = archive.shortfall and f"The archive is incomplete: {archive.shortfall}."
    start = Found[Capture](after=after, reached=after, total=archive.count, remark=remark)
    captures = enumerate(archive.captures(after), after + 1)
    return first_matches(captures, start, lambda one: _holds(one.url, text), size)


def has_archive(run: Source) -> bool:
    """One that can be read now."""
    try:
        with translated():
            run.archive()
    except Error:
        return False
    return True


def _holds(urls: str, text: str) -> bool:
    """As Scrapy has encoded them, or as a browser shows them."""
    return text.lower() in urls.lower() or text.lower() in unquote(urls).lower()
