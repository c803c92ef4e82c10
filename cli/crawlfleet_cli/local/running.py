"""Sets up a run on this machine, and reports how it ended."""

import json
import sys
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from crawlfleet._runs.reader import Reader
from crawlfleet._targets.redis import RedisTarget
from crawlfleet_frontier import ending, failures, runs, server
from crawlfleet_frontier.identity import Identity, claim
from crawlfleet_frontier.run import Run
from crawlfleet_handover.attaching import attach
from crawlfleet_operator.assignment import assignment
from crawlfleet_store.store import Store, open_store

from .. import interrupts
from ..errors import CommandError
from ..export.exporting import finish
from ..export.output import opened
from ..progress.display import display
from ..terminal import note
from . import storing
from .code import unpacked
from .manifest import Manifest
from .private_redis import private_redis
from .supervisor import Supervisor
from .worker_pool import WorkerPool

_GRACE_SECONDS = 10
_MAX_OUTAGE_SECONDS = 300  # With a user's Redis that does not answer.
_FAILURES_SHOWN = 10


def run_here(
    manifest: Manifest, path: Path | None, redis_url: str | None, store_url: str | None, *, verbose: bool
) -> int:
    """Returns the exit code."""
    with ExitStack() as stack:
        output = stack.enter_context(opened(path))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="crawlfleet-")))
        code = stack.enter_context(unpacked(manifest.code, folder / "code"))
        choice = storing.chosen_store(manifest, store_url, code, folder)
        if store := choice.open():
            store.check()
        url = redis_url or stack.enter_context(private_redis(folder))
        interrupted = stack.enter_context(interrupts.collected())
        client = server.connect(url)
        run = runs.unfinished(client, manifest.name, partial(store.numbers, manifest.name) if store else list)
        _claim(run, manifest)
        if (state := run.snapshot().state).pages or state.queued:
            note(f"Joining run {run.number} of {run.crawl}, which has not ended")
        if state.store and not (store and store.dataset(manifest.name, run.number).manifest()):
            raise CommandError(
                f"run {run.number} of {run.crawl} has not ended, and keeps its items in {state.store}. "
                f"Give that as --store, or end the run with `crawlfleet stop {run.crawl}`."
            )
        fault = ending.forced_stop("the command ended before it did")
        if store:
            attach(run, dataset := store.dataset(manifest.name, run.number))
            # In the user's own Redis, a run that has not ended can be joined again.
            stack.callback(
                lambda: storing.seal(run, choice, dataset, None if redis_url else fault, interrupted)
            )
        # The idle time lets `crawlfleet push` add to a manifest's run. Scrapy itself ends at once.
        defaults = {} if redis_url and manifest.is_from_file else {"SCHEDULER_IDLE_BEFORE_CLOSE": 0}
        pool = WorkerPool(
            assign(manifest, run, code, folder, defaults, store.url if store else None),
            manifest.env | choice.environment | {"FLEET_REDIS_URL": url},
            verbose=verbose,
        )
        stack.callback(lambda: pool.shut_down(_GRACE_SECONDS if len(interrupted) < 2 else 0))
        if manifest.spec.continuous:
            note("The crawl is continuous: Ctrl-C ends it. With --redis-url, `crawlfleet push` can feed it.")

        def store_at(url: str) -> Store:
            return store if store and store.url == url else open_store(url, choice.variables)

        target = RedisTarget(lambda: client, manifest.name, None, store_at, note)
        reader = Reader(target.live(run), target.source, output, note)
        supervisor = Supervisor(manifest, run, pool, reader, choice, _MAX_OUTAGE_SECONDS if redis_url else 0)
        is_live = sys.stderr.isatty() and not verbose and not (path is None and sys.stdout.isatty())
        try:
            with display(manifest.name, sys.stderr, live=is_live) as show:
                succeeded = supervisor.run_to_end(show, interrupted)
        finally:
            fault = supervisor.fault or fault
        shortfall = finish(reader, output)
        _note_failures(run)
    if shortfall and succeeded:
        message = f"The items are incomplete: {shortfall}."
        if not interrupted:
            raise CommandError(message)
        note(message)
    return 128 + interrupted[0] if interrupted else int(not succeeded)


def _claim(run: Run, manifest: Manifest) -> None:
    """The arguments are those that a worker gives the spider."""
    if spider := manifest.spec.spider:
        start = {"start_urls": manifest.spec.start_urls} if manifest.spec.start_urls else {}
        if difference := claim(run, Identity.of(spider.name, start | spider.args)):
            raise CommandError(
                f"run {run.number} of {run.crawl} has not ended, and it has {difference}. "
                f"End it with `crawlfleet stop {run.crawl}`, or use another Redis."
            )


def assign(
    manifest: Manifest, run: Run, code: Path | None, folder: Path, defaults: dict[str, int], store: str | None
) -> Path:
    told = assignment(
        manifest.spec, crawl=run.crawl, name=manifest.name, run=run.number, code=str(code) if code else None
    )
    told["store"] = store
    told["local"] = {"scratch": str(folder), "defaults": defaults}
    (file := folder / "assignment.json").write_text(json.dumps(told))
    return file


def _note_failures(run: Run) -> None:
    for failure in islice(failures.read(run), _FAILURES_SHOWN):
        note(f"Failed: {failure.url} ({failure.reason})")
    if (more := run.snapshot().state.failures - _FAILURES_SHOWN) > 0:
        note(f"And {more:,} more failures")
