"""Hadoop properties from the files that people have: XML, the RM's and Ambari's JSON, and name=value lines."""

import json
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from clew.core.config.fair.names import WHOLE_FILE, overlaid
from clew.events.errors import ClewError
from clew.ingest.conf.hadoop_xml import Property, XmlReader, read_bytes

_ASSIGNMENT = re.compile(r"\s*([\w-]+(?:\.[^\s=.]+)+)\s*=(.*)")
_FORMS = "Hadoop's XML, JSON from /scheduler-conf, /conf or Ambari, or name=value lines"


def read_settings(paths: Iterable[str | PathLike[str]]) -> dict[str, str]:
    """As in Hadoop, a later value wins unless an earlier one is final, and an empty value sets nothing."""
    settings: dict[str, str] = {}
    final: set[str] = set()
    for path in paths:
        for written_name, value, is_final in _properties(Path(path)):
            name = written_name.strip()
            if name == WHOLE_FILE:
                settings = overlaid(settings, {name: value})
            if name and value and name not in final:
                settings[name] = value
            if is_final:
                final.add(name)
    return settings


def as_text(value: object) -> object:
    """A JSON number or boolean as Hadoop would see it in a property. Anything else is returned as it is."""
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _properties(path: Path) -> Iterable[Property]:
    content = read_bytes(path)
    text = content.decode("utf-8-sig", errors="replace")
    first = re.search(r"[!-~]", text)
    if first is None:
        raise ClewError(f"{path}: is empty; settings are {_FORMS}")
    if first[0] == "<":
        return XmlReader().properties(path, content)
    return _json_properties(path, content) if first[0] in "{[" else _assignments(path, text)


def _assignments(path: Path, text: str) -> Iterator[Property]:
    for number, line in enumerate(text.splitlines(), 1):
        if match := _ASSIGNMENT.fullmatch(line):
            yield match[1], match[2], False
        elif line.strip() and not line.lstrip().startswith("#"):
            raise ClewError(f"{path}, line {number}: is not a setting; settings are {_FORMS}")


def _json_properties(path: Path, content: bytes) -> Iterator[Property]:
    try:
        pairs = list(_pairs(json.loads(content, parse_int=str, parse_float=str, parse_constant=str)))
        for name, value in pairs:
            if not isinstance(name, str) or isinstance(value, dict | list):
                raise ValueError(f"{str(name)[:120]!r} needs a name and a plain value")
            text = "" if value is None else str(as_text(value))
            f"{name}{text}".encode()  # JSON can spell half a character, which no store could hold.
            yield name, text, False
    except json.JSONDecodeError as error:
        raise ClewError(f"{path}, line {error.lineno}: is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ClewError(f"{path}: is nested past the limit for JSON") from None
    except UnicodeError:
        raise ClewError(f"{path}: is not UTF-8 text") from None
    except ValueError as error:
        raise ClewError(f"{path}: {error}") from None


def _pairs(document: Any) -> Iterator[tuple[Any, Any]]:
    match document:
        case {"properties": dict(values)} | {"Properties": dict(values)}:
            yield from values.items()
        case {"items": list(entries)}:
            _refuse_several_versions(entries)
            yield from _pairs(entries)
        case {"property": entries} | {"properties": entries}:
            yield from _pairs(entries)
        case {"name": name, **rest} | {"key": name, **rest}:
            yield name, rest.get("value")
        case list(entries) if entries:
            for entry in entries:
                yield from _pairs(entry)
        case {"scheduler": dict()}:
            raise ValueError(
                "is the scheduler's state from /ws/v1/cluster/scheduler; its settings are at /scheduler-conf"
            )
        case dict(values) if values and all("." in name for name in values):
            yield from values.items()
        case _:
            raise ValueError(f"holds no Hadoop properties; settings are {_FORMS}")


def _refuse_several_versions(items: list[Any]) -> None:
    seen = set()
    for kind in (str(item["type"]) for item in items if isinstance(item, dict) and "type" in item):
        if kind in seen:
            raise ValueError(f"holds several versions of {kind[:80]!r}; ask Ambari for one with &tag=")
        seen.add(kind)
