"""`holds.json`: the earlier runs whose archived records a run may refer to. They stay while it exists.

A run writes its holds, and then checks that the run which led it to those records still exists. A deletion
writes its tombstone, and then reads the holds. So whichever comes second sees the other.
"""

from contextlib import suppress

import msgspec

from .dataset import Dataset
from .errors import Conflict, Damaged

Holds = dict[int, int]  # For each run, the bytes of all the records that it has.

_FILE = "holds.json"


def take(dataset: Dataset, wanted: Holds) -> Holds:
    """Returns those that count, which are the first that any of the run's workers has asked for."""
    with suppress(Conflict):
        dataset.objects.swap(f"{dataset.folder}/{_FILE}", msgspec.json.encode(wanted) + b"\n", None)
    return read(dataset)


def read(dataset: Dataset) -> Holds:
    found = dataset.objects.get(f"{dataset.folder}/{_FILE}")
    try:
        return msgspec.json.decode(found.data, type=Holds) if found else {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{dataset.url}/{_FILE} is damaged: {error}") from None


def includes(dataset: Dataset, number: int) -> bool:
    """A file that is damaged may have named any run."""
    with suppress(Damaged):
        if number not in read(dataset):
            return False
    return dataset.exists()
