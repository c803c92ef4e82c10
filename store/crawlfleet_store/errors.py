"""What can go wrong between a caller and the store. No message holds a key."""


class StoreError(Exception):
    """The message names the cause, for a user to read. `reason` is one word for a Crawl's status."""

    reason = "StoreFailed"


class Unavailable(StoreError):
    """The store is away or full, which may change by itself. The call may have taken effect."""

    reason = "StoreUnavailable"


class Unsuitable(StoreError):
    """The address, the bucket or the key is wrong, or the server lacks something that we rely on."""

    reason = "StoreUnsuitable"


class Damaged(StoreError):
    """A file is missing, or is not what was written."""

    reason = "StoreDamaged"


class NoArchive(StoreError):
    """The run does not exist, or was made without FLEET_ARCHIVE."""

    reason = "NoArchive"


class Conflict(StoreError):
    """Another writer came first, or is at work. Read the object again.

    The write may have taken effect all the same: after a 5xx, the client repeats it, and loses to itself.
    """
