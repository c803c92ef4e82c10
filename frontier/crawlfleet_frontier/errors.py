"""What can go wrong between a caller and Redis. No message holds a password."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import exceptions


class FrontierError(Exception):
    """The message names the cause, for a user to read."""


class Unreachable(FrontierError):
    """Redis gave no answer, or one that may change by itself. The call may have taken effect."""


class DiskFull(Unreachable):
    """Redis cannot write to its disk, and so takes no writes. It still answers reads."""


class Unsuitable(FrontierError):
    """This Redis cannot keep the run safe, or may not be used so. Trying again will not help."""


class Full(FrontierError):
    """Redis has reached its memory limit. The call changed nothing."""


class Applying(FrontierError):
    """A staged commit must wait until the one before it is applied. The call changed nothing."""


class StateLost(FrontierError):
    """Redis has no state for the run."""


class OutOfSequence(FrontierError):
    """Redis and a worker disagree on what the worker last sent. The call changed nothing."""


_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
    exceptions.InvalidResponse,
    OSError,
)


@contextmanager
def translated() -> Iterator[None]:
    """Turns the errors of the Redis client into ours."""
    try:
        yield
    except exceptions.OutOfMemoryError as error:
        raise Full("Redis has reached its memory limit") from error
    except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
        raise Unsuitable(f"Redis refused this user: {error}") from error
    except _PASSING as error:
        raise Unreachable(f"Redis cannot be reached: {error}") from error
    except exceptions.ResponseError as error:
        raise _from_reply(str(error)) from error


def _from_reply(text: str) -> FrontierError:
    code, _, detail = text.partition(" ")
    match code:
        case "STATELOST":
            return StateLost(detail)
        case "OUTOFSEQUENCE":
            return OutOfSequence(detail)
        case "APPLYING":
            return Applying(detail)
        case "FORMAT":
            return Unsuitable(f"the run is stored in format {detail}, which needs a later crawlfleet")
        case "CAPTURESLOST":
            return FrontierError(detail)
        case "MISCONF":
            return DiskFull(f"Redis cannot write to its disk: {detail.partition('. ')[0]}")
        case "BUSY" | "NOREPLICAS":
            return Unreachable(f"Redis takes no writes now: {text}")
        case _:
            return Unsuitable(f"Redis refused a command: {text}")
