"""Takes the log out of JSON lines and CSV, as JSON layouts, Docker and log collectors write them.

A row holds either a line of the log, or a record's time, level, logger and message as fields.
"""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from itertools import islice

import msgspec

from clew.ingest.files.other_layouts import LEVEL
from clew.ingest.files.prefixes import OPENING
from clew.ingest.files.stamps import TIME, StockHeaders, time_of

Row = Mapping[str, object]
"""Keys are in lower case, without punctuation."""

_MESSAGES = ("raw", "message", "msg", "log", "line", "body", "textpayload", "fullmessage", "shortmessage", "content")
_LOGGERS = ("loggername", "logger", "loglogger", "category", "class", "name")
_LEVELS = ("level", "loglevel", "levelname", "severity", "severitytext", "priority")
_TIMES = ("instant", "timemillis", "timestamp", "time", "ts", "datetime", "date", "logtime")
_STACKS = ("stacktrace", "errorstacktrace", "exceptionstacktrace", "stack", "exception", "throwable", "thrown")
_ENVELOPES = ("log", "error", "exception", "result", "source", "fields", "jsonpayload")

_SAMPLE_CHARACTERS, _SAMPLE_LINES = 2**16, 40
_NOT_IN_A_KEY = re.compile(r"[\W_]")
_JSON = re.compile(r'\s*(?:\[\s*)?(?:\{\s*(?:"|$)|"[^"]*":)|\s*[\[\]}],?\s*$')
_JSON_AFTER_A_PREFIX = re.compile(r'[^{"]{0,200}(?=\{ ?")')
_RECORD_IN_JSON = re.compile(r'\{.*"(?:message|msg|log|_raw)" ?:', re.IGNORECASE)
_QUALIFIED = re.compile(r"[A-Za-z][\w$]*(?:\.[\w$]+)+", re.ASCII)
_NEWLINE = re.compile(r"\r\n?")


class Exports:
    """Takes a file's whole lines in pieces. The first that show what the file is decide for all of it."""

    def __init__(self, headers: StockHeaders, first_line: int) -> None:
        self._headers, self._line = headers, first_line
        self.form: str | None = None
        """One of `text`, `JSON` and `CSV`."""
        self._delimiter, self._columns = ",", list[str]()
        self.held = ""
        """A row of CSV whose closing quote is yet to be read."""
        self.broken_line: int | None = None
        """The first that would be a record, were it valid JSON."""
        self._shifted_from: list[int] = []
        self._shifts = [0]

    def feed(self, text: str, final: bool) -> str:
        text, self.held = self.held + text, ""
        if self.form is None:
            text = text.removeprefix("\ufeff")
            self._recognise(text[:_SAMPLE_CHARACTERS].split("\n")[:_SAMPLE_LINES])
        if self.form in ("JSON", "CSV"):
            lines = text.removesuffix("\n").split("\n") if text else []
            rows = ((self._json_line(line), 1) for line in lines) if self.form == "JSON" else self._csv(lines, final)
            return "".join(self._in_its_lines(*row) for row in rows)
        self._line += text.count("\n") if self.form is None else 0
        return text

    def renumbered(self, first_line: int, text: str) -> Iterator[tuple[int, str]]:
        """One line of JSON can give many. Cuts the text after each such, and numbers the pieces as the file does."""
        at = bisect_right(self._shifted_from, first_line)
        start, top = 0, first_line
        while at < len(self._shifted_from):
            end = start
            for _ in range(self._shifted_from[at] - top):
                end = text.find("\n", end) + 1 or len(text)
            if end == len(text):
                break
            yield top - self._shifts[at], text[start:end]
            start, top, at = end, self._shifted_from[at], at + 1
        yield top - self._shifts[at], text[start:]

    def _in_its_lines(self, text: str, height: int) -> str:
        text = _NEWLINE.sub("\n", text).rstrip("\n")
        lines = text.count("\n") + 1
        self._line += max(lines, height)
        if lines > height:
            self._shifted_from.append(self._line)
            self._shifts.append(self._shifts[-1] + lines - height)
        return text + "\n" * (1 + max(0, height - lines))

    def _recognise(self, lines: list[str]) -> None:
        json_lines = sum(bool(_JSON.match(line) or _json_row(line)) for line in lines)
        if json_lines > sum(bool(OPENING.search(line)) and not _JSON.match(line) and "{" not in line for line in lines):
            self.form = "JSON"
        elif any(self._is_csv(lines, delimiter) for delimiter in ",;\t"):
            self.form = "CSV"
        elif any(map(LEVEL.search, lines)):
            self.form = "text"

    def _is_csv(self, lines: list[str], delimiter: str) -> bool:
        """It has a row of titles, or quotes. A log's own lines have commas too."""
        for top, line in enumerate(lines):
            try:
                first, *others = islice(csv.reader((f"{line}\n" for line in lines[top:]), delimiter=delimiter), 5)
            except csv.Error:
                return False
            titles = [_key(cell) for cell in first]
            if not LEVEL.search(line):
                is_table = len(titles) > 1 or "".join(lines[top + 1 : top + 2]).startswith('"')
                if not is_table or set(titles).isdisjoint(_MESSAGES) or (others and len(others[0]) != len(titles)):
                    continue
                self._delimiter, self._columns = delimiter, titles
                return True
            is_quoted = line.startswith('"') or (f'{delimiter}"' in line and not OPENING.match(line))
            is_table = len(first) > 1 or (line.endswith('"') and line.count('"') == 2 + 2 * first[0].count('"'))
            if not (is_quoted and is_table and all(len(row) == len(first) for row in others[:-1] if row)):
                return False
            self._delimiter, self._columns = delimiter, _titles_for(first)
            return True
        return False

    def _csv(self, lines: list[str], final: bool) -> Iterator[tuple[str, int]]:
        csv.field_size_limit(2**31 - 1)  # Ours is the limit on a record.
        # A row that takes in the empty line at the end has a quote that is still open.
        rows = csv.reader((f"{line}\n" for line in [*lines, ""]), delimiter=self._delimiter)
        done = 0
        for cells in rows:
            if rows.line_num > len(lines) and (not final or done == len(lines)):
                self.held = "".join(f"{line}\n" for line in lines[done:])
                return
            height, done = rows.line_num - done, rows.line_num
            is_titles = list(map(_key, cells[:1])) == self._columns[:1] and list(map(_key, cells)) == self._columns
            yield "" if is_titles else self._text_of(dict(zip(self._columns, cells, strict=False))), height

    def _json_line(self, line: str) -> str:
        """JSON that is no record may quote one, as clew's own output does. Other lines are the program's stdout."""
        if row := _json_row(line):
            return self._text_of(row)
        if not self.broken_line and _RECORD_IN_JSON.match(line) and not _is_json(line):
            self.broken_line = self._line - self._shifts[-1]
        return "" if _JSON.match(line) or line.lstrip().startswith('"') else line

    def _text_of(self, row: Row) -> str:
        message = _first_text(row, _MESSAGES)
        logger, level = _first_text(row, _LOGGERS), _first_text(row, _LEVELS).strip().upper()
        if not _QUALIFIED.fullmatch(logger) or not LEVEL.fullmatch(level):
            # A table of clew's own has loggers without their package, and messages that are no lines of a log.
            return message
        if TIME.search(message, 0, 60) and logger.rpartition(".")[2] in message[:300]:
            return message
        if not (time := _time(row)):
            return f"{level} {logger}: {message}"
        stack = next((text for key in _STACKS if (text := _stack(row.get(key)))), "")
        return f"{self._headers.header(time, level, logger)}{message}\n{stack}"


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return _NOT_IN_A_KEY.sub("", name).lower()


