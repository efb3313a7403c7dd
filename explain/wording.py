"""The phrases that `why` and `report` share. Sizes stay in MB, as the log and the settings have them."""

import re
from collections.abc import Iterable

from clew.core.state.sizes import Size, resources_in

_JAVA_PACKAGE = re.compile(r"\b(?:[a-z]\w*+\.){2,}+(?=[A-Z]\w*+)")
_WIKI_HINT = re.compile(r";? For more details see: +http\S+")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 3) -> str:
    """Without repeats, in the order given."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        return f"{', '.join(distinct[:most])} and {len(distinct) - most:,} more"
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))


def custom_amounts(size: Size) -> list[str]:
    return [f"{amount} {name}" for name, amount in resources_in(size).items()]


def size_words(size: Size, with_vcores: bool = True) -> str:
    vcores = [f"{size[1]} vcore{'' if size[1] == 1 else 's'}"] * with_vcores
    return listing([f"{size[0]} MB", *vcores, *custom_amounts(size)], most=10)


def as_clause(text: str, width: int = 200) -> str:
    """A message from Hadoop as a clause: on one line, with no stack, package names or full stop."""
    message = re.split(r"\n\s*at ", text[:4000], maxsplit=1)[0]
    plain = " ".join(_WIKI_HINT.sub("", _JAVA_PACKAGE.sub("", message)).split()).rstrip(".;: ")
    return plain if len(plain) <= width else plain[: width - 1].rstrip() + "…"


def sentence(clause: str) -> str:
    """Only our own words get a capital: an id or a user's name must stay as it can be typed."""
    if clause.partition(" ")[0] in ("a", "an", "all", "every", "it", "its", "no", "nothing", "only", "the", "user"):
        clause = clause[0].upper() + clause[1:]
    return clause if clause.endswith(("…", "!", "?")) else clause + "."
