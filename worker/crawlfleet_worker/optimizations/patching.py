"""How a speed-up takes the place of a library's code, and tells that code from the user's."""

from collections.abc import Callable
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[[Any], Any]) -> None:
    """Replaces an attribute with what `wrapper` makes of it. Where it is missing, the speed-up stays off."""
    if real := getattr(owner, name, None):
        setattr(owner, name, wrapper(real))


def is_scrapys(component: Any) -> bool:
    """For an object, a bound method or a function. A user's subclass is the user's."""
    owner = getattr(component, "__self__", component)
    return str(getattr(owner, "__module__", "")).startswith(("scrapy.", "crawlfleet_worker."))
