"""Hadoop's XML configuration files."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, iterparse

from clew.events.errors import ClewError
from clew.ingest.conf.allocation_file import allocation_properties

MAX_FILE_BYTES = 16 << 20
MAX_DEPTH = 32
MAX_ELEMENTS = 500_000
MAX_INCLUDES = 16

Property = tuple[str, str, bool]
"""Name, value, and whether the value is final."""

_INCLUDE = "{http://www.w3.org/2001/XInclude}"


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ClewError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ClewError(f"{path}: is past the limit of {MAX_FILE_BYTES >> 20} MB for a file of settings")
    return content


class XmlReader:
    """Counts elements and includes over a file and all that it includes."""

    def __init__(self) -> None:
        self.elements = 0
        self.includes = 0

    def properties(self, path: Path, content: bytes) -> Iterator[Property]:
        root = self.parse(path, content)
        if root.tag == "allocations":
            yield from ((name, value, False) for name, value in allocation_properties(path, root, content).items())
            return
        if _local_name(root) not in ("configuration", "property"):
            raise ClewError(
                f"{path}: starts with <{_local_name(root)[:80]}>, but Hadoop's settings start with <configuration>"
            )
        yield from self._walk(path, root)

    def parse(self, path: object, content: bytes) -> Element:
        stripped = content.lstrip()  # XML allows nothing before its declaration, but pasting leaves blank lines.
        depth = 0
        root: Element
        try:
            for event, root in iterparse(io.BytesIO(stripped), ("start", "end")):  # noqa: B007  The root ends last.
                depth += 1 if event == "start" else -1
                self.elements += event == "start"
                if depth > MAX_DEPTH or self.elements > MAX_ELEMENTS:
                    raise ClewError(f"{path}: is past the limit of {MAX_ELEMENTS:,} XML elements, {MAX_DEPTH} deep")
        except ParseError as error:
            reason = str(error).rpartition(": line ")[0] or error
            line = error.position[0] + content.count(b"\n", 0, len(content) - len(stripped))
            raise ClewError(f"{path}, line {line}: is not well-formed XML: {reason}") from None
        except DefusedXmlException:
            raise ClewError(f"{path}: declares XML entities, and the limit for those is none") from None
        except (LookupError, ValueError) as error:
            raise ClewError(f"{path}: its encoding cannot be read: {error}") from None
        return root

    def _walk(self, path: Path, element: Element) -> Iterator[Property]:
        if _local_name(element) == "property":
            fields = element.attrib | {_local_name(child): "".join(child.itertext()) for child in element}
            yield fields.get("name", ""), fields.get("value", ""), fields.get("final") == "true"
        elif element.tag == _INCLUDE + "include":
            yield from self._included(path, element)
        else:
            for child in element:
                yield from self._walk(path, child)

    def _included(self, path: Path, include: Element) -> Iterator[Property]:
        self.includes += 1
        if self.includes > MAX_INCLUDES:
            raise ClewError(f"{path}: is past the limit of {MAX_INCLUDES} included files")
        href = include.get("href", "")
        # The path is the cluster's, and a file from elsewhere must not reach into this machine.
        target = path.parent / Path(href).name
        fallback = include.find(_INCLUDE + "fallback")
        if len(target.name.encode()) < 256 and target.is_file():
            yield from self.properties(target, read_bytes(target))
        elif fallback is not None:
            yield from self._walk(path, fallback)
        else:
            raise ClewError(f"{path}: includes {href[:200]!r}, which is not beside it")


def allocations_in(source: str, text: str) -> dict[str, str]:
    """The properties of an allocation file that is given as text."""
    content = re.sub(r"^(\s*)<\?xml[^>]*>", r"\1", text).encode(errors="replace")  # It is no longer in that encoding.
    root = XmlReader().parse(source, content)
    if root.tag != "allocations":
        raise ClewError(f"{source}: starts with <{_local_name(root)[:80]}>, but should start with <allocations>")
    return allocation_properties(source, root, content)


def _local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
