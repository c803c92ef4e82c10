"""Sets a replay up, runs it, and has it reported."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from crawlfleet._runs.reader import Reader
from crawlfleet._runs.stored import stored_run
from crawlfleet._targets.base import Target
from crawlfleet._targets.redis import RedisTarget
from crawlfleet_frontier import server
from crawlfleet_frontier.run import Run
from crawlfleet_handover.attaching import attach
from crawlfleet_handover.sealing import seal_ended
from crawlfleet_store.archive.lookup import Lookup
from crawlfleet_store.store import Store, open_store

from .. import interrupts
from ..errors import CommandError
from ..export.exporting import finish
from ..export.output import Output
from ..local.code import project_here, unpacked
from ..local.manifest import Manifest
from ..local.private_redis import private_redis
from ..local.running import assign
from ..local.storing import StoreChoice
from ..local.supervisor import Supervisor
from ..local.worker_pool import WorkerPool
from ..progress.display import display
from ..sandbox.plan import Permissions, Sandbox, worker_settings
from ..sandbox.workspace import make_sandbox
from ..terminal import counted, note
from . import plan
from .archive_copy import LocalArchive
from .plan import Plan
from .recorded import Recorded
from .report import Report

_GRACE_SECONDS = 10
_DOWNLOADS_PER_WORKER = 200  # A worker takes longer to start than to replay fewer.


@dataclass
class Options:
    permissions: Permissions
    workers: int | None
    verbose: bool


class _Pool(WorkerPool):
    program = __package__
    sandbox: Sandbox

    def exits(self) -> list[str]:
        exits = super().exits()
        self.sandbox.raise_refusal()
        return exits


def replay(
    target: Target, recorded: Recorded, manifest: Manifest, options: Options, output: Output, report: Report
) -> int:
    """Returns the exit code."""
    with ExitStack() as stack:
        stack.enter_context(interrupts.as_exit())
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="crawlfleet-"))).resolve()
        has_project = manifest.spec.spider is not None and bool(project_here() or not manifest.code)
        sandbox = make_sandbox(
            "replay", options.permissions, folder / "sandbox", copies=has_project, large=recorded.store.url
        )
        code = stack.enter_context(unpacked(manifest.code, Path(sandbox.project, ".code"), keeps_files=False))
        url = stack.enter_context(private_redis(folder))
        (run := Run(server.connect(url), manifest.name, recorded.run.number + 1)).create()
        store = _prepare(recorded, run, sandbox)

        spec, workers = manifest.spec, options.workers or _useful_workers(recorded)
        spec.workers.min = spec.workers.max = workers
        spec.continuous, spec.active_deadline_seconds = False, None
        log_level = spec.settings.get("LOG_LEVEL", "INFO")
        spec.settings = worker_settings(spec.settings, f"{__package__}.worker.ReplaySettings")
        if options.verbose:
            spec.settings["LOG_LEVEL"] = log_level
        pool = _Pool(
            assign(manifest, run, code, Path(sandbox.folder), {}, store.url),
            manifest.env | sandbox.environment | {"FLEET_REDIS_URL": url},
            verbose=options.verbose,
        )
        pool.sandbox = sandbox
        note(f"Replaying run {recorded.run.number} of {manifest.name} on {counted(workers, 'worker')}")
        live = RedisTarget(lambda: run.client, manifest.name, None, lambda _: store, note)
        reader = Reader(live.live(run), live.source, output, note)
        supervisor = Supervisor(manifest, run, pool, reader, StoreChoice(store.url, {}), 0)
        is_live = sys.stderr.isatty() and not options.verbose and output.is_file
        stack.callback(pool.shut_down, 0)
        with display(manifest.name, sys.stderr, live=is_live) as show:
            supervisor.run_to_end(show, [])
        pool.shut_down(_GRACE_SECONDS)
        sandbox.raise_refusal()
        if supervisor.fault:
            raise CommandError(supervisor.fault.message)
        seal_ended(run, store.dataset(manifest.name, run.number))
        finish(reader, output)
        return report.show(target, recorded, stored_run(store, manifest.name, run.number), sandbox)


def _prepare(recorded: Recorded, run: Run, sandbox: Sandbox) -> Store:
    """Gives the sandbox the archive, and the run its seeds. Returns the replay's own store."""
    archive = LocalArchive(recorded.store, recorded.archive, sandbox.file("archive"))
    run.push(archive.fetch())
    Lookup.build(recorded.archive, sandbox.file(plan.LOOKUP))
    is_incremental, info = recorded.run.checks().incremental, recorded.run.info()
    told = Plan(archive.store.url, run.crawl, info.number, bool(recorded.gaps), is_incremental, info.pages)
    sandbox.file(plan.PLAN).write_bytes(msgspec.json.encode(told))
    sandbox.file(plan.REPEATS).mkdir()
    for name in (plan.LACKING, plan.VARYING):
        sandbox.file(name).touch()
    recorded.copy_baseline(store := open_store(str(sandbox.file("store")), create=True))
    attach(run, store.dataset(run.crawl, run.number))
    return store


def _useful_workers(recorded: Recorded) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, ceil(recorded.archive.count / _DOWNLOADS_PER_WORKER)))