def _is_json(line: str) -> bool:
    try:
        msgspec.json.decode(line.rstrip(" ,"))
    except (ValueError, RecursionError):
        return False
    return True


def _json_row(line: str) -> Row | None:
    """The fields of a line that is a JSON object with a message."""
    if not (prefix := _JSON_AFTER_A_PREFIX.match(line)) or LEVEL.search(prefix[0]):
        return None
    try:
        fields = msgspec.json.decode(line[prefix.end() :].rstrip(" ,"), type=dict[str, object])
    except (ValueError, RecursionError):
        return None
    row = {_key(name): value for name, value in fields.items()}
    for envelope in _ENVELOPES:
        if isinstance(inner := row.get(envelope), dict):
            row = {start + _key(name): value for name, value in inner.items() for start in ("", envelope)} | row
    return row if any(isinstance(row.get(key), str) for key in _MESSAGES) else None


def _first_text(row: Row, keys: tuple[str, ...]) -> str:
    return next((value for key in keys if isinstance(value := row.get(key), str) and value), "")


def _time(row: Row) -> datetime | None:
    for value in filter(None, map(row.get, _TIMES)):
        if isinstance(value, dict):
            value = f"{value.get('epochSecond')}.{value.get('nanoOfSecond', 0)!s:0>9}"
        if time := time_of(str(value).strip()):
            return time
    return None


def _stack(value: object) -> str:
    if isinstance(value, dict):  # log4j2's `thrown`, whose frames are text only with stacktraceAsString.
        frames = value.get("extendedStackTrace")
        return frames if isinstance(frames, str) else f"{value.get('name', '')}: {value.get('message', '')}"
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return value if isinstance(value, str) else ""


def _titles_for(cells: list[str]) -> list[str]:
    """For CSV without titles. The message is the longest cell that is nothing else."""
    kinds = {"time": TIME, "level": LEVEL, "logger": re.compile(r"(?:[a-z]\w*\.)+[A-Z][\w$]*")}
    titles = [next((name for name, pattern in kinds.items() if pattern.fullmatch(cell)), "") for cell in cells]
    titles[max(range(len(cells)), key=lambda at: 0 if titles[at] else len(cells[at]))] = "message"
    return titles
