"""The hosts that the built-in spider may fetch from."""

from functools import lru_cache
from urllib.parse import urlsplit


class Scope:
    """Where the crawl may go. A domain takes in its subdomains."""

    def __init__(self, allowed_domains: list[str], start_urls: list[str]) -> None:
        self._is_given = bool(allowed_domains)
        self._domains = {domain.lower() for domain in allowed_domains} or set(map(_hostname, start_urls))

    def allows(self, url: str, coming_from: str) -> bool:
        """With no `allowedDomains`, a pushed URL brings its own host into the scope."""
        if not url.startswith(("http://", "https://")):
            return False
        domains = _domains_of(origin_of(url))
        return not self._domains.isdisjoint(domains) or (
            not self._is_given and _hostname(coming_from) in domains
        )


def origin_of(url: str) -> str:
    """All that comes before the path, and at times more."""
    return "/".join(url.split("/", 3)[:3])


def _hostname(url: str) -> str:
    return _domains_of(origin_of(url))[0]


@lru_cache(4096)
def _domains_of(origin: str) -> tuple[str, ...]:
    """The host, and then each domain that it is in."""
    labels = (urlsplit(origin).hostname or "").split(".")
    return tuple(".".join(labels[first:]) for first in range(len(labels)))
