"""What a Crawl's pods are doing, and why those that are not running are not."""

import re
from datetime import datetime, timedelta

from .. import names
from ..crawl import Object
from ..kube.cache import LabelledCache, ObjectCache
from ..observed import Pods
from ..status import WAITING_FOR_NODE, Trouble, condition_of

_OUR_CONTAINERS = ("worker", "redis", "store")
_STARTING = ("ContainerCreating", "PodInitializing", "CrashLoopBackOff")
# An object is given this long before its wait counts as trouble.
_STARTUP_GRACE = timedelta(seconds=8)
# A wait for a node counts as progress for as long as it does in a Deployment's rollout.
_NODE_PATIENCE = timedelta(minutes=10)
# A new node gives these for a while, and so does a volume that is leaving a drained one.
_OF_A_NEW_NODE = ("Unschedulable", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady")
_NO_CAUSE = ("FailedScheduling", "RecreatingFailedPod", "NodeNotReady", "Unhealthy")
# A kubelet's steps. Each shows that the warnings before it are over, though the pod may still be `Pending`.
_PROGRESS = ("Pulling", "Pulled", "Created", "Started")
# A pod that keeps crashing runs for a moment now and then.
_STEADY = timedelta(seconds=20)
# A pod that outlasts its grace period by this much is on a node that is lost.
_LOST = timedelta(seconds=30)
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)\S*@")


async def observe(cache: ObjectCache, crawl: str, now: datetime) -> Pods:
    pods = await current(cache)
    workers, redis = (
        [pod for pod in pods if pod["metadata"]["labels"].get(names.COMPONENT_LABEL) == component]
        for component in ("worker", "redis")
    )
    troubles = [trouble for pod in workers if (trouble := of_pod(pod, now))]
    deployment = await cache.named("deployments", names.workers(crawl))
    every_worker = [
        pod
        for pod in await cache.labelled("pods")
        if pod["metadata"]["labels"].get(names.COMPONENT_LABEL) == "worker"
    ]
    no_node = ("Unschedulable", WAITING_FOR_NODE)
    return Pods(
        running=sum("running" in _container(pod).get("state", {}) for pod in workers),
        untroubled=len(workers) - len(troubles),
        lingering=sum(lingers(pod, now) for pod in every_worker),
        lost=tuple(pod["metadata"]["name"] for pod in every_worker if _is_wanted(pod) and _is_cut_off(pod)),
        unschedulable=next((one for one in troubles if one.reason in no_node), None),
        worker_trouble=next((one for one in troubles if one.reason not in no_node), None)
        or condition_of(deployment or {}, "ReplicaFailure", "True")
        or await _from_events(cache, _pending(workers), now),
        redis_trouble=await of_stateful_set(cache, names.redis(crawl), redis, now),
    )


async def current(cache: LabelledCache) -> list[Object]:
    return [pod for pod in await cache.labelled("pods") if _is_wanted(pod) and not _is_cut_off(pod)]


def lingers(pod: Object, now: datetime) -> bool:
    return not _has_ended(pod) and not _is_overdue(pod, now)


def is_ready(pod: Object) -> bool:
    return bool(_container(pod).get("ready"))


def of_pod(pod: Object, now: datetime) -> Trouble | None:
    container = _container(pod)
    state, last = container.get("state", {}), container.get("lastState", {})
    if (waiting := state.get("waiting")) and waiting.get("reason") not in _STARTING:
        return Trouble(waiting.get("reason", "Waiting"), waiting.get("message", ""))
    ended = state.get("terminated") or last.get("terminated")
    is_steady = "running" in state and now - datetime.fromisoformat(state["running"]["startedAt"]) > _STEADY
    # A worker that is told to stop exits with 0, and one whose node restarts has no known end.
    is_crash = (
        ended and ended["exitCode"] and ended.get("reason") not in ("Unknown", "ContainerStatusUnknown")
    )
    is_looping = waiting and waiting.get("reason") == "CrashLoopBackOff"
    if ended and (is_crash or is_looping) and container["restartCount"] and not is_steady:
        if ended.get("reason") == "OOMKilled":
            return Trouble("OOMKilled", f"The {container['name']} container keeps running out of memory.")
        last_line = _PASSWORD_IN_URL.sub(r"\1***@", ended.get("message", "").strip().rpartition("\n")[2])
        message = f"The {container['name']} container keeps ending with exit code {ended['exitCode']}."
        return Trouble("CrashLoopBackOff", f"{message} {last_line}".strip())
    unplaced = condition_of(pod, "PodScheduled", "False")
    return _as_wait(unplaced, pod, now) if unplaced and _has_waited(pod, now) else None


