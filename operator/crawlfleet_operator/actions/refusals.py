"""Words the API server's refusal of a child for the status."""

from collections.abc import Iterator
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from ..crawl import Object
from ..kube.api import UNCONVERTED, Refused


def explained(child: Object, error: Refused) -> str:
    if UNCONVERTED in str(error) and (wrong := sorted(set(_wrong_quantities(child)))):
        kind, name = child["kind"], child["metadata"]["name"]  # The API server names no field and no value.
        return f'{kind} "{name}" has {" and ".join(wrong)}. A quantity is written as 500m, 2, 512Mi or 1G.'
    first, *others = str(error).splitlines() or [""]
    return "\n".join([first, *sorted(others)])  # They come in any order, and each order would be news.


def _wrong_quantities(part: Any) -> Iterator[str]:
    if isinstance(part, list):
        for entry in part:
            yield from _wrong_quantities(entry)
    elif isinstance(part, dict):
        for name, value in part.items():
            if name in ("requests", "limits") and isinstance(value, dict):
                yield from (f"{name}.{key}: {one}" for key, one in value.items() if not _is_quantity(one))
            elif name == "sizeLimit" and not _is_quantity(value):
                yield f"{name}: {value}"
            else:
                yield from _wrong_quantities(value)


def _is_quantity(value: object) -> bool:
    try:
        parse_quantity(text := str(value))
    except ValueError:
        return False
    return " " not in text and not text.endswith("K")  # The library takes these, and Kubernetes does not.
