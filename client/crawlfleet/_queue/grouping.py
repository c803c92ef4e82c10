"""Groups URLs by their shape, so that a trap is one large group. Each group's name is a regular expression.

A URL is a row of steps: its site, each segment of its path, and its query. Numbers and the values of
arguments never tell two URLs apart. Where URLs that begin alike go on in many ways, the rare ways merge.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

_URL = re.compile(r"([a-zA-Z0-9]{1,20}://)([^/?]*)([^?\n]*)(?:\?(.*))?")
_NUMBER, _VALUE = re.compile(r"[0-9]+"), re.compile(r"=[^&]*")
_ESCAPES = {ord(sign): f"\\{sign}" for sign in "\\.^$*+?()[]{}|"}

_DEEPEST, _LONGEST_STEP, _LONGEST_SITE, _MOST_NUMBERS = 4, 40, 100, 3
_FEW_WAYS = 8
# The share below which a way is rare. Sites and their first folders are what a person knows a crawl by.
_RARE_AT_TOP, _RARE_BELOW = 0.02, 0.2
_ANY_SITE, _ANY_SEGMENT, _ANY_QUERY, _ANY_REST = r"^\w+://[^/?]*", "/[^/?]*", r"\?.*", "/.*"

# The regular expressions of one step, each wider than the one before.
_Step = tuple[str, ...]


@dataclass(frozen=True)
class Group:
    regex: str | None  # None for seeds that are not URLs.
    requests: int
    example: str


class _Shape(NamedTuple):
    """A URL whose numbers are all 0, and whose arguments have no values."""

    scheme: str
    site: str
    path: str
    query: str | None


@dataclass
class _Row:
    """The URLs of one shape."""

    example: str
    steps: list[_Step]
    weight: float = 0
    count: int = 0


def grouped(urls: Iterable[tuple[str, float]]) -> list[Group]:
    """Each URL comes with the number of requests that it stands for. The largest group is first."""
    by_shape: dict[_Shape | None, _Row] = {}
    for url, weight in urls:
        if not (row := by_shape.get(shape := _shape_of(url))):
            row = by_shape[shape] = _Row(url, _steps(shape) if shape else [])
        row.weight += weight
        row.count += 1
    others = by_shape.pop(None, None)
    groups = list(_split(list(by_shape.values()), 0, ""))
    if others:
        groups.append(_group(None, [others]))
    return sorted(groups, key=lambda group: (-group.requests, group.regex or ""))


def regex_of_host(name: str) -> str:
    return rf"^\w+://{_escaped(name)}([:/?]|$)"


def _split(rows: list[_Row], depth: int, regex: str) -> Iterator[Group]:
    least = sum(row.weight for row in rows) * (_RARE_AT_TOP if depth < 2 else _RARE_BELOW)
    ways, width = _ways(rows, depth, 0), 0
    while len(ways) > _FEW_WAYS and width < 2:
        width += 1
        rare = [way for way, own in ways.items() if _is_rare(own, least)]
        merged = [row for way in rare for row in ways.pop(way)]
        for way, own in _ways(merged, depth, width).items():
            ways.setdefault(way, []).extend(own)
    for way, own in ways.items():
        if len(own[0].steps) == depth + 1:
            yield _group(regex + way, own)
        else:
            yield from _split(own, depth + 1, regex + way)


def _is_rare(rows: list[_Row], least: float) -> bool:
    return sum(row.count for row in rows) == 1 or sum(row.weight for row in rows) < least


def _ways(rows: list[_Row], depth: int, width: int) -> dict[str, list[_Row]]:
    ways = defaultdict[str, list[_Row]](list)
    for row in rows:
        step = row.steps[depth]
        ways[step[min(width, len(step) - 1)]].append(row)
    return ways


def _group(regex: str | None, rows: list[_Row]) -> Group:
    return Group(regex, round(sum(row.weight for row in rows)), rows[0].example)


def _shape_of(url: str) -> _Shape | None:
    if not (parts := _URL.fullmatch(url)):
        return None
    scheme, site, path, query = parts.groups()
    return _Shape(scheme, site, _NUMBER.sub("0", path), query and _VALUE.sub("=", query))


def _steps(shape: _Shape) -> list[_Step]:
    scheme, site, path, query = shape
    segments = path.split("/", _DEEPEST + 1)[1:]
    steps = [_site(scheme, site), *map(_segment, segments[:_DEEPEST])]
    if segments[_DEEPEST:]:
        return [*steps, (_ANY_REST,)]
    return [*steps, ("$",) if query is None else _query(query)]


def _site(scheme: str, site: str) -> _Step:
    if len(site) > _LONGEST_SITE:
        return (_ANY_SITE,)
    start, domain = f"^{_escaped(scheme)}", site.partition(".")[2]
    subdomains = rf"{start}[^/?]*\.{_escaped(domain)}" if "." in domain else _ANY_SITE
    return start + _escaped(site), subdomains, _ANY_SITE


def _segment(text: str) -> _Step:
    if text.count("0") > _MOST_NUMBERS or len(text) > _LONGEST_STEP:  # It is an ID, or a title.
        return (_ANY_SEGMENT,)
    return "/" + _escaped(text).replace("0", r"\d+"), _ANY_SEGMENT


def _query(text: str) -> _Step:
    regex = _escaped(text).replace("=", "=[^&]*")
    return (_ANY_QUERY,) if len(regex) > 2 * _LONGEST_STEP else (rf"\?{regex}$", _ANY_QUERY)


def _escaped(text: str) -> str:
    """`re.escape` also escapes dashes and the like, which makes a pattern hard to read."""
    return text.translate(_ESCAPES)
