"""A worker's side of a run: joining, the sync that commits and leases, and leaving."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from . import pending, staging
from .errors import Applying, translated
from .messages import Lease, Reply, RunSettings, Sync
from .run import Run
from .scripts import Access
from .state import Outcome, State

_decode_reply = msgspec.json.Decoder(Reply).decode
_decode_state = msgspec.json.Decoder(State).decode


class Joined(NamedTuple):
    last_sequence: int  # -1 where Redis did not know the worker.
    leases: set[int]


class Membership:
    def __init__(self, run: Run, worker: str, lease_time: float) -> None:
        self.run = run
        self._identity = {"worker": worker, "lease_time": lease_time}

    def join(
        self,
        sequence: int,
        holding: Iterable[int] = (),
        settings: RunSettings | None = None,
        *,
        first_sequence: int = 0,
    ) -> Joined:
        """Sequence number 0 marks a new process: whatever its name still holds was left by one that died."""
        arguments = self._identity | {"sequence": sequence, "holding": list(holding), "settings": settings}
        arguments |= {"limits_ahead": "", "goes_on_from": sequence or first_sequence}
        if settings and len(settings.own_limits) > staging.MAX_OUTPUTS:
            arguments |= {
                "limits_ahead": self._stage_limits(settings),
                "settings": replace(settings, own_limits={}),
            }
        while not (joined := self.run.call("join", "update", arguments)):
            pass
        last_sequence, leases = joined
        return Joined(last_sequence, set(leases))

    def _stage_limits(self, settings: RunSettings) -> str:
        for index, batch in enumerate(staging.batches((pair, 0, 1) for pair in settings.own_limits.items())):
            self.run.call(
                "stage_limits", "update", self._identity | {"is_first": not index, "limits": dict(batch)}
            )
        return hashlib.sha256(msgspec.msgpack.encode(settings.own_limits)).hexdigest()

    def sync(
        self,
        message: Sync,
        *,
        staged: bool = False,
        even_if_full: bool = False,
        on_progress: Callable[[], None] = lambda: None,
    ) -> Reply:
        """With `staged`, the commits may be of any size, and the reply's state has them pending."""
        access: Access = "grow" if message.commits and not even_if_full else "update"
        if staged or message.shared:
            message = self._send_ahead(message, access, staged, on_progress)
        while True:
            try:
                return self._exchange(message, access)
            except Applying:
                pending.advance(self.run, 0.2)
                self.renew()
                on_progress()

    def _send_ahead(
        self, message: Sync, access: Access, staged: bool, on_progress: Callable[[], None]
    ) -> Sync:
        """Returns what is left of the message."""
        *shared_ahead, shared = staging.shared_parts(message) or [{}]
        rest = replace(message, **shared)
        pieces = staging.pieces(message) if staged else ()
        for part in chain[dict[str, Any]](shared_ahead, ({"piece": piece} for piece in pieces)):
            place = {"sequence": message.sequence, "part": rest.parts}
            self.run.call("stage", access, self._identity | place | part)
            rest.parts += 1
            on_progress()
        if staged:
            rest.commits, rest.is_staged = [replace(one, pages=[]) for one in message.commits], True
        return rest

    def _exchange(self, message: Sync, access: Access) -> Reply:
        state, own_fields, leases, shared = self.run.call("sync", access, message)
        reply = _decode_reply(own_fields)
        reply.state = _decode_state(state)
        reply.leases = [
            Lease(number, None if host is None else host.decode(), entry[1:])
            for number, (host, entry) in enumerate(_pairs(leases), message.first_lease)
        ]
        reply.shared = {name.decode(): value for name, value in _pairs(shared)}
        return reply

    def renew(self) -> None:
        self.run.call("renew", "update", self._identity)

    def fail(self, lease: int, reason: str) -> bool:
        """Lists a leased request as a failure. Returns whether the worker held that lease."""
        return bool(
            self.run.call("fail_lease", "update", self._identity | {"lease": lease, "reason": reason})
        )

    def leave(self, outcome: Outcome | None = None) -> None:
        while not self.run.call("leave", "update", self._identity | {"outcome": outcome}):
            pass

    def wait_for_wakeup(self, after: int, seconds: float) -> int:
        """Blocks until `State.wakeups` passes `after`, or for `seconds`. Returns its new value."""
        with translated():
            reply = self.run.client.xread({self.run.key("bell"): f"0-{after}"}, block=int(seconds * 1000))
        return int(cast("Any", reply)[0][1][-1][0].split(b"-")[1]) if reply else after


def _pairs(flat: list[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)
