"""Warnings about a spec that is valid, and likely a mistake. Release 0.1.0 took these, so none is refused."""

import msgspec

from .. import redis_volume
from ..crawl import PodSettings, Spec
from ..observed import Observed
from ..project import Defaults
from ..resource import Crawl
from ..status import Status
from .events import Event


def of_spec(crawl: Crawl, status: Status, observed: Observed) -> list[Event]:
    """They are told when a run begins, and after an edit."""
    before, spec = crawl.status, crawl.spec
    is_same = (
        status.start_time == before.start_time and status.observed_generation == before.observed_generation
    )
    if is_same or not status.start_time:
        return []
    messages = {
        "RedisVolumeSmall": redis_volume.shortage(spec.redis, observed.own_redis),
        "MemoryInMillibytes": _millibytes(spec),
        "RedisSettingsIgnored": _ignored_redis_settings(spec, status.inherited or Defaults()),
    }
    return [Event(reason, message, is_warning=True) for reason, message in messages.items() if message]


def _millibytes(spec: Spec) -> str | None:
    for kind, amounts in (spec.workers.resources or {}).items():
        if (memory := str(amounts.get("memory", ""))).endswith("m"):
            return (
                f"workers.resources.{kind}.memory is {memory}, and to Kubernetes an m is a thousandth of a "
                f"byte. Write {memory[:-1]}Mi."
            )
    return None


def _ignored_redis_settings(spec: Spec, project: Defaults) -> str | None:
    if not spec.redis.url_from:
        return None
    given = msgspec.to_builtins(spec.redis).keys() & PodSettings.__struct_encode_fields__
    if "urlFrom" not in project.redis:  # The project's are for its other Crawls.
        given -= project.redis.keys()
    names = ", ".join(f"redis.{name}" for name in sorted(given))
    return f"With redis.urlFrom there is no Redis pod, so these have no effect: {names}." if given else None