async def of_stateful_set(
    cache: LabelledCache, name: str, pods: list[Object], now: datetime
) -> Trouble | None:
    if any(map(is_ready, pods)):
        return None
    own = next((pod for pod in await cache.labelled("pods") if pod["metadata"]["name"] == f"{name}-0"), None)
    if own and not _has_ended(own) and (_is_cut_off(own) or _is_overdue(own, now)):
        return _node_lost(own)
    claims = await cache.labelled("persistentvolumeclaims")
    stateful_set = None if own else await cache.named("statefulsets", name)
    return (
        await _from_events(cache, _pending(claims), now)
        or next(filter(None, (of_pod(pod, now) for pod in pods)), None)
        or await _from_events(cache, [stateful_set] if stateful_set else _pending(pods), now)
    )


async def _from_events(cache: LabelledCache, stuck: list[Object], now: datetime) -> Trouble | None:
    """A volume that cannot be made or mounted shows in no status."""
    if not stuck or not _has_waited(stuck[0], now):
        return None
    events = [
        event
        for event in await cache.events_of(stuck[0])
        if (event["type"] == "Warning" or event["reason"] in ("FailedBinding", *_PROGRESS))
        and event["reason"] not in _NO_CAUSE
    ]
    latest = max(
        events, key=lambda one: (one.get("lastTimestamp") or "", one["type"] == "Warning"), default={}
    )
    if not latest or latest["reason"] in _PROGRESS:
        return None
    return _as_wait(Trouble(latest["reason"], latest.get("message", "")), stuck[0], now)


def _as_wait(trouble: Trouble, subject: Object, now: datetime) -> Trouble:
    is_early = trouble.reason in _OF_A_NEW_NODE and not _has_waited(subject, now, _NODE_PATIENCE)
    return Trouble(WAITING_FOR_NODE, trouble.message) if is_early else trouble


def _node_lost(pod: Object) -> Trouble:
    """Deleting it by force could put two servers on one volume, so only a person may decide that."""
    node = pod["spec"]["nodeName"]
    return Trouble(
        "NodeLost",
        f'Pod "{pod["metadata"]["name"]}" is on node "{node}", which has stopped answering. If the '
        "node will not come back, make sure that the machine is off, and let the pod and its volume move: "
        f"`kubectl taint node {node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`.",
    )


def _is_wanted(pod: Object) -> bool:
    """An evicted pod has been replaced, but stays until someone deletes it."""
    return "deletionTimestamp" not in pod["metadata"] and not _has_ended(pod)


def _has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _is_cut_off(pod: Object) -> bool:
    """When a node goes silent, Kubernetes turns off its pods' `Ready` and leaves the rest as last told.

    A kubelet always gives a reason when it does so.
    """
    unready = condition_of(pod, "Ready", "False")
    is_unexplained = unready is not None and unready.reason in ("Ready", "NodeNotReady")  # The first is none.
    return is_unexplained and condition_of(pod, "ContainersReady", "True") is not None


def _is_overdue(pod: Object, now: datetime) -> bool:
    deleted_at = pod["metadata"].get("deletionTimestamp")  # It is when the grace period ends.
    return bool(deleted_at and "nodeName" in pod["spec"] and now - datetime.fromisoformat(deleted_at) > _LOST)


def _container(pod: Object) -> Object:
    ours = (one for one in pod["status"].get("containerStatuses", []) if one["name"] in _OUR_CONTAINERS)
    return next(ours, {})


def _pending(objects: list[Object]) -> list[Object]:
    return [one for one in objects if one["status"].get("phase") == "Pending"]


def _has_waited(subject: Object, now: datetime, time: timedelta = _STARTUP_GRACE) -> bool:
    return now - datetime.fromisoformat(subject["metadata"]["creationTimestamp"]) > time
