"""Puts the features in their declared order, and lists the hooks that they define."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from graphlib import CycleError, TopologicalSorter
from typing import Any

from scrapy import Request

from crawlfleet_frontier.messages import Child, Item, Reply, Sync

from ..interface import EVERY_OTHER, Feature, InFlight


def in_order(features: Iterable[type[Feature]]) -> list[type[Feature]]:
    """The order follows from `runs_after` and `runs_before` alone, and not from the order given."""
    by_name = {feature.__name__: feature for feature in sorted(features, key=lambda one: one.__name__)}

    def others(name: str, relation: str) -> list[str]:
        if (declared := getattr(by_name[name], relation)) == EVERY_OTHER:  # But for those that say the same.
            return [other for other, one in by_name.items() if getattr(one, relation) != EVERY_OTHER]
        if unknown := set(declared) - by_name.keys():
            raise TypeError(f"the feature {name} is ordered against {min(unknown)}, which is no feature")
        return list(declared)

    sorter = TopologicalSorter({name: others(name, "runs_after") for name in by_name})
    for name in by_name:
        for later in others(name, "runs_before"):
            sorter.add(later, name)
    try:
        return [by_name[name] for name in sorter.static_order()]
    except CycleError as error:
        raise TypeError(f"these features wait for each other: {', '.join(error.args[1])}") from None


@dataclass(slots=True)
class Hooks:
    """The methods that run for each page or sync, of just the features that define them."""

    before_sync: list[Callable[[Sync], None]] = field(default_factory=list)
    after_sync: list[Callable[[Sync, Reply], None]] = field(default_factory=list)
    admits: list[Callable[[InFlight, Request], bool]] = field(default_factory=list)
    on_request: list[Callable[[InFlight], None]] = field(default_factory=list)
    on_child: list[Callable[[InFlight, Request, Child], None]] = field(default_factory=list)
    on_item: list[Callable[[InFlight, Any, Item], None]] = field(default_factory=list)
    on_page: list[Callable[[InFlight], None]] = field(default_factory=list)

    def all_admit(self, source: InFlight, request: Request) -> bool:
        return all(admits(source, request) for admits in self.admits)

    def add(self, features: Sequence[Feature]) -> None:
        for name in (hook.name for hook in fields(self)):
            defining = (one for one in features if getattr(type(one), name) is not getattr(Feature, name))
            getattr(self, name).extend(getattr(one, name) for one in defining)
