"""All that the core and the features know of each other. Neither imports the other."""

from .context import FleetContext, Hosts, Requests, SyncRequests
from .feature import EVERY_OTHER, Feature, Leadership, Unfinished
from .inflight import MODIFIED, REFETCH, UNREADABLE, InFlight, PendingCommit, host_of
from .shared_values import SharedValues
from .warnings import Warnings

__all__ = [
    "EVERY_OTHER",
    "MODIFIED",
    "REFETCH",
    "UNREADABLE",
    "Feature",
    "FleetContext",
    "Hosts",
    "InFlight",
    "Leadership",
    "PendingCommit",
    "Requests",
    "SharedValues",
    "SyncRequests",
    "Unfinished",
    "Warnings",
    "host_of",
]
