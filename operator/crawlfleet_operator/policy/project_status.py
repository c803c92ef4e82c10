"""What a CrawlProject's status says."""

from collections.abc import Collection
from datetime import datetime

from ..resource import Project
from ..status import KEPT_VERSIONS, STORE_STARTING, WAITING_FOR_NODE, ProjectStatus, Trouble, Version
from .conditions import from_facts
from .run_queue import Ticket


def of(
    project: Project,
    tickets: Collection[Ticket],
    store_fault: Trouble | None,
    code_fault: Trouble | None,
    now: datetime,
) -> ProjectStatus:
    before, code, generation = project.status, project.spec.code, project.metadata.generation
    fault, versions = code_fault or store_fault, before.versions
    if code and code.version and not code_fault and not (versions and versions[-1].code == code):
        earlier = (one for one in versions if one.code != code)
        versions = (*earlier, Version(code.version, code, now))[-KEPT_VERSIONS:]
    progress = fault if fault and fault.reason in (STORE_STARTING, WAITING_FOR_NODE) else None
    stall = None if progress else fault
    facts = {
        "Ready": (not fault, fault),
        "Reconciling": (bool(progress), progress),
        "Stalled": (bool(stall), stall),
        "StoreReady": (not store_fault, store_fault),
    }
    return ProjectStatus(
        observed_generation=generation,
        reason=fault.reason if fault else "",
        message=fault.message if fault else "",
        crawls=len(tickets),
        running=sum(one.holds_place and not one.is_queued for one in tickets),
        queued=sum(one.is_queued for one in tickets),
        failed=sum(one.has_failed for one in tickets),
        code_version=code.version if code else None,
        versions=versions,
        conditions=from_facts(facts, before.conditions, generation, now),
    )
