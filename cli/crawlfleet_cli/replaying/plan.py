"""What the command and its workers tell each other, through files in the sandbox."""

from msgspec import Struct

PLAN, LOOKUP = "replay.json", "lookup.db"
# Lists of requests, which may repeat. A line has the fingerprint, the method and the URL.
LACKING = "lacking"  # The archive had no answer.
VARYING = "varying"  # It had different ones.
REPEATS = "repeats"  # A folder. For each request with several answers, a file with a byte for each asking.

NOT_IN_ARCHIVE = "NotInArchive"


class Plan(Struct):
    store: str  # The folder with the archive.
    crawl: str
    run: int
    has_gaps: bool  # The recorded run left out requests by design.
    is_incremental: bool
    pages: int
