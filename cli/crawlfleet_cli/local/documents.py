"""Reads a YAML file of Kubernetes objects as kubectl does."""

import json
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import yaml

from crawlfleet_operator.crawl import Object

from ..errors import CommandError

MAX_BYTES = 16 * 1024 * 1024

_MAX_TOKENS = 2_000_000  # Aliases can make a small file stand for a huge one.


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, keys = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys:
                    raise yaml.MarkedYAMLError(None, None, f'"{key.value}" is given twice', key.start_mark)
                keys.add(key.value)
        return node


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read(file: Path) -> list[Object]:
    """`-` is stdin."""
    with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CommandError(f"it is over {MAX_BYTES >> 20} MB, the limit.")
    try:
        documents = _as_json([one for one in yaml.load_all(data, _Loader) if one is not None])
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise CommandError(f"{place}{error.problem}.") from None
    except yaml.YAMLError as error:
        raise CommandError(f"it is not YAML in UTF-8: {str(error).splitlines()[0]}.") from None
    except (RecursionError, ValueError, TypeError) as error:
        raise CommandError(f"it holds what JSON cannot: {error}.") from None
    objects: list[Any] = []
    for document in documents:
        is_list = isinstance(document, dict) and isinstance(document.get("items"), list)
        objects += document["items"] if is_list else [document]
    if not all(isinstance(one, dict) and isinstance(one.get("metadata"), dict) for one in objects):
        raise CommandError("each document must be a Kubernetes object, with apiVersion, kind and metadata.")
    return objects


def _as_json(documents: list[Any]) -> Any:
    tokens = json.JSONEncoder(allow_nan=False).iterencode(documents)
    text = "".join(islice(tokens, _MAX_TOKENS))
    if next(tokens, None):
        raise CommandError("it holds over a million values, the limit.")
    return json.loads(text)


def without_nulls(value: Any) -> Any:
    """The API server drops them, but for those in `settings`, where one turns a component off."""
    if isinstance(value, list):
        return list(map(without_nulls, value))
    if not isinstance(value, dict):
        return value
    given = {key: one for key, one in value.items() if one is not None}
    return {key: one if key == "settings" else without_nulls(one) for key, one in given.items()}


def convert(value: Any, kind: Any, place: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        raise CommandError(f"{place}{path.rstrip('`')}: {cause}.") from None
