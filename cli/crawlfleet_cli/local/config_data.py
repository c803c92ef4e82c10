"""What a Crawl's pods would get from the ConfigMaps and Secrets in the same file."""

import base64
import os
import re

from msgspec import Struct

from crawlfleet_operator.crawl import Object, Spec

from ..errors import CommandError
from ..terminal import note
from .documents import convert, without_nulls

_KEY = re.compile(r"(?!\.\.|\.$)[\w.-]+", re.ASCII)


class _ConfigData(Struct, rename="camel"):
    """A ConfigMap or a Secret."""

    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}
    string_data: dict[str, str] = {}


class _Reference(Struct):
    name: str
    key: str = ""
    optional: bool = False


class _Source(Struct, rename="camel"):
    secret_key_ref: _Reference | None = None
    config_map_key_ref: _Reference | None = None


class _Variable(Struct, rename="camel"):
    name: str
    value: str = ""
    value_from: _Source | None = None


class _Variables(Struct, rename="camel"):
    prefix: str = ""
    secret_ref: _Reference | None = None
    config_map_ref: _Reference | None = None


def contents_of(objects: list[Object], kind: str, name: str) -> dict[str, bytes] | None:
    for one in objects:
        if one.get("kind") == kind and one["metadata"].get("name") == name:
            given = convert(without_nulls(one), _ConfigData, f"{kind} {name}")
            try:
                data = {
                    key: base64.b64decode(text) if kind == "Secret" else text.encode()
                    for key, text in given.data.items()
                }
                data |= given.binary_data | {key: text.encode() for key, text in given.string_data.items()}
            except ValueError as error:
                raise CommandError(f"{kind} {name}: its data cannot be decoded: {error}.") from None
            if odd := [key for key in data if not _KEY.fullmatch(key)]:
                raise CommandError(
                    f'{kind} {name}: "{odd[0]}" is no valid key. It must be a plain file name.'
                )
            return data
    return None


def environment_of(spec: Spec, objects: list[Object]) -> dict[str, str]:
    """What the file does not hold must come from the user's own environment."""
    env: dict[str, bytes] = {}
    for group in convert(spec.workers.env_from, list[_Variables], "spec.workers.envFrom"):
        kind, named = (
            ("Secret", group.secret_ref) if group.secret_ref else ("ConfigMap", group.config_map_ref)
        )
        if named and (contents := contents_of(objects, kind, named.name)) is not None:
            env |= {group.prefix + key: value for key, value in contents.items()}
        elif named and not named.optional:
            note(f"{kind} {named.name} is not in the file: its variables must be in your environment")
    for variable in convert(spec.workers.env, list[_Variable], "spec.workers.env"):
        if not (source := variable.value_from):
            env[variable.name] = variable.value.encode(errors="replace")
            continue
        kind, named = (
            ("Secret", source.secret_key_ref)
            if source.secret_key_ref
            else ("ConfigMap", source.config_map_key_ref)
        )
        if named and named.key in (contents := contents_of(objects, kind, named.name) or {}):
            env[variable.name] = contents[named.key]
        elif variable.name not in os.environ and not (named and named.optional):
            raise CommandError(
                f"spec.workers.env: {variable.name} comes from the cluster. "
                "Set it in your environment, or add its Secret or ConfigMap to the file."
            )
    return {name: os.fsdecode(value) for name, value in env.items()}
