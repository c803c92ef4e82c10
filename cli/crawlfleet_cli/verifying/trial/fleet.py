"""Makes the workers take the recording's steps in turn, and kills one on the way."""

import os
import signal

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

from crawlfleet_frontier.messages import Child, Reply, Sync
from crawlfleet_worker.interface import Feature, FleetContext, InFlight
from crawlfleet_worker.runtime import eventloop

from .. import plan
from .current import Progress, recording, trial
from .order import RecordedOrder

_POLL_SECONDS = 0.005
_START_MILLISECONDS = 1000  # How long the fleet waits for a `start()` that gives nothing more.
_ONE_QUEUE = "recording"  # Priorities order the requests of one host only.


class TakeTurns(Feature):
    """A worker leases only in its turn, and one request. The turn passes once Redis has the commit."""

    def __init__(self, crawler: Crawler, fleet: FleetContext) -> None:
        super().__init__(crawler, fleet)
        self._number, self._order, self._is_seeded = int(fleet.worker_name), RecordedOrder(), False
        self._has_joined, self._sent_steps = False, 0
        if recording().is_cut_short:
            crawler.signals.connect(self._drop_if_beyond_end, signals.request_scheduled)

    def _drop_if_beyond_end(self, request: Request) -> None:
        """A local request skips the queue, so it would run."""
        if self._order.is_beyond_end(request):
            raise IgnoreRequest

    def on_child(self, parent: InFlight, request: Request, child: Child) -> None:
        child.host, child.priority = _ONE_QUEUE, str(-self._order.step_of(request))
        child.to_front = False

    def before_sync(self, message: Sync) -> None:
        message.want = int(self._is_seeded and self._may_take_step())
        steps = self._sent_steps = _steps_in(message)
        if steps and trial().steps_done + steps > trial().kill_at and not trial().file(plan.KILLED).exists():
            # At the worst moment: the callback and the pipelines have run, and nothing is stored.
            trial().file(plan.KILLED).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    def after_sync(self, message: Sync, reply: Reply) -> None:
        state = reply.state
        self._is_seeded = state.seeded or (
            state.queued > 0 and reply.now - state.active_at > _START_MILLISECONDS
        )
        if self._sent_steps and not self.fleet.is_leaving:  # After `CloseSpider`, nobody may take a step.
            self._pass_turn(self._sent_steps)
        if self.fleet.requests.is_empty:
            Progress.step = None
        if reply.leases:
            Progress.step = trial().steps_done
        if not self._has_joined:
            self._has_joined = True
            self.fleet.spawn(self._wait_for_turns())

    def _pass_turn(self, steps: int) -> None:
        if _is_end(trial().steps_done + steps):
            self.fleet.run.stop("finished")
        trial().append(plan.STEPS, bytes([self._number] * steps))

    def _may_take_step(self) -> bool:
        step, turns = trial().steps_done, trial().turns
        is_mine = (turns[step] if step < len(turns) else step % plan.WORKERS) == self._number
        if self.fleet.state.single_worker:
            is_mine = self.fleet.is_leader
        return is_mine and Progress.step is None and not _is_end(step)

    async def _wait_for_turns(self) -> None:
        while not self.fleet.is_leaving:
            if self._may_take_step():
                self.fleet.sync.within(0)
            await eventloop.sleep(_POLL_SECONDS)


def _steps_in(message: Sync) -> int:
    """The first page of a commit with no lease is no request. Local requests are steps like any other."""
    return sum(len(commit.pages) - (commit.lease is None) for commit in message.commits)


def _is_end(step: int) -> bool:
    return recording().is_cut_short and step >= len(recording().steps)
