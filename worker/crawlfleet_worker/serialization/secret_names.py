"""Tells by its name whether a field, a header, a cookie or a setting holds a credential."""

import re
from collections.abc import Mapping
from enum import Flag, auto
from functools import lru_cache
from urllib.parse import unquote_plus


class Kind(Flag):
    NONE = 0
    PASSWORD = auto()
    KEY = auto()  # An API key or a token, which a site may also give out.
    CSRF = auto()  # It is of no use without its cookie, and it stands in pages.
    LOGIN = auto()  # A credential in a header, a cookie or a setting. In a URL it may be a page's cursor.
    PUBLIC = auto()  # The user has said that it is none.

    FIELD = PASSWORD | KEY | CSRF


# Two requests that differ only in a secret field count as one, so `token`, `key` and `session` are none.
_PATTERNS = {
    Kind.PASSWORD: r"pass_?(word|wd|phrase|code|wort)|kennwort|mot_?de_?passe|contrase|wachtwoord"
    r"|(^|_)((user|login)?(pass|pwd?)|psw|otp|secret|senha)\d?$",
    Kind.KEY: r"(api|app|access|secret|private|subscription|auth)_?key$"
    r"|(^|_)(authorization|jwt|jsessionid|phpsessid)$"
    r"|(^|_)(access|refresh|id|o?auth|api|session|bearer|private|security)_?token$",
    Kind.CSRF: r"[cx]srf|(authenticity|verification)_token$",
    Kind.LOGIN: r"(sess|session|auth)_?(id)?$|(^|_)[a-z]?sid$|^(s?sess_?[0-9a-f]|aspsessionid|remember_)"
    r"|logged_in|^(?!.*(page|next|prev|continu|cursor|scroll|sync)).*token$",
}
_SETTING_ENDING = re.compile(r"(pass[a-z]*|pwd?|secret|key|token|jwt|authorization)\d?$", re.IGNORECASE)
# SHOP_KEY may be a credential where SORT_KEY is none, so the value decides: it has random letters and digits.
_LONGEST_KEY = 200
_KEY_NAME = re.compile(r"(?i)(?:^|_)key\d?$")
_KEY_VALUE = re.compile(r"(?=[\w+/=.:-]{16,}$).*?(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{12}")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+")


class SecretNames:
    """`chosen` says of some names whether they are secret, in any letter case."""

    def __init__(self, chosen: Mapping[str, bool]) -> None:
        self._chosen = {name.lower(): is_secret for name, is_secret in chosen.items()}
        self.kind_of = lru_cache(4096)(self._kind_of)

    def is_secret_setting(self, name: str, value: str = "") -> bool:
        """API_KEY and `password` are, and PASSWORD_FIELD is not."""
        if (is_secret := self._chosen.get(name.lower())) is not None:
            return is_secret
        if _KEY_NAME.search(name) and _KEY_VALUE.match(value[:_LONGEST_KEY]):
            return True
        is_named_so = self.kind_of(name.encode()) in (Kind.PASSWORD, Kind.KEY, Kind.LOGIN)
        return is_named_so and _SETTING_ENDING.search(name) is not None

    def _kind_of(self, encoded: bytes) -> Kind:
        name = unquote_plus(encoded.decode(errors="replace"))
        if (is_secret := self._chosen.get(name.lower())) is not None:
            return Kind.KEY if is_secret else Kind.PUBLIC
        words = _WORD_START.sub("_", name).strip("_").lower()
        return next((kind for kind, pattern in _PATTERNS.items() if re.search(pattern, words)), Kind.NONE)
