"""What a run's commits have counted of its items' fields. See lua/features/fields.lua."""

from collections import Counter

from msgspec import Struct, field, msgpack

from .run import Run
from .scripts import binary


class FieldCounts(Struct):
    group: str
    marks: Counter[int] = field(
        default_factory=Counter
    )  # The items, by the marks that the field had in them.
    empty_at: list[str] = []


class ClassCounts(Struct):
    items: int = 0
    fields: dict[str, FieldCounts] = {}
    crowded: set[str] = set()
    first_at: list[str] = []


def read(run: Run) -> tuple[dict[str, ClassCounts], int]:
    """By item class. The number is that of the items that came with no shape."""
    items, index, counts, examples = run.call("read_fields", "read")
    numbers = {name.decode(): int(count) for name, count in zip(counts[::2], counts[1::2], strict=True)}
    classes, by_number = dict[str, ClassCounts](), dict[int, FieldCounts]()
    # Lua writes an empty map as a list.
    for name, known in (msgpack.decode(index)["classes"] or {} if index else {}).items():
        classes[name] = one = ClassCounts(numbers[str(known["id"])], {}, set(known["crowded"]), known["urls"])
        for path, (number, group, _) in (known["fields"] or {}).items():
            one.fields[path] = by_number[number] = FieldCounts(group)
    for name, count in numbers.items():
        number, _, marks = name.partition(" ")
        if marks:
            by_number[int(number)].marks[int(marks)] = count
    for number, urls in zip(examples[::2], examples[1::2], strict=True):
        by_number[int(number)].empty_at = msgpack.decode(urls)
    return classes, items + numbers.get("earlier", 0) - sum(one.items for one in classes.values())


def write_checks(run: Run, json: bytes) -> None:
    """Keeps what the leader makes of the counts, for whoever seals or reads the run."""
    run.call("write_checks", "update", {"json": binary(json)})


def read_checks(run: Run) -> bytes | None:
    found: bytes | None = run.call("read_checks", "read")
    return found
