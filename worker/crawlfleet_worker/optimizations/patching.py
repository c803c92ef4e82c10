"""How a speed-up takes the place of a library's code, and tells that code from the user's."""

from collections.abc import Callable
from functools import partial
from types import FunctionType, GenericAlias, MethodType
from typing import Any

_LIBRARIES = (
    *("scrapy.", "parsel.", "itemloaders", "w3lib.", "urllib."),
    *("twisted.", "zope.", "pydispatch.", "crawlfleet_worker."),
)
_PYTHONS = ("builtins", "typing", "abc", "collections.abc")


def wrap(owner: object, name: str, wrapper: Callable[[Any], Any]) -> None:
    """Replaces an attribute with what `wrapper` makes of it. Where it is missing, the speed-up stays off."""
    if real := getattr(owner, name, None):
        setattr(owner, name, wrapper(real))


def is_scrapys(component: Any) -> bool:
    """For an object, a bound method or a function. A user's subclass is the user's."""
    owner = getattr(component, "__self__", component)
    return str(getattr(owner, "__module__", "")).startswith(("scrapy.", "crawlfleet_worker."))


def is_untouched(*subjects: object) -> bool:
    """Whether no method or property of these classes or objects comes from the user."""
    members: list[object] = []
    for subject in subjects:
        cls = subject if isinstance(subject, type) else type(subject)
        for base in cls.__mro__:
            if base.__module__ not in _PYTHONS:
                members += vars(base).values()
        if subject is not cls:
            members += (one for name, one in vars(subject).items() if callable(getattr(cls, name, None)))
    return all(map(is_stock, members))


def is_stock(member: Any) -> bool:
    """`functools.wraps` copies a function's `__module__`, so this asks whose globals it has."""
    if type(member) is FunctionType:
        is_librarys = str(member.__globals__.get("__name__")).startswith(_LIBRARIES)
        return is_librarys and (not hasattr(member, "__wrapped__") or is_stock(member.__wrapped__))
    if isinstance(member, property):
        return is_stock(member.fget) and is_stock(member.fset)
    if isinstance(member, staticmethod | classmethod | MethodType):
        return is_stock(member.__func__)
    if isinstance(member, partial):
        return is_stock(member.func)
    if isinstance(member, type | GenericAlias) or not callable(member):
        return True
    return type(member).__module__.startswith(("builtins", *_LIBRARIES))
