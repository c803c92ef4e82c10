"""Tells how a replay's items differ from the recorded run's, what the archive lacked, and the verdict."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from crawlfleet._changes.comparing import Comparison
from crawlfleet._changes.diffing import texts
from crawlfleet._runs.stored import StoredRun
from crawlfleet._targets.base import Target
from crawlfleet_handover.fields.gates import counterpart, is_unknown, percent
from crawlfleet_store.fields import Field, FieldSummary, ItemClass

from ..changes import change_line, count_lines
from ..sandbox.plan import Sandbox
from ..terminal import counted
from . import plan
from .recorded import Recorded

_MOST_CHANGES, _MOST_FIELDS, _MOST_LACKING, _MOST_FAILURES, _LONGEST_LINE = 5, 20, 100, 10, 500


@dataclass
class Report:
    say: Callable[[str], None]
    key: list[str]
    ignore: list[str]
    wants_same: bool

    def show(self, target: Target, recorded: Recorded, replayed: StoredRun, sandbox: Sandbox) -> int:
        """Returns the exit code."""
        is_same, info = self._show_changes(target, recorded.run, replayed), replayed.info()
        excuse = ""
        if recorded.gaps and info.reason != plan.NOT_IN_ARCHIVE:
            excuse = f", as is to be expected, because run {recorded.run.number} {recorded.gaps}"
        for line in (
            *islice(_changed_shares(recorded.run.field_summary(), replayed.field_summary()), _MOST_FIELDS),
            *_masked(recorded.run),
            *_varying(sandbox.file(plan.VARYING)),
            *_failures(replayed),
            *_lacking(sandbox.file(plan.LACKING), excuse),
        ):
            self.say(line)
        gave = f"{counted(info.items, 'item')} from {counted(info.pages, 'page')}"
        if info.outcome != "Succeeded":
            self.say(f"Failed ({info.reason}): {gave}. {info.message}".strip())
        elif self.wants_same and not is_same:
            self.say(f"Failed (ItemsDiffer): {gave}, which differ from those of run {recorded.run.number}.")
        else:
            self.say(f"Succeeded: {gave}. {info.message}".strip())
            return 0
        return 1

    def _show_changes(self, target: Target, old: StoredRun, new: StoredRun) -> bool:
        """Returns whether there are none."""
        key = self.key or new.checks().item_key or old.checks().item_key
        comparison, shown = (
            Comparison(texts(target, old), texts(target, new), key, self.ignore),
            Counter[str](),
        )
        for change in comparison:
            shown[change.change] += 1
            if shown[change.change] <= _MOST_CHANGES:
                line = change_line(change)
                self.say(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}...")
        start = f"From run {old.number} to the replay"
        for line in count_lines(start, comparison.counts, comparison.changed_fields):
            self.say(line)
        for line in comparison.notes if shown else ():
            self.say(line)
        return not shown


def _changed_shares(old: FieldSummary | None, new: FieldSummary | None) -> Iterator[str]:
    """These need no key."""
    for name, after in new.classes.items() if old and new else ():
        assert old and new
        if before := counterpart(name, new, old):
            for path in sorted(before.fields.keys() | after.fields.keys()):
                was, now = _share(before, path), _share(after, path)
                if was != now and not (is_unknown(before, path) or is_unknown(after, path)):
                    of_class = f" of {name}" if len(new.classes) > 1 else ""
                    yield f'The field "{path}"{of_class} is filled in {now} of the items, and was in {was}'


def _share(items: ItemClass, path: str) -> str:
    return percent(items.fields.get(path, Field()).filled / items.items)


def _masked(run: StoredRun) -> Iterator[str]:
    if count := run.stats().get("archive/redacted_bodies"):
        yield f"A secret was masked in {counted(count, 'archived page')}, so an item may hold REDACTED."


def _varying(file: Path) -> Iterator[str]:
    count, examples = _requests_in(file, 1)
    if count:
        yield (
            f"The site gave different answers to {counted(count, 'repeated request')}, such as "
            f"{examples[0]}. They were given in the recorded order."
        )


def _failures(run: StoredRun) -> Iterator[str]:
    for failure in islice(run.failures(), _MOST_FAILURES):
        yield f"Failed: {failure.url} ({failure.reason})"
    if (more := run.info().failures - _MOST_FAILURES) > 0:
        yield f"And {counted(more, 'more failure')}"


def _lacking(file: Path, excuse: str) -> Iterator[str]:
    count, listed = _requests_in(file, _MOST_LACKING)
    if count:
        yield f"The archive lacks {counted(count, 'request')}{excuse}:"
        yield from (f"  {request}" for request in sorted(listed))
    if count > len(listed):
        yield f"  and {count - len(listed):,} more"


def _requests_in(file: Path, most: int) -> tuple[int, list[str]]:
    """How many different ones the list has, and the first of them."""
    seen, first = set[int](), list[str]()
    with file.open(encoding="utf-8") as lines:
        for fingerprint, _, request in (line.rstrip().partition(" ") for line in lines):
            if (number := int(fingerprint[:15], 16)) not in seen and len(first) < most:
                first.append(request)
            seen.add(number)
    return len(seen), first
