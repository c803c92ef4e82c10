"""The plan of a chaos run's faults, and the judgement of what it leaves."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple


class Answer(NamedTuple):
    """One response of the site. Two fetches of a page differ in their time, which the site also sends."""

    path: str
    at: float


def plan(rng: Random, shares: Mapping[str, int], count: int) -> list[str]:
    """`count` faults in their shares. Each kind comes early, so that a short run has them all."""
    deck = list(Counter(shares).elements())
    rest = list((Counter(deck) - Counter(list(shares))).elements())
    faults = rng.sample(list(shares), len(shares)) + rng.sample(rest, len(rest))
    while len(faults) < count:
        faults += rng.sample(deck, len(deck))
    return faults[:count]


@dataclass
class Outcome:
    pages: set[str]  # The paths that every output must have.
    ledger: list[Answer]
    outputs: dict[str, list[Answer]]  # Such as "dataset", with the answer that each of its rows came from.
    figures: Counter[str]  # What has struck, and where.
    findings: list[str] = field(default_factory=list)  # Whatever else went wrong.

    def problems(self) -> list[str]:
        problems, first = list(self.findings), set(next(iter(self.outputs.values()), ()))
        for name, rows in self.outputs.items():
            paths = Counter(row.path for row in rows)
            found = {
                "missing pages": self.pages - set(paths),
                "repeated pages": {path for path, count in paths.items() if count > 1},
                "rows of no page": set(paths) - self.pages,
                "answers that the site never gave": {row.path for row in set(rows) - set(self.ledger)},
                "answers that the first output lacks": {row.path for row in set(rows) - first},
            }
            problems += [
                f"the {name} has {len(some):,} {what}, such as {min(some)}"
                for what, some in found.items()
                if some
            ]
        return problems

    def counts(self) -> Counter[str]:
        fetches = Counter(answer.path for answer in self.ledger)
        rows = {f"Rows in the {name}": len(rows) for name, rows in self.outputs.items()}
        twice = sum(count > 1 for count in fetches.values())
        return Counter({**self.figures, "Pages": len(self.pages), **rows, "Pages fetched twice": twice})
