"""Whether Redis can still come back without a write: from its disk, or as a replica that takes over."""

from typing import Any

from redis.exceptions import ResponseError

from . import server
from .errors import translated
from .run import Run

_WAIT_MILLISECONDS = 3000
# A write that a full Redis takes too. WAIT and WAITAOF wait only for those of their own connection.
_WRITE = "#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], '', 'PX', 1000)"


def lasts_until(run: Run) -> float:
    """The time up to which writes are safe, by Redis's clock and in milliseconds. 0 if Redis does not say."""
    with translated():
        node = server.node_of(run.client, run.key("state"))
        try:
            seconds, microseconds = node.time()
            info = node.info("persistence", "replication")
            replicas, has_log = info["connected_slaves"], info["aof_enabled"]
            steps = node.pipeline(transaction=False)
            steps.eval(_WRITE, 1, run.key("flushed"))
            steps.execute_command("WAIT", replicas, _WAIT_MILLISECONDS)
            if has_log:
                steps.execute_command("WAITAOF", 1, 0, _WAIT_MILLISECONDS)
            _, copies, *synced = steps.execute()
        except ResponseError:  # WAITAOF came with Redis 7.2.
            return 0
    if copies < replicas or (has_log and not synced[0][0]):
        return 0
    has_snapshot = info.get("rdb_saves", 1) or info.get("rdb_last_load_keys_loaded", 1)
    return _snapshot_time(info) if has_snapshot and not has_log else seconds * 1000 + microseconds / 1000


def _snapshot_time(info: dict[str, Any]) -> float:
    """When the last snapshot began. Redis gives its end and its length, in whole seconds."""
    if info["rdb_last_bgsave_status"] != "ok":
        return 0
    return 1000 * float(info["rdb_last_save_time"] - max(0, info["rdb_last_bgsave_time_sec"]) - 1)
