"""What fills a run's Redis."""

from msgspec import Struct

from .run import Run

_MB = 2**20


class MemoryUse(Struct, rename="camel", frozen=True):
    """In bytes. The first two are of the whole Redis, as in `server.Memory`. The rest are estimates."""

    used: int = 0
    limit: int = 0
    queue: int = 0
    seen_set: int = 0  # With all else that keeps repeats out, such as item keys.
    items: int = 0
    captures: int = 0
    hosts: int = 0  # With their cookies and robots.txt.

    def parts(self) -> dict[str, int]:
        """The largest first. "other" is Redis itself, earlier runs, other crawls and the run's small keys."""
        own = {
            "queue": self.queue,
            "seen set": self.seen_set,
            "items": self.items,
            "captures": self.captures,
            "hosts": self.hosts,
        }
        sizes = own | {"other": self.used - sum(own.values())}
        return {name: size for name, size in sorted(sizes.items(), key=lambda one: -one[1]) if size > 0}

    def total_in_words(self) -> str:
        """Such as "120 MB of 307 MB"."""
        used = megabytes(self.used or sum(self.parts().values()))
        return f"{used} of {megabytes(self.limit)}" if self.limit else used

    def parts_in_words(self) -> str:
        """Such as "queue 100 MB, seen set 18 MB, other 2.1 MB"."""
        return ", ".join(
            f"{name} {megabytes(size)}" for name, size in self.parts().items() if size > _MB / 20
        )


def read(run: Run) -> MemoryUse:
    """It takes a bounded time, however large the run is."""
    return MemoryUse(*run.memory(), *run.call("read_memory", "read") or ())


def full_message(limit: str, use: MemoryUse | None) -> str:
    """For a run that has stalled. `limit` names what to raise."""
    holds = f" It holds: {parts}." if use and (parts := use.parts_in_words()) else ""
    return f"Redis has reached {limit}. Nothing is lost: raise it, and the run goes on.{holds}"


def megabytes(size: float) -> str:
    return f"{size / _MB:,.{1 if size < 10 * _MB else 0}f} MB"
