"""Values as a person reads them. Much of the text comes from web sites."""

import re
from datetime import UTC, datetime

from markupsafe import Markup

# Control characters, those that turn the direction of writing, and those that UTF-8 cannot carry.
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PASSWORD_IN_URL = re.compile(r"""(://[^/\s:@"]*:)[^/\s"]+(?=@)""")
_URL = re.compile(r"https?://[^/\s]\S*")
_WEB_ADDRESS = re.compile(r"https?://[^/\s@]+(/\S*)?", re.IGNORECASE)
_CODE = re.compile(r"`([^`\n]+)`")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def harmless(text: str) -> str:
    """Text that shows as it reads, without the password of any URL. It still needs escaping."""
    return _PASSWORD_IN_URL.sub(r"\1***", _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def finalize(value: object) -> object:
    """Jinja passes it all that a template prints."""
    if value is None:
        return ""
    return value if isinstance(value, Markup | int) else harmless(str(value))


def shortened(text: str, length: int) -> str:
    """A URL that is cut before its @ would keep its password."""
    text = harmless(text)
    return text if len(text) <= length else text[:length] + "…"


def sentence(text: str) -> str:
    """The client's errors are made to follow "error:"."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", ":")) else ".")


def prose(text: str) -> Markup:
    """With `code` set as code."""
    parts = enumerate(_CODE.split(harmless(text)))
    return Markup().join(Markup("<code>{}</code>").format(part) if odd % 2 else part for odd, part in parts)


def lines(text: str) -> list[str]:
    """Those of a text area that are not blank."""
    return [line.strip() for line in text.splitlines() if line.strip()]


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def is_web_address(text: object) -> bool:
    """Whether it is safe to link to."""
    return isinstance(text, str) and bool(_WEB_ADDRESS.fullmatch(text)) and harmless(text) == text


def number(value: float) -> str:
    return f"{value:,.1f}" if isinstance(value, float) and value < 100 else f"{value:,.0f}"


def duration(seconds: float) -> str:
    unit, size = next((one for one in _UNITS if seconds >= 2 * one[1]), _UNITS[-1])
    return f"{max(0, seconds) / size:,.0f} {unit}"


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return f"{duration(seconds)} ago" if seconds > -1 else f"in {duration(-seconds)}"


def clock(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S %Z}"
