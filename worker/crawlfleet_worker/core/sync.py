"""The sync loop. Each round trip sends Redis the commits that are ready, and brings back new leases."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from crawlfleet_frontier import pending
from crawlfleet_frontier.errors import Full, OutOfSequence, Unreachable
from crawlfleet_frontier.membership import Membership
from crawlfleet_frontier.messages import Reply, RunSettings, Sync

from ..interface import FleetContext, PendingCommit
from ..runtime import eventloop
from ..settings.options import Options
from .batches import freeing, needs_staging, next_batch
from .download_slots import DownloadSlots
from .heartbeat import Heartbeat
from .hooks import Hooks
from .redis_room import RETRY_SECONDS, RedisRoom
from .request_flow import RequestFlow
from .session import RedisSession, first_number
from .sync_timer import SyncTimer
from .wakeups import WakeupListener

_PENDING_SECONDS = 0.25  # Between two syncs, for the work that Redis has pending.


class SyncLoop:
    def __init__(
        self,
        fleet: FleetContext,
        options: Options,
        membership: Membership,
        timer: SyncTimer,
        requests: RequestFlow,
        slots: DownloadSlots,
        hooks: Hooks,
        *,
        on_synced: Callable[[], None],
        on_rollback: Callable[[], None],
    ) -> None:
        self._fleet, self._timer, self._requests, self._slots = fleet, timer, requests, slots
        self._hooks, self._on_synced, self._on_rollback = hooks, on_synced, on_rollback
        self._lease_seconds = options.fleet_lease_seconds
        self._heartbeat = Heartbeat(membership, self._lease_seconds)
        self._wakeups = WakeupListener(membership, timer.soon)
        self._session = RedisSession(membership, on_attempt=self._heartbeat.note_sync)
        self._room = RedisRoom(fleet, requests.set_limits)
        self._first_lease, self._shared_version = first_number(), 0
        self.takes_work = self._is_stopped = False

    async def join(self, run_settings: RunSettings) -> None:
        """Enters the run and reads the shared values, but takes no work."""
        await self._session.join(run_settings)
        while (
            not await self._sync(may_lease=False) or self._shared_version < self._fleet.state.shared_version
        ):
            pass

    async def run(self) -> None:
        while not self._is_stopped:
            if self._timer.is_due:
                await self._sync(may_lease=self.takes_work and not self._fleet.is_leaving)
            else:
                await self._timer.wait_until_due()

    def stop(self) -> None:
        self._is_stopped = True
        self._timer.fall_due()

    def close(self) -> None:
        self._heartbeat.stop()
        self._wakeups.pause()
        self._timer.cancel()

    async def _sync(self, *, may_lease: bool) -> bool:
        """Returns whether Redis took the message."""
        self._timer.note_started()
        self._wakeups.pause()
        try:
            if self._fleet.state.has_pending:
                await eventloop.in_thread(partial(pending.advance, self._fleet.run, _PENDING_SECONDS))
            if self._room.is_measure_due:
                await self._room.measure()
            if self._room.is_full or not await self._exchange_if_room(may_lease=may_lease):
                await self._exchange(await self._batch_while_full(), may_lease=may_lease, is_full=True)
        except (Unreachable, OutOfSequence):
            await self._rejoin()
            self._timer.is_due = True
            return False
        return True

    def _next_batch(self) -> list[PendingCommit]:
        requests = self._requests
        if requests.commits_together:
            return list(requests.ready) if requests.is_settled else []
        return next_batch(requests.ready)

    async def _exchange_if_room(self, *, may_lease: bool) -> bool:
        batch = self._next_batch()
        if needs_staging(batch):
            await self._room.measure()
            batch = self._next_batch()  # Commits that count together may have grown meanwhile.
        is_all = len(batch) == len(self._requests.ready)
        with suppress(Full):
            if self._room.admits(batch):
                await self._exchange(batch, may_lease=may_lease, is_full=False)
                self._room.note_taken(was_all=is_all)
                return True
        await self._room.note_refused(batch, self._first_lease)
        return False

    async def _batch_while_full(self) -> list[PendingCommit]:
        """The commits that Redis is made to take all the same: those that free memory, as a rule."""
        if not self._fleet.is_leaving:
            ready = () if self._requests.commits_together else self._requests.ready
            commits = freeing(ready, is_leader=self._fleet.is_leader)
            return next_batch(commits or self._room.uncrowding(ready))
        if (batch := self._next_batch()) and not self._requests.commits_together:
            await self._room.fit_overdraft(batch)
        return batch

    async def _exchange(self, batch: list[PendingCommit], *, may_lease: bool, is_full: bool) -> None:
        message = self._message(batch, may_lease=may_lease)
        sent = [commit for commit in batch if not commit.abandoned]
        message.commits = [commit.message() for commit in sent]
        for hook in self._hooks.before_sync:
            hook(message)
        reply = await self._session.sync(message, staged=needs_staging(batch), even_if_full=is_full)
        refused = set(reply.refused)
        self._requests.acknowledge(batch, (one for at, one in enumerate(sent) if at not in refused))
        self._take(message, reply)
        self._plan_next(reply, is_full=is_full)

    def _message(self, batch: list[PendingCommit], *, may_lease: bool) -> Sync:
        want, hosts = self._slots.report()
        has_backlog = len(batch) < len(self._requests.ready)
        if has_backlog and self._requests.commits_together:  # They wait until all of them are whole.
            may_lease &= len(next_batch(self._requests.ready)) == len(self._requests.ready)
        elif has_backlog:  # Results come faster than Redis takes them.
            may_lease &= self._room.may_lease(set(self._requests.ready).difference(batch))
        given_back = (commit.lease.number for commit in batch if commit.abandoned and commit.lease)
        return Sync(
            worker=self._fleet.worker_name,
            sequence=self._session.next_sequence,
            lease_time=self._lease_seconds * 1000,
            first_lease=self._first_lease,
            want=want,
            may_lease=may_lease,
            may_lead=not self._fleet.is_quitting,
            full=has_backlog and self._room.is_behind,
            given_back=sorted(given_back, reverse=True),
            hosts=hosts,
            shared_version=self._shared_version,
        )

    def _take(self, message: Sync, reply: Reply) -> None:
        self._first_lease += len(reply.leases)
        self._shared_version, self._fleet.state = reply.shared_version, reply.state
        for hook in self._hooks.after_sync:
            hook(message, reply)
        for lease in reply.leases:
            self._requests.accept(lease)
        self._heartbeat.note_sync()
        self._slots.grant(reply.grants)
        self._on_synced()
        self._timer.note_answered()

    def _plan_next(self, reply: Reply, *, is_full: bool) -> None:
        """Every sync renews the leases, so one comes at least three times in a lease's length."""
        timer, ready = self._timer, self._requests.ready
        timer.within(min(reply.wait / 1000, self._lease_seconds / 3, RETRY_SECONDS if is_full else math.inf))
        is_given_suspect = (
            reply.leases and reply.state.alone == self._fleet.worker_name
        )  # It has no slot yet.
        can_commit = bool(freeing(ready, is_leader=self._fleet.is_leader) if is_full else ready)
        if self._requests.commits_together:
            can_commit &= self._requests.is_settled and not is_full
        if reply.state.has_pending or (can_commit and len(next_batch(ready)) < len(ready)):
            timer.within(0)
        elif can_commit or is_given_suspect:
            timer.soon()
        elif not timer.is_asked_for:
            self._wakeups.listen(reply.state.wakeups)

    async def _rejoin(self) -> None:
        """After a sync with no reply, Redis may or may not have applied it. It says which leases are left."""
        self._slots.release_all()
        self._requests.distrust_cache()
        self._room.forget()
        rejoined = await self._session.rejoin(self._requests.leased)
        self._requests.keep_only(rejoined.leases, rolled_back=rejoined.rolled_back)
        if rejoined.rolled_back:
            self._shared_version = 0
            self._on_rollback()
