"""The tables of docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from . import chart, targets
from .crawls import CRAWLEE_VERSION, Reading
from .targets import Readings, Target, middle
from .workloads import CONTENDERS, Contender, Workload


def sections(
    workloads: Mapping[str, Workload], readings: Readings, redis: Mapping[str, Any]
) -> dict[str, str]:
    """By the name of the comment that marks each one's place in the page."""
    return {
        "headline": _targets_table(targets.headline(readings)),
        "memory": _targets_table(targets.memory(readings)),
        "targets": _targets_table(targets.others(readings, redis)),
        "readings": readings_table(
            (workloads[workload], CONTENDERS[name], own)
            for workload, contenders in readings.items()
            for name, own in contenders.items()
        ),
        "fleet": _fleet_table(readings, redis),
    }


def provenance(command: str, minutes: float, sittings: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    run = (
        "one unbroken run"
        if sittings == 1
        else f"a run that was **not unbroken**, but made in {sittings} parts,"
    )
    return (
        f"These figures come from {run} of `{command}`, which took {minutes:.0f} minutes.\n"
        f"It had {os.cpu_count()} cores of {model[1] if model else 'an unnamed processor'}, "
        f"Python {platform.python_version()}, "
        f"Scrapy {version('scrapy')}, scrapy-redis {version('scrapy-redis')} and Crawlee {CRAWLEE_VERSION}."
    )


def write(page: Path, sections: Mapping[str, str], readings: Readings) -> None:
    """Replaces the marked parts of the page, and the chart beside it."""
    text = page.read_text()
    for name, section in sections.items():
        before, _, rest = text.partition(f"<!-- {name} -->")
        text = f"{before}<!-- {name} -->\n{section}\n{rest[rest.index('<!-- end -->') :]}"
    page.write_text(text)
    page.with_suffix(".svg").write_text(chart.svg(readings))


def readings_table(readings: Iterable[tuple[Workload, Contender, Sequence[Reading]]]) -> str:
    rows, last = [], None
    for workload, contender, own in readings:
        cpus, uses_redis = (
            [reading.cpu for reading in own],
            contender.program in ("crawlfleet", "scrapy-redis"),
        )
        redis = [f"{middle(own, 'round_trips'):.2f}", f"{1000 * middle(own, 'redis_cpu'):.0f}"]
        rows.append(
            [
                "" if workload is last else f"{workload.title} ({len(own)} of {own[0].pages:,} pages)",
                contender.title,
                f"{median(cpus):.2f}" + (f" ({min(cpus):.2f} to {max(cpus):.2f})" if len(own) > 1 else ""),
                f"{1000 / middle(own, 'wall'):.0f}",
                *(redis if uses_redis else ["", ""]),
                f"{middle(own, 'megabytes'):.0f}",
            ]
        )
        last = workload
    head = (
        "Workload (crawls), Contender, CPU ms a page, Pages/s, Round trips a page, Redis µs a page, Peak MB"
    )
    return _table(head.split(", "), rows)


def _targets_table(found: Iterable[Target]) -> str:
    rows = ([*one[:3], one.wanted and ("met" if one.is_met else "**missed**")] for one in found)
    return _table(["Measure", "Measured", "Target", "Result"], rows)


def _fleet_table(readings: Readings, redis: Mapping[str, Any]) -> str:
    worker_rate = 1000 / middle(readings["links"]["crawlfleet"], "cpu")
    rows = (
        [links, f"{rate:,.0f}", f"{rate / worker_rate:.0f}"]
        for links, rate in redis["pages_per_redis_second"].items()
    )
    return _table(["Links a page that reach Redis", "Pages/s of one Redis core", "Workers at full CPU"], rows)


def _table(head: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
