"""Keeps of a text only what is known to be Hadoop's: its words, ids and figures. Names become their stand-ins.

Nothing is looked for in order to be removed. What is not recognised is dropped, with the few words around it, since
those may belong to the same sentence of somebody's own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from clew.events.memo import Memo
from clew.explain.extract.hadoop_words import HADOOP_WORDS
from clew.explain.extract.stand_ins import HADOOP_ID, IPV4, StandIns

DROPPED = "…"

_SHORTEST_RUN = 3
_TOKEN = re.compile(
    r"""(?P<address>(?<![\w:])(?=[\w:]*::|(?:\w+:){7})[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,7}(?![\w:]))
    | (?P<url>[A-Za-z][\w+.-]{0,20}:/[^,;'"<>)\]]*)
    | (?P<escape>\\[nrt])
    | (?P<word>[^\x00-\x20!-\#&-*,:-?\[-^`{-\x7f]+)(?P<port>:[0-9]{1,5}(?![0-9]))?""",
    re.VERBOSE,
)
_FIGURE = re.compile(
    r"[-+]?(?:[0-9]{1,13}(?:\.[0-9]{1,18})?(?:E-?[0-9]{1,3})?|9223372036854775807)(?:%|w|m?s|[kKmMgGtT][bBi]?)?"
    r"|[0-9]{4}-[01][0-9]-[0-3][0-9](?:T[0-2][0-9])?|[0-9]{2}/[01][0-9]/[0-3][0-9]|[-+/.%$@~_]*"
)
_PLAIN_PIECE = re.compile(rf"[0-2][0-9](?::[0-5][0-9]){{2}},[0-9]{{3}}|(?:container=)?{HADOOP_ID.pattern},?")
"""The commonest pieces that seldom repeat, which need no closer look."""
_JAVA_EXCEPTION = re.compile(r"((?:java|javax|org\.apache)(?:\.\w+)*?)[.$][A-Z][A-Za-z]{2,40}(?:Exception|Error)")
_ORDINARY = re.compile(r"\W*(?:[A-Za-z][a-z]*|[0-9.]+)?\W*")
_LONG_NUMBER = re.compile(r"\W*[0-9]{4,}\W*")


class FreeText:
    def __init__(self, names: StandIns) -> None:
        self._names = names
        self._word = lru_cache(maxsize=50_000)(self._kept_word)
        self._piece = Memo(self._redacted_piece).__getitem__
        self._long_names: dict[str, str] = {}
        self._lengths = defaultdict[str, set[int]](set)
        for name in [name for name in names.roles if not re.fullmatch(r"[\w.@$/+~%-]*[\w$]", name) and len(name) > 2]:
            for spelt in {name, name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")}:  # As in a summary.
                self._long_names[spelt] = name
                self._lengths[spelt[:3]].add(len(spelt))
        self._beginning = re.compile("|".join(map(re.escape, self._lengths)))

    def text(self, text: str) -> str:
        """It keeps the number of lines."""
        lines = "".join(self._without_long_names(text)).split("\n")
        return "\n".join(map(self._line, lines))

    def words(self, text: str) -> str:
        """For a field that has no names in it, such as a logger or an operation."""
        return re.sub(r"[^ .$:]+", lambda found: found[0] if self._is_hadoops(found[0]) else DROPPED, text)

    def _without_long_names(self, text: str) -> Iterator[str]:
        """A name of several words goes as a whole, as each of them may be one of Hadoop's."""
        done = at = 0
        while self._lengths and (found := self._beginning.search(text, at)):
            start, at = found.start(), found.start() + 1
            for length in sorted(self._lengths[found[0]], reverse=True):
                if name := self._long_names.get(spelt := text[start : start + length]):
                    yield text[done:start] + self._names.name(name) + "\n" * spelt.count("\n")
                    done = at = start + length
                    break
        yield text[done:]

    def _line(self, line: str) -> str:
        pieces = list(map(self._piece, line.split(" ")))
        if DROPPED not in (joined := " ".join(pieces)):
            return joined
        kept: list[str] = []
        pieces = [DROPPED if _LONG_NUMBER.fullmatch(piece) else piece for piece in pieces]
        for is_dropped, group in groupby(pieces, lambda piece: DROPPED in piece and bool(_ORDINARY.fullmatch(piece))):
            run = list(group)
            is_short = sum(piece[:1].isalpha() for piece in run) < _SHORTEST_RUN and DROPPED not in "".join(run)
            kept += [DROPPED if is_dropped or (is_short and _ORDINARY.fullmatch(one)) else one for one in run]
        return re.sub(rf"{DROPPED}(?: {DROPPED})+", DROPPED, " ".join(kept))

    def _redacted_piece(self, piece: str) -> str:
        if _PLAIN_PIECE.fullmatch(piece):
            return piece
        if "\t" in piece and ":/" not in piece:  # An audit line's fields repeat, and only a URL goes on past a tab.
            return "\t".join(map(self._piece, piece.split("\t")))
        return _TOKEN.sub(self._token, piece)

    def _token(self, found: re.Match[str]) -> str:
        if found["escape"]:
            return found[0]
        if found["address"]:
            return self._names.name(found[0], "host") if found[0] != "::" else found[0]
        if found["url"]:
            return "/" + self._names.name(found[0].rstrip("."), "path")
        word, port = found["word"].rstrip("."), found["port"] or ""
        dots = found["word"][len(word) :]
        following = found.string[found.end("word") : found.end("word") + 1]
        is_label = following == "=" or (following == ":" and word in ("memory", "vCores"))
        kept = word if is_label and self._is_hadoops(word) else self._word(word)
        if kept is None and port and not dots:
            kept = self._names.name(word, "host") if "." in word else DROPPED
        return DROPPED if kept is None else kept + dots + port

    def _kept_word(self, word: str) -> str | None:
        names = self._names
        if _FIGURE.fullmatch(word) and (word not in names.roles or (len(word) < 5 and names.roles[word] != "user")):
            return word
        if word in names.roles:
            return names.name(word)
        if HADOOP_ID.fullmatch(word) or names.is_stand_in(word) or self._is_hadoops(word):
            return word
        if IPV4.fullmatch(word):
            return names.name(word, "host")
        if "/" in word:
            return self._with_slashes(word)
        if word.startswith("root.") and all(self._is_queue(part) for part in word.split(".")[1:]):
            return names.queue(word)
        if self._is_queue(word):
            return names.queue(word)
        return self._dotted(word)

    def _is_hadoops(self, word: str) -> bool:
        return word.isascii() and (word.lower() in HADOOP_WORDS or (word.isdecimal() and len(word) < 4))

    def _is_queue(self, part: str) -> bool:
        return part == "default" or part in self._names.roles or part.replace("_dot_", ".") in self._names.roles

    def _with_slashes(self, word: str) -> str:
        """A rack, or a host with its address. Anything else is a path, of which only the program `java` is kept."""
        parts, roles = word.split("/"), self._names.roles
        if all(part in ("", "default-rack") or IPV4.fullmatch(part) or part in roles for part in parts):
            return "/".join(self._names.name(part, "host") for part in parts)
        if len(parts) == 2 and IPV4.fullmatch(parts[1]):
            return "/".join(self._names.name(part, "host") for part in parts)
        return "/" * word.startswith("/") + self._names.name(word, "path") + "/java" * (parts[-1] == "java")

    def _dotted(self, word: str) -> str | None:
        """A class or a property of Hadoop's or Java's, or two words with no space after the full stop."""
        exception = _JAVA_EXCEPTION.fullmatch(word)
        parts = re.split(r"[.$]", exception[1] if exception else word)
        if len(parts) < 2 or not all(not part or self._is_hadoops(part) for part in parts):
            return None
        is_code = word.startswith(("java.", "javax.", "org.apache.", "sun.", "yarn.", "mapreduce.", "resourcemanager."))
        return word if is_code or not (word.islower() or any(part in self._names.roles for part in parts)) else None
