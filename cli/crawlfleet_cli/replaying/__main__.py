"""One worker of a replay. Its argument is the file with its assignment."""

from crawlfleet_worker.bootstrap import process
from crawlfleet_worker.core.hooks import in_order
from crawlfleet_worker.features import FEATURES

from ..sandbox import guard
from ..sandbox.answers import NoWaits
from .worker import WholeArchive

guard.enter()
FEATURES[:] = in_order([*FEATURES, NoWaits, WholeArchive])
process.main()
