"""Why an item that a run lacks may still be on the site."""

from crawlfleet_store.fields import Checks

from .._runs.source import Source
from .._wording import counted


def doubt_of(run: Source, checks: Checks, *, with_gates: bool = False) -> str | None:
    """The rest of a sentence that starts with the run."""
    (items := run.items()).refresh()
    info, doubts = run.info(), []
    if items.shortfall and not checks.acceptable:
        doubts.append(f"is partial ({items.shortfall})")
    elif checks.unfinished:
        doubts.append("is partial (it closed before it had fetched every page)")
    if with_gates and items.shortfall and checks.acceptable:
        doubts.append("has failed a gate")
    if run.remark_on_drops():
        doubts.append("lacks the pages that `crawlfleet drop` removed")
    if checks.incremental:
        doubts.append("is incremental (it leaves out what earlier runs have stored)")
    if info.failures:
        doubts.append(f"has {counted(info.failures, 'failed request')}")
    return " and ".join(doubts) or None
