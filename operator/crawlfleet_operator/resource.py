"""A whole Crawl or CrawlProject, as the API server returns it."""

from datetime import datetime

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from .crawl import Object, Spec, with_commands
from .project import Defaults, ProjectSpec, merged
from .status import ProjectStatus, Status


class Metadata(Struct, rename="camel", frozen=True):
    name: str
    namespace: str
    uid: str
    generation: int = 1
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: datetime | None = None


class Crawl(Struct, frozen=True):
    metadata: Metadata
    spec: Spec
    status: Status = field(default_factory=Status)

    @property
    def is_dormant(self) -> bool:
        """A project may have thousands of Crawls with no pod, so their children are neither read nor made."""
        return bool(self.spec.project and self.status.redis_asleep and not self.status.restoring)


class Project(Struct, frozen=True):
    metadata: Metadata
    spec: ProjectSpec = ProjectSpec()
    status: ProjectStatus = ProjectStatus()


def read_crawl(body: Object) -> Crawl:
    """Its spec includes what it has taken from its project, and what commands have asked for."""
    own = with_commands(body["spec"])
    crawl = msgspec.convert(body | {"spec": own}, Crawl)
    return (
        replace(crawl, spec=merged(own, crawl.status.inherited or Defaults()))
        if crawl.spec.project
        else crawl
    )
