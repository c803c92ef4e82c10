"""Whether the spec has been edited since the latest run took it. An edit starts no run by itself."""

from zlib import crc32

import msgspec
from msgspec.structs import replace

from ..crawl import Spec
from ..observed import Observed
from ..status import Status, Trouble


def checked(spec: Spec, status: Status, observed: Observed) -> tuple[Status, Trouble | None]:
    """The status with what its run has taken of the spec, and the edit that the run lacks."""
    if not status.run:
        return status, None
    wanted = _digests(spec, observed.code)
    taken = _taken(spec, status, observed, wanted)
    edited = [name for name, new in wanted.items() if taken.get(name, new) != new]
    return replace(status, spec_digests=taken), _notice(spec, status.run, edited) if edited else None


def _taken(spec: Spec, status: Status, observed: Observed, wanted: dict[str, str]) -> dict[str, str]:
    """A run takes new settings until it ends, and start URLs until it has read them. Its code is pinned."""
    held = wanted | status.spec_digests  # What is not on record, as after an upgrade, counts as taken.
    if status.has_ended:
        return held
    has_begun = (
        status.pages or status.queued or status.in_flight or (observed.state and observed.state.seeded)
    )
    if not (has_begun and (pinned := status.pinned)):
        return wanted
    as_pinned = _digests(replace(spec, rules=pinned.rules, spider=pinned.spider), pinned.code)
    return as_pinned | {"startUrls": held["startUrls"]}


def _notice(spec: Spec, run: int, edited: list[str]) -> Trouble:
    when = "at the schedule's next time, or " if spec.schedule else ""
    return Trouble(
        "SpecNotRun",
        f"Run {run} does not have the edit to {' and '.join(edited)}. "
        f"A run that has it starts {when}when you raise spec.run or use `crawlfleet rerun`.",
    )


def _digests(spec: Spec, code: str | None) -> dict[str, str]:
    """Fields are named one by one, so that a release that adds one does not make every run look outdated."""
    spider = spec.spider
    parts = {
        "startUrls": spec.start_urls,
        "rules": spec.rules,
        "spider": spider and (spider.name, spider.image, spider.config_map, spider.args),
        "settings": spec.settings,
    }
    found = {name: f"{crc32(msgspec.json.encode(part, order='sorted')):08x}" for name, part in parts.items()}
    return found | {"code": code} if code else found  # A dormant Crawl's ConfigMap is not read.
