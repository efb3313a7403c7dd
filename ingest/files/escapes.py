"""Undoes the escaping of a web page, a Markdown ticket or syslog."""

import html
import re

from clew.ingest.files.prefixes import OPENING

_MARKDOWN_ID = re.compile(r"\\_\d{13}\\_\d")
_PLAIN_ID = re.compile(r"_\d{13}_\d")
_MARKDOWN = re.compile(r"\\([_*<>\[\]#])")
_RECORD_AS_CODE = re.compile(rf"^`{OPENING.pattern}.*` *$", re.ASCII | re.MULTILINE)
_LINE_AS_CODE = re.compile(r"^`(?!`)(.*)` *$", re.MULTILINE)


def unescaped(text: str) -> str:
    """Each kind is known by what it makes of something that only an RM's log has. Every line keeps its number."""
    if "`" in text and _RECORD_AS_CODE.search(text):
        text = _LINE_AS_CODE.sub(r"\1", text)
    if "&" in text and "&lt;memory:" in text and "<memory:" not in text:
        return "\n".join(html.unescape(line).replace("\n", " ") for line in text.split("\n"))
    if "\\" in text and _MARKDOWN_ID.search(text) and not _PLAIN_ID.search(text):
        return _MARKDOWN.sub(r"\1", text)
    if "\t" not in text and ("#011OPERATION=" in text or "#011at " in text):
        return text.replace("#011", "\t")
    return text
