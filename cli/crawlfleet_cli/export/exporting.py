"""`crawlfleet items`."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

from crawlfleet._errors import Unavailable
from crawlfleet._faults import translated
from crawlfleet._runs.reader import Reader
from crawlfleet._targets.base import Target
from crawlfleet_frontier.state import State

from .. import interrupts
from ..errors import CommandError
from ..terminal import note
from .output import Output, opened

_MAX_OUTAGE_SECONDS = 60


def export(target: Target, number: int | None, path: Path | None, *, follow: bool) -> int:
    """The items that are stored now or, with `follow`, all until the run ends. Returns the exit code."""
    run = target.source(number)
    with ExitStack() as stack:
        interrupted = stack.enter_context(interrupts.collected()) if follow else []
        output, answered_at = stack.enter_context(opened(path)), time.monotonic()
        reader = Reader(run, target.source, output, note, follow=follow)
        while not interrupted:
            try:
                with translated():
                    reader.refresh()
                    output.expect(reader.total)
                    for _ in reader.steps():
                        answered_at = time.monotonic()
                        if interrupted:
                            break
                if reader.items.has_ended or not follow:
                    break
                answered_at = time.monotonic()
            except Unavailable:
                if time.monotonic() - answered_at > _MAX_OUTAGE_SECONDS:
                    raise
            time.sleep(0.3)
        shortfall = finish(reader, output)
    with suppress(Unavailable), translated():  # The output is whole by now.
        if remark := run.remark_on_drops():
            note(remark)
    if not shortfall:
        return 0
    message = f"The items of run {run.number} are incomplete: {shortfall}."
    if reader.items.expects_more and not follow:
        message += " --follow waits for the rest."
    if not (path or reader.loss):  # Printing what there is so far is a whole job.
        note(message)
        return 0
    if interrupted:
        note(message)
        return 128 + interrupted[0]
    raise CommandError(message)


def finish(reader: Reader, output: Output) -> str | None:
    """Saves the file. Returns why the output may lack items, if it may."""
    if shortfall := reader.shortfall:
        output.finish_partial(State(started_at=reader.items.started_at))
    else:
        output.finish()
    return shortfall
