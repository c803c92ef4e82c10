"""The Crawls of a namespace."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from crawlfleet_operator.crawl import GROUP, KIND, PLURAL, VERSION
from crawlfleet_operator.names import PROJECT_LABEL
from crawlfleet_operator.project import PROJECT_PLURAL

from .._errors import Forbidden, NotFound, Unavailable
from .._faults import translated
from .._kube.access import Access
from .._kube.api import Cluster
from .._records import CrawlSummary, ProjectOverview, RunInfo
from .._wording import Notify
from .base import Target
from .cluster import ClusterTarget
from .places import Chunk, Place, chunk_sizes
from .statuses import overview_of, project_of, summary_of
from .store import StoreTarget

_PROJECT_TERM = re.compile(rf"(?:^|,) *{re.escape(PROJECT_LABEL)} *==? *([\w.-]+) *(?=,|$)")


class Namespace(Place):
    def __init__(self, namespace: str | None, context: str | None, notify: Notify) -> None:
        self.cluster, self._notify = Cluster(namespace, context), notify
        self.access = Access(self.cluster)
        self.title = f"Namespace {self.cluster.namespace}"

    def target(self, name: str) -> Target:
        """The namespace's store may still have the datasets of a Crawl that is gone."""
        name = name.rpartition("/")[2]  # kubectl prints crawl.crawlfleet.dev/NAME.
        try:
            return ClusterTarget(self.access, name, self._notify)
        except NotFound as absent:
            return self._datasets_of(name, absent)

    def _datasets_of(self, name: str, absent: NotFound) -> Target:
        refusal = f"Crawl {name} has been deleted, and only its datasets are left. Apply it again first."
        try:
            with translated():
                return StoreTarget(self.access.store({}), name, refusal)
        except (NotFound, Forbidden):
            raise absent from None
        except Unavailable as error:
            raise Unavailable(f"{absent} Its datasets may be left, but {error}") from None

    def crawls(self, selector: str | None = None) -> list[CrawlSummary]:
        """A project's label also selects its Crawls that lack the label, as those written by hand may."""
        projects = set(_PROJECT_TERM.findall(selector or ""))
        rest = _PROJECT_TERM.sub("", selector or "").removeprefix(",")
        found = map(summary_of, self.cluster.get(PLURAL, labelSelector=rest)["items"])
        return [crawl for crawl in found if projects <= {crawl.project}]

    def overviews(self) -> Iterator[Chunk]:
        """The API server takes all chunks from the list as it stood at the first."""
        position: dict[str, str] = {}
        for size in chunk_sizes():
            found = self.cluster.get(PLURAL, limit=str(size), **position)
            token = found["metadata"].get("continue")
            remaining = found["metadata"].get("remainingItemCount") or None if token else 0
            yield Chunk([overview_of(crawl) for crawl in found["items"]], remaining)
            if not token:
                return
            position = {"continue": token}

    def projects(self) -> list[ProjectOverview]:
        return [project_of(project) for project in self.cluster.get(PROJECT_PLURAL)["items"]]

    def obstacle_to_start(self) -> str | None:
        return self.cluster.refusal("create", PLURAL)

    def start(self, name: str, spec: dict[str, Any]) -> tuple[Target, Callable[[], RunInfo]]:
        """With `run` above 0, a Crawl that has a schedule starts now too."""
        spec = spec | {"run": spec.get("run") or 1}
        body = {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"name": name}, "spec": spec}
        created = self.cluster.create(PLURAL, body)
        return (target := ClusterTarget(self.access, name, self._notify)), target.requested_run(created)

    def close(self) -> None:
        self.access.close()
