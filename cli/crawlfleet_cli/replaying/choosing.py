"""Chooses among the captures of a request that the run sent more than once."""

from collections.abc import Sequence

from crawlfleet_store.archive.exchange import Capture


def answers_for(captures: Sequence[Capture], variant: str) -> list[Capture]:
    """What the request gets the first time that it is sent, the second time, and so on."""
    alike = [one for one in captures if one.variant == variant] or list(captures)
    # `crawlfleet retry` starts a failed request afresh, so its earlier tries gave the run nothing.
    kept: list[Capture] = []
    for capture in alike:
        if not capture.tries and kept and _has_failed(kept[-1]):
            tries = kept.pop().tries
            while tries and kept and kept[-1].tries == (tries := tries - 1) and _has_failed(kept[-1]):
                kept.pop()
        kept.append(capture)
    return kept


def differ(answers: Sequence[Capture]) -> bool:
    """Whether the order of separate requests decides what each gets. A retry always follows its request."""
    firsts = [one for one in answers if not one.tries and not _has_failed(one)]
    return len({one.digest for one in firsts}) > 1


def _has_failed(capture: Capture) -> bool:
    return capture.status is None or capture.status in (408, 429) or capture.status >= 500
