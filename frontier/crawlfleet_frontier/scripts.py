"""Puts the Lua scripts together from their parts, and runs them.

A script names its parts in comments:

    --@include NAME        lib/NAME.lua, once for the whole script
    --@features            every file in features/, each in a scope of its own
    --@after NAME: REASON  in a feature: its hooks run after those of features/NAME.lua
"""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from typing import Any, Literal

import msgspec
from redis.exceptions import NoScriptError, ReadOnlyError

from .errors import translated
from .server import Client, node_of

# "grow" is refused when Redis is full. "update" is not, so a full Redis can be stopped and emptied.
Access = Literal["read", "update", "grow"]

_FLAGS: dict[Access, str] = {"read": " flags=no-writes", "update": " flags=allow-oom", "grow": ""}
_LUA = files(__package__) / "lua"
_INCLUDE = re.compile(r"^--@include (\w+)$", re.MULTILINE)
_FEATURES = re.compile(r"^--@features$", re.MULTILINE)
_AFTER = re.compile(r"^--@after (\w+)", re.MULTILINE)


def binary(data: bytes) -> msgspec.Raw:
    """Bytes for a script's input. Redis's msgpack has no binary type, but takes any bytes as a string."""
    return msgspec.Raw(b"\xdb" + len(data).to_bytes(4) + data)


def unwrapped(raw: msgspec.Raw) -> bytes:
    """What `binary` was given."""
    return bytes(memoryview(raw)[5:])


def call(client: Client, name: str, access: Access, state_key: str, arguments: object) -> Any:
    source, digest = _script(name, access)
    encoded = msgspec.msgpack.encode(arguments)
    with translated():
        try:
            with suppress(NoScriptError):
                return client.evalsha(digest, 1, state_key, encoded)
            return client.eval(source, 1, state_key, encoded)
        except ReadOnlyError:  # After a failover, only a new connection finds the new primary.
            node_of(client, state_key).connection_pool.disconnect(inuse_connections=False)
            raise


def in_order(features: Mapping[str, str]) -> list[str]:
    """The names of the features, given with their code, in an order that keeps each `--@after`."""
    earlier = {name: _AFTER.findall(features[name]) for name in sorted(features)}
    for name, others in earlier.items():
        if unknown := set(others) - features.keys():
            raise LookupError(f"features/{name}.lua runs after {min(unknown)}, which does not exist")
    return list(TopologicalSorter(earlier).static_order())


@cache
def _script(name: str, access: Access) -> tuple[str, str]:
    text = _FEATURES.sub(lambda _: _features(), _read(name))
    source = f"#!lua{_FLAGS[access]}\n{_expand(text, set())}"
    return source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


def _features() -> str:
    names = (file.name.removesuffix(".lua") for file in (_LUA / "features").iterdir())
    features = {name: _read(f"features/{name}") for name in names}
    # What a feature includes must stand outside its scope, where the others can use it too.
    includes = sorted({match[0] for code in features.values() for match in _INCLUDE.finditer(code)})
    return "\n".join([*includes, *(f"do\n{features[name]}end" for name in in_order(features))])


def _expand(text: str, included: set[str]) -> str:
    def library(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return _expand(_read(f"lib/{match[1]}"), included)

    return _INCLUDE.sub(library, text)


def _read(path: str) -> str:
    return _LUA.joinpath(f"{path}.lua").read_text(encoding="utf-8")
