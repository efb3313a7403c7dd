"""Hands a record to the rules of its logger."""

import re
from collections.abc import Callable, Iterable
from zlib import crc32

from clew.ingest.parser import apps, audit, containers, debug, fair, node_manager, nodes, process, queues
from clew.ingest.parser.daemons import DAEMON_OF_LOGGER, RESOURCE_MANAGER
from clew.ingest.parser.ignored_messages import OPENINGS, SILENT_LOGGERS
from clew.ingest.parser.rules import Build, Drafts, Rule

RULES = [*containers.RULES, *audit.RULES, *queues.RULES, *apps.RULES, *fair.RULES, *nodes.RULES, *process.RULES]

ByLogger = dict[str, list[tuple[Callable[[str], re.Match[str] | None], Build]]]


def _by_logger(rules: Iterable[Rule]) -> ByLogger:
    table: ByLogger = {}
    for rule in rules:
        for logger in rule.loggers:
            table.setdefault(logger, []).append((rule.pattern.match, rule.build))
    return table


_BY_LOGGER, _AT_DEBUG, _OF_NODE_MANAGERS = map(_by_logger, (RULES, debug.RULES, node_manager.RULES))
_READ_LEVELS = frozenset({"INFO", "WARN", "ERROR", "FATAL"})


def parse(level: str, logger: str, message: str) -> Drafts:
    """The events in a record: none if it adds nothing or is not the RM's, and None if it is an RM message unknown here.

    The events' data may be shared between calls, so it must not be changed.
    """
    if level not in _READ_LEVELS:
        return _by_first_rule(_AT_DEBUG, logger, message) or ()
    for match, build in _BY_LOGGER.get(logger, ()):
        if found := match(message):
            drafts = build(*found.groups())
            return process.problem(level, logger, message) if drafts is None and level != "INFO" else drafts
    writer = DAEMON_OF_LOGGER.get(logger)
    if level != "INFO" or process.has_exception(message):
        return process.problem(level, logger, message) if writer in (None, RESOURCE_MANAGER) else ()
    if writer != RESOURCE_MANAGER or logger in SILENT_LOGGERS:
        return ()
    opening = OPENINGS.get(logger)
    return () if opening and opening.match(message) else None


def parse_node_manager(level: str, logger: str, message: str) -> Drafts:
    """The same for a record that is known to be a NodeManager's."""
    if level not in _READ_LEVELS:
        return ()
    drafts = _by_first_rule(_OF_NODE_MANAGERS, logger, message)
    return node_manager.problem(level, logger, message) if drafts is None else drafts


def fingerprint() -> int:
    """It differs between parsers that know other lines."""
    return crc32(repr([(rule.loggers, rule.pattern.pattern) for rule in (*RULES, *debug.RULES)]).encode())


def _by_first_rule(rules: ByLogger, logger: str, message: str) -> Drafts:
    for match, build in rules.get(logger, ()):
        if found := match(message):
            return build(*found.groups())
    return None
