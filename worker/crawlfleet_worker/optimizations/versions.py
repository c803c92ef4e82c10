"""The versions of the libraries whose code the speed-ups stand in for."""

import logging
from functools import cache
from importlib.metadata import version

logger = logging.getLogger(__name__)

# To add a version, run the property tests in tests/worker/optimizations with it.
_CHECKED = {
    "itemloaders": {"1.5"},
    "parsel": {"1.12"},
    "scrapy": {"2.19"},
    "twisted": {"26.10"},
}


@cache
def is_checked(library: str) -> bool:
    """Whether the property tests have compared the speed-ups with the installed version of a library."""
    installed = version(library)
    if ".".join(installed.split(".")[:2]) in _CHECKED[library]:
        return True
    logger.info("Some speed-ups are off, because they have not been checked with %s %s.", library, installed)
    return False
