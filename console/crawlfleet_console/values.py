"""Scraped values as a page shows them."""

import json
import re

from markupsafe import Markup

from .text import harmless


def plain(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def marked(text: str, wanted: str, length: int) -> Markup:
    """At most `length` characters, chosen so that the first match is among them."""
    text, pattern = harmless(text), re.compile(f"({re.escape(wanted)})", re.IGNORECASE)
    first = pattern.search(text) if wanted else None
    start = max(0, first.start() - length // 3) if first and first.end() > length else 0
    shown = "…" * bool(start) + text[start : start + length] + "…" * (start + length < len(text))
    parts = enumerate(pattern.split(shown) if wanted else [shown])
    return Markup().join(Markup("<mark>{}</mark>").format(part) if odd % 2 else part for odd, part in parts)
