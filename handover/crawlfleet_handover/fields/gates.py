"""The gates: `FLEET_REQUIRED_FIELDS` and `FLEET_MAX_DROP`. Nothing here reads Redis or a store."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from statistics import median_high
from typing import NamedTuple, Self

from crawlfleet_store.fields import Field, FieldSummary, ItemClass, Violation

from .gate_settings import MAX_DROP, REQUIRED_FIELDS, required_shares, share_in
from .shapes import TOP
from .tally import UNKNOWN_CLASS

_CHANCE = 3  # Standard deviations. A rare field comes and goes by this much with no change of the site.
_MOST_TOLD = 3
_ROUNDING = 1e-9


class GoodRun(NamedTuple):
    """One run of a baseline."""

    number: int
    summary: FieldSummary
    incremental: bool = False


@dataclass(frozen=True)
class Gates:
    required: Mapping[str, float] = field(default_factory=dict)
    max_drop: float | None = None

    @classmethod
    def parse(cls, required: object, max_drop: object) -> Self:
        """From the two settings, each as Scrapy has it. Raises a `ValueError` that names the setting."""
        drop = None if max_drop in (None, "") else share_in(MAX_DROP, max_drop)
        if drop == 1:
            raise ValueError(f"{MAX_DROP} is 1, which allows any drop. For 1%, write 0.01")
        return cls(required_shares(required), drop)

    @property
    def paths(self) -> frozenset[str]:
        """The fields to count however many there are. A name's first part may be a class."""
        return frozenset(
            filter(None, (one for name in self.required for one in (name, name.partition(".")[2])))
        )

    def judge(
        self, summary: FieldSummary, baseline: Sequence[GoodRun] = (), *, is_whole: bool = True
    ) -> list[Violation]:
        """`baseline` is newest first. A run that is not whole, as an incremental one, may have few items."""
        found = list(self._unfilled(summary, is_whole))
        if self.max_drop is not None:
            told = {(one.item_class, one.field) for one in found}
            if is_whole:
                found += _fewer_items(
                    summary, [one for one in baseline if not one.incremental], self.max_drop
                )
            falls = self._fallen_fields(summary, baseline, self.max_drop)
            found += (one for one in falls if (one.item_class, one.field) not in told)
        return found

    def _unfilled(self, summary: FieldSummary, is_whole: bool) -> Iterator[Violation]:
        for name, least in self.required.items():
            first, _, rest = name.partition(".")
            if rest and first in summary.classes:
                holders, path = [first], rest
            else:
                holders, path = [key for key, one in summary.classes.items() if name in one.fields], name
            if not holders and least and (summary.classes or (is_whole and not summary.items)):
                yield _absent(summary, name, least)
            for holder in holders:
                items = summary.classes[holder]
                if _share_of(items, path) < least:
                    demand = f"{REQUIRED_FIELDS} asks for {percent(least)}"
                    yield _violation(REQUIRED_FIELDS, summary, holder, path, least, demand)

    def _fallen_fields(
        self, summary: FieldSummary, baseline: Sequence[GoodRun], max_drop: float
    ) -> Iterator[Violation]:
        for name, items in summary.classes.items():
            earlier = [
                (run.number, one) for run in baseline if (one := counterpart(name, summary, run.summary))
            ]
            fallen: list[str] = []
            for path in sorted({path for _, one in earlier for path in one.fields}):
                is_told = any(path.startswith(f"{outer}.") for outer in fallen)
                if is_told or self._is_exempt(name, path) or is_unknown(items, path):
                    continue
                shares = _shares_since_first(earlier, path)
                if shares and _has_fallen(items, path, usual := median_high(shares.values()), max_drop):
                    fallen.append(path)
                    demand = f"it was {percent(usual)} in {_runs(list(shares))}, and {_allows(max_drop)}"
                    yield _violation(MAX_DROP, summary, name, path, usual * (1 - max_drop), demand)

    def _is_exempt(self, item_class: str, path: str) -> bool:
        exempt = (f"{name}." for name, least in self.required.items() if not least)
        return any(one.startswith(start) for start in exempt for one in (f"{path}.", f"{item_class}.{path}."))


def verdict(violations: Sequence[Violation]) -> tuple[str, str]:
    """The reason and the message of a run that fails for these."""
    reason = "RequiredFieldsMissing" if violations[0].setting == REQUIRED_FIELDS else "BelowBaseline"
    rest = len(violations) - _MOST_TOLD
    more = [f"`crawlfleet fields` lists {rest:,} more."] if rest > 0 else []
    return reason, " ".join([*(one.message for one in violations[:_MOST_TOLD]), *more])


def counterpart(name: str, summary: FieldSummary, earlier: FieldSummary) -> ItemClass | None:
    """The class of an earlier run that one of this run compares with.

    A crawl's only class may have been renamed, which shows in its having most of the same fields.
    """
    if name in summary.classes and len(summary.classes) == len(earlier.classes) == 1:
        (only,) = earlier.classes.values()
        if 2 * len(only.fields.keys() & summary.classes[name].fields.keys()) > len(only.fields):
            return only
    return earlier.classes.get(name)


