"""The figures that the project holds itself to, against those of a run."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from .crawls import Reading
from .workloads import CONTENDERS, WORKLOADS

Readings = Mapping[str, Mapping[str, Sequence[Reading]]]  # By workload, then by contender.

# A workload, our contender, the other, and how many times as much CPU a page the other must take.
_HEADLINE = [
    ("shop", "crawlfleet", "scrapy-redis", 10),
    ("shop", "crawlfleet", "scrapy", 6),
    ("shop", "fast", "scrapy-redis", 14),
    ("shop", "fast", "scrapy", 9),
    ("reconnect", "fast", "scrapy", 5),
    ("project", "crawlfleet", "scrapy", 3),
    ("links", "crawlfleet", "tuned-scrapy", 1.5),
    ("links", "crawlfleet", "crawlee", 2),
]
_OTHERS = [
    ("links", "crawlfleet", "scrapy-redis", 4),
    ("links", "crawlfleet", "scrapy", 2.5),
    *(
        (workload, "crawlfleet", other, times)
        for workload in ("crawlspider", "unique", "hosts", "large")
        for other, times in (("scrapy-redis", 2), ("scrapy", 1.5))
    ),
    ("documentation", "crawlfleet", "scrapy", 3),
]


class Target(NamedTuple):
    measure: str
    measured: str
    wanted: str = ""  # Empty for a figure that is there only to compare with.
    is_met: bool = True


def middle(readings: Sequence[Reading], measure: str) -> float:
    return float(median(getattr(reading, measure) for reading in readings))


def headline(readings: Readings) -> Iterator[Target]:
    for target in _HEADLINE:
        yield _less_cpu(readings, *target)
    times = _ratio(readings["built-in"], "fast", "bare", "cpu")  # The bare loop has that client too.
    yield _at_most(f"{_title('built-in', 'fast')}: CPU, as a multiple of a bare loop's", times, 1.5)


def memory(readings: Readings) -> Iterator[Target]:
    for workload, contenders in readings.items():
        for ours in ("crawlfleet", "fast"):
            if {ours, "scrapy"} <= contenders.keys():
                own, plain = (middle(contenders[name], "megabytes") for name in (ours, "scrapy"))
                yield Target(
                    _title(workload, ours), f"{own:.0f} MB", f"Scrapy's {plain:.0f} MB", own <= plain
                )


def others(readings: Readings, redis: Mapping[str, Any]) -> Iterator[Target]:
    for target in _OTHERS:
        yield _less_cpu(readings, *target)
    for what, workload, measure, wanted in (
        ("more pages/s than scrapy-redis", "far", "wall", 12),
        ("less CPU in Redis than scrapy-redis", "links", "redis_cpu", 8),
    ):
        times = _ratio(readings[workload], "scrapy-redis", "crawlfleet", measure)
        yield _at_least(f"{WORKLOADS[workload].title}: {what}", times, wanted)
    sizes = {workload: readings[workload]["crawlfleet"] for workload in ("links", "tenfold")}
    yield _at_most("Redis round trips a page", middle(sizes["links"], "round_trips"), 0.25)
    for what, measure in (("Memory", "megabytes"), ("CPU a page", "cpu")):
        times = _ratio(sizes, "tenfold", "links", measure)
        yield _at_most(f"{what} at ten times the pages, as a multiple", times, 1.2)
    for kind, unit, wanted in (("queued_bytes", "a queued request", 180), ("seen_bytes", "a seen URL", 14)):
        for name, size in redis[kind].items():
            what = f"Redis bytes {unit}: {name}"
            yield (
                _at_most(what, size, wanted) if name.startswith("crawlfleet") else Target(what, f"{size:.3g}")
            )
    what = "Milliseconds for a snapshot: 1,000,000 requests, 10,000 hosts"
    yield _at_most(what, redis["snapshot_milliseconds"], 50)


def _less_cpu(readings: Readings, workload: str, ours: str, other: str, wanted: float) -> Target:
    times = _ratio(readings[workload], other, ours, "cpu")
    return _at_least(f"{_title(workload, ours)}: less CPU than {CONTENDERS[other].title}", times, wanted)


def _title(workload: str, ours: str) -> str:
    return WORKLOADS[workload].title + (", `FLEET_HTTP=fast`" if ours == "fast" else "")


def _ratio(readings: Mapping[str, Sequence[Reading]], one: str, other: str, measure: str) -> float:
    return middle(readings[one], measure) / middle(readings[other], measure)


def _at_least(measure: str, times: float, wanted: float) -> Target:
    return Target(measure, f"{times:.2f}x", f"{wanted:g}x", times >= wanted)


def _at_most(measure: str, value: float, wanted: float) -> Target:
    return Target(measure, f"{value:.3g}", f"at most {wanted:g}", value <= wanted)
