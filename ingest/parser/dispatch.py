"""Hands a record to the rules of its logger."""

import re
from collections.abc import Callable

from clew.ingest.parser import apps, audit, containers, fair, nodes, process, queues
from clew.ingest.parser.daemons import DAEMON_OF_LOGGER, RESOURCE_MANAGER
from clew.ingest.parser.ignored_messages import OPENINGS, SILENT_LOGGERS
from clew.ingest.parser.rules import Build, Drafts

RULES = [*containers.RULES, *audit.RULES, *queues.RULES, *apps.RULES, *fair.RULES, *nodes.RULES, *process.RULES]

_BY_LOGGER: dict[str, list[tuple[Callable[[str], re.Match[str] | None], Build]]] = {}
for _rule in RULES:
    for _logger in _rule.loggers:
        _BY_LOGGER.setdefault(_logger, []).append((_rule.pattern.match, _rule.build))

_READ_LEVELS = frozenset({"INFO", "WARN", "ERROR", "FATAL"})


def parse(level: str, logger: str, message: str) -> Drafts:
    """The events in a record: none if it adds nothing or is not the RM's, and None if it is an RM message unknown here.

    The events' data may be shared between calls, so it must not be changed.
    """
    if level not in _READ_LEVELS:  # What DEBUG adds would repeat or reorder what INFO says.
        return ()
    for match, build in _BY_LOGGER.get(logger, ()):
        if found := match(message):
            return build(*found.groups())
    writer = DAEMON_OF_LOGGER.get(logger)
    if level != "INFO":
        return process.problem(level, logger, message) if writer in (None, RESOURCE_MANAGER) else ()
    if writer != RESOURCE_MANAGER or logger in SILENT_LOGGERS:
        return ()
    opening = OPENINGS.get(logger)
    return () if opening and opening.match(message) else None
