"""How a speed-up takes the place of a library's code, and tells that code from the user's."""

from collections.abc import Callable
from types import FunctionType, GenericAlias
from typing import Any

_LIBRARIES = ("scrapy.", "parsel.", "itemloaders", "crawlfleet_worker.")


def wrap(owner: object, name: str, wrapper: Callable[[Any], Any]) -> None:
    """Replaces an attribute with what `wrapper` makes of it. Where it is missing, the speed-up stays off."""
    if real := getattr(owner, name, None):
        setattr(owner, name, wrapper(real))


def is_scrapys(component: Any) -> bool:
    """For an object, a bound method or a function. A user's subclass is the user's."""
    owner = getattr(component, "__self__", component)
    return str(getattr(owner, "__module__", "")).startswith(("scrapy.", "crawlfleet_worker."))


def is_untouched(*classes: type) -> bool:
    """Whether no method or property of these classes, or of their bases, comes from the user."""
    members = (
        member
        for cls in classes
        for base in cls.__mro__
        if base.__module__ not in ("builtins", "typing", "abc")
        for member in vars(base).values()
    )
    return all(map(is_stock, members))


def is_stock(member: Any) -> bool:
    """`functools.wraps` copies a function's `__module__`, so this asks whose globals it has."""
    if isinstance(member, property):
        return is_stock(member.fget) and is_stock(member.fset)
    if isinstance(member, staticmethod | classmethod):
        return is_stock(member.__func__)
    if type(member) is FunctionType:
        return str(member.__globals__.get("__name__")).startswith(_LIBRARIES)
    return isinstance(member, type | GenericAlias) or not callable(member)
