"""markdownify, but for the places where its Markdown would read as other text than the page's."""

import re
from typing import Any

from markdownify import MarkdownConverter

_TAG_START = re.compile(r"<(?=[A-Za-z/!?])")
_LANGUAGE = re.compile(r"lang(?:uage)?-([\w+#-]+)")


def converted(html: str) -> str:
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        bs4_options="lxml",
        sub_symbol="<sub>",
        sup_symbol="<sup>",  # Or else ten squared would be 102.
        code_language_callback=_language,
    )
    return converter.convert(html).strip()


class _Converter(MarkdownConverter):
    def escape(self, text: str, parent_tags: set[str]) -> str:
        return _TAG_START.sub(r"\\<", super().escape(text, parent_tags))  # type: ignore[misc]

    def convert_td(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return str(super().convert_td(el, text.replace("|", r"\|"), parent_tags))  # type: ignore[misc]

    convert_th = convert_td


def _language(pre: Any) -> str | None:
    classes = (name for one in (pre, pre.find("code")) if one for name in one.get("class", ()))
    return next((match[1] for name in classes if (match := _LANGUAGE.fullmatch(name))), None)