def is_unknown(items: ItemClass, path: str) -> bool:
    """Whether the field may be among those that there was no room to count."""
    if path in items.fields:
        return False
    has_unknown_top = TOP in items.crowded and path.partition(".")[0] not in items.fields
    return has_unknown_top or any(path.startswith(group[:-1]) for group in items.crowded if group != TOP)


def percent(share: float) -> str:
    """Rounded down, so that only all is 100%."""
    return "<0.1%" if 0 < share < 0.001 else f"{math.floor(share * 1000 + _ROUNDING) / 10:g}%"


# Judging


def _fewer_items(summary: FieldSummary, baseline: list[GoodRun], max_drop: float) -> Iterator[Violation]:
    def fall(name: str | None, items: int, counts: dict[int, int]) -> Violation | None:
        if (
            not counts
            or items >= (least := (usual := median_high(counts.values())) * (1 - max_drop)) - _ROUNDING
        ):
            return None
        if name and usual - items <= _CHANCE * math.sqrt(usual):
            return None
        message = (
            f"The run has {_items(items, name)}, against {usual:,} in {_runs(list(counts))}, "
            f"and {_allows(max_drop)}."
        )
        return Violation(MAX_DROP, name, None, items, least, message)

    if of_all := fall(None, summary.items, {run.number: run.summary.items for run in baseline}):
        yield of_all
    elif not summary.uncounted:
        counted = [run for run in baseline if not run.summary.uncounted and len(run.summary.classes) > 1]
        for name in counted[0].summary.classes if counted else ():
            counts = {run.number: one.items for run in counted if (one := run.summary.classes.get(name))}
            if UNKNOWN_CLASS not in summary.classes and (
                of_class := fall(name, summary.classes.get(name, ItemClass(0)).items, counts)
            ):
                yield of_class


def _shares_since_first(earlier: list[tuple[int, ItemClass]], path: str) -> dict[int, float]:
    """By run. Those from before the spider filled the field say nothing of it."""
    shares = {number: _share_of(items, path) for number, items in earlier if not is_unknown(items, path)}
    first = min((number for number, share in shares.items() if share), default=math.inf)
    return {number: share for number, share in shares.items() if number >= first}


def _has_fallen(items: ItemClass, path: str, usual: float, max_drop: float) -> bool:
    share, chance = _share_of(items, path), _CHANCE * math.sqrt(usual * (1 - usual) / items.items)
    return share < usual * (1 - max_drop) - _ROUNDING and usual - share > chance


def _share_of(items: ItemClass, path: str) -> float:
    return items.fields.get(path, Field()).filled / items.items


# Wording


def _violation(
    setting: str, summary: FieldSummary, name: str, path: str, least: float, demand: str
) -> Violation:
    items = summary.classes[name]
    found = items.fields.get(path, Field(empty_at=items.first_at))
    share, of_items = (
        found.filled / items.items,
        _items(items.items, name if len(summary.classes) > 1 else None),
    )
    figures = f'The field "{path}" is filled in {found.filled:,} of {of_items} ({percent(share)}); {demand}.'
    hint = _spelling(path, list(items.fields)) if setting == REQUIRED_FIELDS and not found.types else ""
    return Violation(setting, name, path, share, least, figures + hint + _at(found.empty_at), found.empty_at)


def _absent(summary: FieldSummary, name: str, least: float) -> Violation:
    largest = max(summary.classes.values(), key=lambda one: one.items, default=ItemClass(0))
    known = [
        f"{prefix}{path}"
        for key, one in summary.classes.items()
        for path in one.fields
        for prefix in ("", f"{key}.")
    ]
    message = (
        f'The field "{name}" is in none of the run\'s {_items(summary.items - summary.uncounted)} (0%); '
        f"{REQUIRED_FIELDS} asks for {percent(least)}.{_spelling(name, known)}{_at(largest.first_at)}"
    )
    return Violation(REQUIRED_FIELDS, None, name, 0, least, message, largest.first_at)


def _spelling(name: str, known: list[str]) -> str:
    by_lower = {one.lower(): one for one in known if one != name}
    close = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.75)
    return f' Did you mean "{by_lower[close[0]]}"?' if close else ""


def _at(urls: Sequence[str]) -> str:
    return f" Examples: {', '.join(f'<{url}>' for url in urls)}." if urls else ""


def _items(count: int, item_class: str | None = None) -> str:
    return f"{count:,} {f'{item_class} ' if item_class else ''}item{'' if count == 1 else 's'}"


def _runs(numbers: list[int]) -> str:
    return f"run {numbers[0]}" if len(numbers) == 1 else f"runs {', '.join(map(str, sorted(numbers)))}"


def _allows(max_drop: float) -> str:
    return f"{MAX_DROP} allows {percent(max_drop)} less"
