"""URLs as a person is shown them, and the regular expressions that a person chooses them by."""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from .errors import FrontierError

MAX_LENGTH = 500
_MAX_INSTRUCTIONS = 2000  # At worst, RE2 takes each of them for each byte of a URL.

# The second kind has a slash in its password. In http://host:8080/@name, what follows the colon is a port.
_LOGIN = re.compile(r"(?<=://)(?:[^/?#\s]*|[^/?#\s:@\[]*:(?!\d{1,5}[/?#])[^@\s]{0,300})@")
_SECRET_ARGUMENT = re.compile(r"(?i)((?:password|passwd|pwd|secret|api[_-]?key)=)[^&#\s]+")

Matcher = Callable[[str], bool]


def shown(url: str) -> str:
    """Without its user and password, and without the value of an argument that is named like a secret."""
    if "@" in url:
        url = _LOGIN.sub("", url)
    return _SECRET_ARGUMENT.sub(r"\1***", url) if "=" in url else url


def shown_host(name: str) -> str:
    """A spider may name a download slot after a proxy, with its password."""
    return name.rpartition("@")[2][:253]


@lru_cache(maxsize=64)
def matcher(pattern: str) -> Matcher:
    """Says whether the pattern is found anywhere in a URL as it is `shown`, in time linear in its length."""
    import re2

    if len(pattern) > MAX_LENGTH:
        raise FrontierError(f"the regular expression has {len(pattern):,} characters, over {MAX_LENGTH}")
    if _LOGIN.search(pattern):
        raise FrontierError("URLs are matched without their user and password, so leave those out")
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        advice = "The syntax is RE2's, which has no lookaround and no backreferences"
        if pattern.startswith("*"):
            advice = "It is looked for anywhere in a URL, so leave out a wildcard * at its start and its end"
        raise FrontierError(f"the regular expression is not valid: {cause}. {advice}") from None
    if compiled.programsize > _MAX_INSTRUCTIONS:
        raise FrontierError("the regular expression is too complex. Write + in place of a large count in {}")
    if pattern.isascii() and " " not in pattern:
        return lambda url: compiled.search(url.encode(errors="replace")) is not None

    def matches(url: str) -> bool:
        """Scrapy percent-encodes such characters, but a browser shows them, and a seed may hold them."""
        raw = url.encode(errors="replace")
        return bool(compiled.search(raw) or compiled.search(unquote_to_bytes(raw)))

    return matches
