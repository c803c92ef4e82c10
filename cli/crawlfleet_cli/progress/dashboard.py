"""The picture of a run. Others' text goes in as `Text`, which Rich never reads as markup."""

import time
from itertools import islice

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from crawlfleet._progress.probe import Progress
from crawlfleet._records import ENDED

from ..terminal import escaped
from .trend import Trend

_COLOURS = {"Succeeded": "green", "Failed": "red", "Running": "cyan"}
_BLOCKS = " ▁▂▃▄▅▆▇█"
_GRAPH_ROWS = 4
_SUMMARY_ROWS = 8
_FRAME = 4  # The columns that the panel's border and padding take.


def dashboard(name: str, progress: Progress, trend: Trend, width: int) -> RenderableType:
    colour = _COLOURS.get(progress.phase, "yellow")
    parts: list[RenderableType] = [_counts(progress), "", _bar(progress, trend, colour)]
    if cause := ": ".join(filter(None, (progress.reason, progress.message))):
        parts.append(Text(escaped(cause), colour))
    parts += ["", _graph(trend, width - _FRAME)]
    if (use := progress.memory) and progress.phase not in ENDED:
        parts += ["", Text.assemble(("Redis ", "dim"), f"{use.total_in_words()}: {use.parts_in_words()}")]
    if progress.hosts:
        parts += ["", _hosts(progress)]
    if progress.phase not in ENDED and (summary := _summary(progress)):  # Then it is printed whole.
        parts += ["", *summary]
    if progress.errors:
        parts += ["", _errors(progress)]
    title = Text.assemble(
        (escaped(name), "bold"), f"  run {progress.run}  ", (escaped(progress.phase), colour)
    )
    return Panel(Group(*parts), title=title, title_align="left", border_style="dim")


def _counts(progress: Progress) -> Table:
    counts = {
        "Pages": progress.pages,
        "Items": progress.items,
        "Failures": progress.failures,
        "Queued": progress.queued,
        "In flight": progress.in_flight,
        "Workers": progress.workers,
    }
    table = Table(*counts, box=None, expand=True, padding=0, header_style="dim")
    table.add_row(*(f"{count:,}" for count in counts.values()), style="bold")
    return table


def _bar(progress: Progress, trend: Trend, colour: str) -> Table:
    known = progress.pages + progress.backlog
    bar = ProgressBar(max(1, known), progress.pages, complete_style=colour, finished_style=colour)
    left = f", {trend.time_left} left" if trend.time_left else ""
    row = Table.grid(Column(ratio=1), Column(), padding=(0, 2), expand=True)
    row.add_row(bar, f"{100 * progress.pages // max(1, known)}% of {known:,} known{left}")
    return row


def _graph(trend: Trend, width: int) -> Group:
    rates, steps = trend.rates[-max(1, width) :], len(_BLOCKS) - 1
    peak = max(rates, default=0)
    heights = [round(rate / (peak or 1) * steps * _GRAPH_ROWS) for rate in rates]
    rows = [
        "".join(_BLOCKS[min(steps, max(0, height - row * steps))] for height in heights)
        for row in reversed(range(_GRAPH_ROWS))
    ]
    heading = Text.assemble((f"{trend.rate:,.1f} pages/s", "bold"), (f"  peak {peak:,.0f}", "dim"))
    return Group(heading, Text("\n".join(rows), "cyan", no_wrap=True))


def _hosts(progress: Progress) -> Table:
    columns = (
        Column("Busiest hosts", ratio=1, no_wrap=True),
        *(Column(title, justify="right") for title in ("Queued", "Downloads")),
    )
    table = Table(*columns, box=None, expand=True, pad_edge=False, header_style="dim")
    for host in progress.hosts:
        table.add_row(Text(escaped(host.name)), f"{host.queued:,}", f"{host.busy:,}")
    return table


def _summary(progress: Progress) -> list[Text]:
    lines = islice(progress.summary.lines(with_tracebacks=False), _SUMMARY_ROWS)
    return [Text(escaped(line), no_wrap=True, overflow="ellipsis") for line in lines]


def _errors(progress: Progress) -> Group:
    lines = [
        Text.assemble(
            (time.strftime("%H:%M:%S ", time.localtime(error.at / 1000)), "dim"),
            (escaped(error.message), "yellow" if error.level == "WARNING" else "red"),
            no_wrap=True,
            overflow="ellipsis",
        )
        for error in progress.errors
    ]
    return Group(Text("Latest errors", "dim"), *lines)
