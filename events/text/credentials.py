"""Masks credentials in text. All that comes from a cluster passes through here before it is parsed or stored.

Masking keeps the number of lines, and masking twice gives what masking once does, so two copies of a log still merge.
Each pattern begins with literal text, which `re` finds many times quicker than it tries alternatives.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

MASK = "***"

_NAME_ENDINGS = (
    *("password", "passwd", "pwd", "passphrase", "_pass", ".pass", "storepass", "keypass"),
    *("secret", "token", "credential", "credentials", "signature", "&sig", "?sig", ";sig"),
    *(
        f"{kind}{joint}key"
        for kind in ("secret", "access", "api", "account", "private", "encryption")
        for joint in ("", ".", "_", "-")
    ),
)
_QUOTED = r""""[^"\n]*"?|'[^'\n]*'?"""
# Punctuation can be part of a password. It ends one only before a space or the next field, as in a summary line,
# where a line break is written as \n.
_BARE = r"""(?:[^\s"',;&\\)\]}]|[,;&"')\]}](?![,;&.:"')\]}]{0,8}+(?:\s|\Z|[\w.-]{1,80}=))|\\(?![nr]))++"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"


def _after_name(closing: str) -> str:
    """Looks behind for a credential's name. Most names are ruled out by their last two letters."""
    letters = ("".join(sorted({ending[at] for ending in _NAME_ENDINGS})) for at in (-2, -1))
    classes = "".join(f"[{some}{some.upper()}]" for some in letters)
    last = "|".join(sorted({ending[-2:] for ending in _NAME_ENDINGS}))
    endings = "|".join(f"(?<={re.escape(ending)}{closing})" for ending in _NAME_ENDINGS)
    return f"(?<={classes}{closing})(?i:(?<=(?:{last}){closing})(?:{endings}))"


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    """What a text must hold for a pattern to be worth trying, and the pattern, whose group is what stays."""
    patterns = [
        ("=", f"(={_after_name('=')}){_VALUE}"),
        ('"', rf"""("{_after_name('"')} ?: ?")(?:[^"\\\n]|\\.)+"""),
        (
            "assword",
            rf"(assword(?:(?<=--password) +(?!-)|: +| += +|</name>[ \t]*<value>))(?:[^\s<]+(?=</value>)|{_VALUE})",
        ),
        ("z", rf"(uthorization[:=\" ]{{1,4}}(?:Basic|Bearer|Negotiate) +){_BARE}"),
        ("@", r"(://[^\s/:@]{1,200}:)(?!\d{1,5}[/,])[^\s@]{1,200}+(?=@)"),
        ("", rf"(digest:[\w.@-]{{1,200}}:){_BARE}"),
        ("z", rf"(fs\.azure\.(?:account\.key|account\.oauth2\.client\.secret|sas)\.[\w.-]{{1,200}}=){_VALUE}"),
    ]
    return [(needed, re.compile(pattern, re.ASCII)) for needed, pattern in patterns]


def masked(text: str) -> str:
    for needed, pattern in _patterns():
        if needed in text:
            text = pattern.sub(_with_mask, text)
    return text


def _with_mask(found: re.Match[str]) -> str:
    """`re` would look up a template at every call, which for a short text takes longer than the search."""
    return found[1] + MASK


_masked_value = lru_cache(maxsize=256)(masked)  # Most values in a poll repeat another's.


def masked_fields(data: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _masked_value(value) if isinstance(value, str) else value for name, value in data.items()}
