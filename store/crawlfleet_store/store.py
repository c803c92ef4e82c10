"""A store: for each crawl a folder, and in that a dataset for each run."""

import re
from collections.abc import Container, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from . import holds, probe
from .bucket import Bucket
from .bundles import Bundles
from .dataset import Dataset
from .errors import Damaged, Unsuitable
from .folder import Folder
from .manifest import Manifest
from .names import folder_name, name_of
from .objects import Objects
from .queue_segments import QueueSegments, writer_of

_PARALLEL_READS = 8
_MISTYPED_URL = re.compile(r"[a-z][a-z0-9+.-]+:|s3(;|//)", re.IGNORECASE)


class Store:
    """Every method but `dataset` blocks, and raises a `StoreError` where it fails."""

    def __init__(self, objects: Objects) -> None:
        self.objects, self.url = objects, objects.url
        self.bundles = Bundles(objects)

    def check(self) -> None:
        probe.check(self.objects)

    def crawls(self) -> list[str]:
        return sorted(filter(None, map(name_of, self.objects.folders())))

    def numbers(self, crawl: str) -> list[int]:
        """Oldest first. A deleted run may be among them, for its tombstone or for a server's empty folder."""
        folders = self.objects.folders(folder_name(crawl))
        return sorted(int(name) for name in folders if name.isascii() and name.isdecimal())

    def highest(self, crawl: str) -> int:
        """The highest number that a run has had, even if that has been deleted, or else 0."""
        numbers = reversed(self.numbers(crawl))
        return next((one for one in numbers if self.objects.paths(self.dataset(crawl, one).folder)), 0)

    def dataset(self, crawl: str, number: int) -> Dataset:
        return Dataset(self.objects, f"{folder_name(crawl)}/{number}", crawl, number)

    def manifests(self, crawl: str) -> Iterator[Manifest]:
        """Oldest first."""
        datasets = [self.dataset(crawl, number) for number in self.numbers(crawl)]
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            yield from filter(None, pool.map(Dataset.manifest, datasets))

    def delete(self, crawl: str, number: int) -> None:
        """The highest run leaves its tombstone, so that no other run gets its number."""
        highest = self.highest(crawl)
        if number == highest and self._ends_the_queue(self.dataset(crawl, number)):
            segments = QueueSegments(self.objects, crawl)
            segments.delete(name for name in segments.names() if writer_of(name) <= number)
        self._delete(self.dataset(crawl, number), highest)
        for earlier in (self.dataset(crawl, one) for one in self.numbers(crawl) if one < number):
            if earlier.is_deleted():  # This run may have been the last to hold it.
                self._delete(earlier, highest)

    def prune(self, crawl: str, keep: int, spare: Container[int] = ()) -> list[int]:
        """Deletes the runs before the latest `keep` that can be read, but for `spare`, and lists them."""
        deleted, highest = list[int](), self.highest(crawl)
        for dataset in (self.dataset(crawl, number) for number in reversed(self.numbers(crawl))):
            if keep:
                with suppress(Damaged):
                    keep -= dataset.manifest() is not None
                continue
            if dataset.number in spare:
                continue
            if dataset.exists():
                deleted.insert(0, dataset.number)
            self._delete(dataset, highest)
        return deleted

    def _delete(self, dataset: Dataset, highest: int) -> None:
        dataset.delete(keep_tombstone=dataset.number >= highest, is_held=partial(self._is_held, dataset))

    def _ends_the_queue(self, dataset: Dataset) -> bool:
        """Whether no segment is left for a next run. Redis passes a queue on even if its dataset is gone."""
        with suppress(Damaged):
            if (manifest := dataset.manifest()) and (seal := manifest.seal):
                return seal.spilled == 0
        return False

    def _is_held(self, dataset: Dataset) -> bool:
        """Oldest first, and until no run is new: a hold can pass to a later run while this one looks."""
        last = dataset.number
        while later := [one for one in self.numbers(dataset.crawl) if one > last]:
            if any(holds.includes(self.dataset(dataset.crawl, one), dataset.number) for one in later):
                return True
            last = later[-1]
        return False


def open_store(
    url: str,
    variables: Mapping[str, str] | None = None,
    *,
    create: bool = False,
    timeout: float = 60,
    proxy: str | None = None,
) -> Store:
    """`url` is s3://BUCKET/PREFIX or a folder, which `create` makes. See `Bucket` for `variables`."""
    scheme, is_url, rest = url.strip().partition("://")
    if not url.strip():
        raise Unsuitable("the store's name is empty. Give a folder, or s3://BUCKET/PREFIX")
    if not is_url and (start := _MISTYPED_URL.match(scheme)):
        raise Unsuitable(
            f'the store starts with "{start[0]}", like a mistyped URL. A bucket reads s3://BUCKET/PREFIX. '
            "If you mean a folder, put ./ before its name"
        )
    if not is_url:
        return Store(Folder(Path(url.strip()), create=create))
    if scheme.lower() == "file":
        return Store(Folder(Path(unquote(rest)), create=create))
    if scheme.lower() == "s3":
        return Store(Bucket(url.strip(), variables or {}, timeout, proxy))
    raise Unsuitable(f"a store is a folder or s3://BUCKET/PREFIX, and cannot start with {scheme}://")
