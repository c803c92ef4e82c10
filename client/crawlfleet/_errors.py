"""The public exceptions."""


class Error(Exception):
    """The message names the thing, the cause and the next step."""


class NotFound(Error):
    """There is no such crawl, run, archive or archived response."""


class Forbidden(Error):
    """The caller's Kubernetes role does not allow it."""


class Unavailable(Error):
    """The cluster, Redis or the store does not answer, which may pass by itself."""


class Incomplete(Error):
    """The items are not, or may not be, all that the crawl gives. Or an archive is not whole."""


class NoSuchRun(NotFound):
    """Private: it tells a run that is gone from a Kubernetes object that is."""


class OutOfReach(Unavailable):
    """Private: the operator reaches the Crawl's Redis, and this machine has no way there."""
