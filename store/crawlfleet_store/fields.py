"""What a seal says of a run's fields and gates. docs/reference/store-format.md describes each part."""

from msgspec import Struct


class _Part(Struct, rename="camel", frozen=True):
    pass


class Field(_Part, frozen=True):
    filled: int = 0  # In items, as are the types.
    types: dict[str, int] = {}
    empty_at: tuple[str, ...] = ()  # The first pages with an item that does not fill it.


class ItemClass(_Part, frozen=True):
    items: int
    fields: dict[str, Field] = {}  # By path, such as `offers.price`.
    crowded: tuple[str, ...] = ()  # `specs.*` or `*`, where there are too many names to list.
    first_at: tuple[str, ...] = ()  # The first pages that gave an item.


class FieldSummary(_Part, frozen=True):
    """It covers the runs that its run continues, too."""

    classes: dict[str, ItemClass] = {}
    uncounted: int = 0  # Further items, from workers of a release that counts no fields.

    @property
    def items(self) -> int:
        return self.uncounted + sum(one.items for one in self.classes.values())


class Violation(_Part, frozen=True):
    setting: str
    item_class: str | None  # None for the whole run.
    field: str | None  # None for the number of items.
    found: float  # A field's share, or a number of items, as is the next.
    least: float
    message: str
    urls: tuple[str, ...] = ()


class Checks(_Part, frozen=True):
    """What the leader knew of the run's items as it ended the run."""

    item_key: tuple[str, ...] = ()
    incremental: bool = False  # It left out what earlier runs had fetched or stored.
    unfinished: bool = False  # It ended with pages left to fetch.
    baseline: tuple[int, ...] = ()  # The runs that it was compared with.
    violations: tuple[Violation, ...] = ()
    acceptable: bool = False  # Only its gates keep it from being a good run.
