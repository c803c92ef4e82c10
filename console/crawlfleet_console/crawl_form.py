"""Makes a Crawl for the built-in spider from the values of a form."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import yaml

from crawlfleet import Error

from .text import harmless, is_url, lines, shortened

KINDS = {"css": "CSS", "xpath": "XPath", "markdown": "Markdown"}
SCHEDULES = {"": "Once", "@hourly": "Every hour", "@daily": "Every day", "@weekly": "Every week"}

_NAME = re.compile(r"[a-z][-a-z0-9]{0,45}")
_DOMAIN = re.compile(r"[^/*\s]{1,253}")
_COUNT = re.compile(r"[1-9][0-9]{0,8}")
_FIELD_KEY = re.compile(r"(?:field|selector)([0-9]{1,3})")


class Field(NamedTuple):
    name: str
    kind: str
    selector: str
    takes_all: bool


def fields_in(form: Mapping[str, str]) -> list[Field]:
    """Up to the last row that is filled in, and one more."""
    used = (int(match[1]) for key in form if (match := _FIELD_KEY.fullmatch(key)))
    return [
        Field(
            form.get(f"field{row}", "").strip(),
            form.get(f"kind{row}", "css"),
            form.get(f"selector{row}", "").strip(),
            f"all{row}" in form,
        )
        for row in range(max(used, default=0) + 2)
    ]


def crawl_of(form: Mapping[str, str]) -> dict[str, Any]:
    """Raises `Error` for the first value that is wrong."""
    if not _NAME.fullmatch(name := form.get("name", "").strip()):
        raise Error(
            "the name must start with a letter, and have at most 46 small letters, digits and hyphens."
        )
    if (schedule := form.get("schedule", "")) not in SCHEDULES:
        raise Error(f'the form has no schedule "{schedule}".')
    spec = _filled(
        startUrls=_start_urls(form),
        rules=_rules(form),
        schedule=schedule,
        settings=_filled(CLOSESPIDER_PAGECOUNT=_count(form, "pages")),
        workers=_filled(max=_count(form, "workers")),
    )
    spec |= {} if form.get("keep") == "redis" else {"store": {}}
    return {"apiVersion": "crawlfleet.dev/v1", "kind": "Crawl", "metadata": {"name": name}, "spec": spec}


def as_yaml(crawl: dict[str, Any]) -> str:
    text = yaml.safe_dump(crawl, sort_keys=False, allow_unicode=True, width=1 << 30)
    if harmless(text) != text:  # The page would not show what the file has.
        raise Error("the form takes no URL with a password, and no invisible character. Add it to the file.")
    return text


def _start_urls(form: Mapping[str, str]) -> list[str]:
    if not (urls := lines(form.get("urls", ""))):
        raise Error("give at least one start URL.")
    if odd := next((url for url in urls if not is_url(url)), None):
        raise Error(f'the start URL "{shortened(odd, 100)}" is not one http or https URL.')
    return urls


def _rules(form: Mapping[str, str]) -> dict[str, Any]:
    from crawlfleet_worker.runtime.errors import FatalError
    from crawlfleet_worker.spiders import rules

    domains = lines(form.get("domains", ""))
    if odd := next((domain for domain in domains if not _DOMAIN.fullmatch(domain)), None):
        raise Error(
            f'"{shortened(odd, 100)}" is not a bare domain, such as example.com. Its subdomains are included.'
        )
    made = _filled(
        allowedDomains=domains,
        sitemaps="sitemaps" in form,
        render="render" in form,
        follow=_filled(allow=lines(form.get("allow", "")), deny=lines(form.get("deny", ""))),
        extract=_extract(form),
    )
    try:
        rules.check(msgspec.convert(made, rules.Rules))
    except (FatalError, msgspec.ValidationError) as error:
        raise Error(f"see {error}") from None
    return made


def _extract(form: Mapping[str, str]) -> list[dict[str, Any]]:
    fields: dict[str, object] = {}
    for number, field in enumerate(fields_in(form), 1):
        if bool(field.name) != bool(field.selector):
            raise Error(f"field {number} needs both a name and a selector.")
        if field.name in fields:
            raise Error(f'two fields are called "{field.name}".')
        if field.name:
            fields[field.name] = {field.kind: field.selector} | _filled(all=field.takes_all)
    entry = _filled(match=form.get("match", "").strip(), each=form.get("each", "").strip(), fields=fields)
    if entry and not fields:
        raise Error("add a field to take from the pages or elements that you have chosen.")
    return [entry] if entry else []


def _count(form: Mapping[str, str], what: str) -> int | None:
    if (text := form.get(what, "").strip()) and not _COUNT.fullmatch(text):
        raise Error(
            f'the limit on {what} must be a whole number from 1 to 999,999,999, and not "{text[:40]}".'
        )
    return int(text) if text else None


def _filled(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
