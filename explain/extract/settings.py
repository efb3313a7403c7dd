"""Stand-ins in properties. Queues, users and partitions are parts of their names as well as of their values."""

import re
from collections.abc import Mapping

import msgspec

from clew.core.config.capacity.mapping_rules import AS_JSON
from clew.core.config.capacity.templates import TEMPLATES
from clew.core.config.catalogue import is_read
from clew.core.config.fair.names import ALLOCATIONS, FAIR
from clew.core.config.properties import CS
from clew.explain.extract.hadoop_words import HADOOP_WORDS
from clew.explain.extract.stand_ins import StandIns

_OF_USER = re.compile(rf"((?:{re.escape(CS)}|allocations\.)user\.)(.+)(\.max-parallel-apps|\.maxRunningApps)")
_OF_RESOURCE = re.compile(r"(yarn\.resource-types\.)(.+)(\.(?:minimum|maximum|increment)-allocation)")
_IN_PARTITION = re.compile(r"(accessible-node-labels\.)([^.]+)(\.(?:maximum-)?(?:capacity|am-resource-percent))\Z")
_USER_WEIGHT = re.compile(r"(user-settings\.)(\S+)(\.weight)\Z")
_AM_PREEMPTION = FAIR + "am.preemption."

_LISTS_NAMES = re.compile(r"(?:-mappings|app-name|overrides|\.acl\w+|\.queue|-path|-file|-partitions)\Z")
_TOKEN = re.compile(r"\$\{([^}$ ]+)\}|[^\s,:;=\[\]()]+")
_FIGURE = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|[0-9.]{1,24}(?:[eE][-+]?[0-9]{1,3})?)(?:[A-Za-z]{1,2}|vcores)?%?")
_VARIABLES = frozenset({"%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"})
_NAMES_IN_RULE = ("matches", "parentQueue", "value", "customPlacement")


class Settings:
    def __init__(self, names: StandIns) -> None:
        self._names = names

    def all(self, settings: Mapping[str, str | None]) -> dict[str, str | None]:
        return {self.name(name): value and self._value(name, value) for name, value in settings.items()}

    def of_queue(self, settings: Mapping[str, str]) -> dict[str, str]:
        """They are keyed by what follows the queue's path."""
        return {self._of_queue(name): self._value(name, value) for name, value in settings.items()}

    def name(self, name: str) -> str:
        if found := _OF_USER.fullmatch(name):
            return found[1] + self._names.user(found[2]) + found[3]
        if found := _OF_RESOURCE.fullmatch(name):
            return found[1] + self._names.resource(found[2]) + found[3]
        if name.startswith(_AM_PREEMPTION):
            return _AM_PREEMPTION + self._names.queue(name.removeprefix(_AM_PREEMPTION))
        for prefix in (CS + "root.", ALLOCATIONS + "root."):
            if name.startswith(prefix):
                return prefix + self._of_queue(name.removeprefix(prefix))
        return name if is_read(name) else self._names.name(name)

    def _of_queue(self, rest: str) -> str:
        """Part of a queue's path, or none, and then the property."""
        for pattern, stand_in in ((_IN_PARTITION, self._names.partition), (_USER_WEIGHT, self._names.user)):
            if found := pattern.search(rest):
                return self._owner(rest[: found.start()]) + found[1] + stand_in(found[2]) + found[3]
        for at in reversed([0, *(dot.end() for dot in re.finditer(r"\.", rest))]):
            if is_read(f"{CS}root.{rest[at:]}") or is_read(f"{ALLOCATIONS}root.{rest[at:]}"):
                return self._owner(rest[:at]) + rest[at:]
        return self._names.queue(rest)

    def _owner(self, path: str) -> str:
        """A queue, or its template for the queues that are created below it."""
        template = next(filter(path.endswith, TEMPLATES), "")
        return self._names.queue(path.removesuffix(template)) + template

    def _value(self, name: str, value: str) -> str:
        if name == AS_JSON:
            return self._rules(value)
        lists_queues = name.rpartition(".")[2] == "queues"
        if lists_queues or name.endswith(("labels", "label-expression")):
            role = self._names.queue if lists_queues else self._names.partition
            return _TOKEN.sub(lambda found: self._variable(found) or role(found[0]), value)
        token = self._listed if _LISTS_NAMES.search(name) else self._plain
        return _TOKEN.sub(lambda found: self._variable(found) or token(found[0]), value)

    def _variable(self, found: re.Match[str]) -> str | None:
        return found[1] and f"${{{self.name(found[1])}}}"

    def _listed(self, token: str) -> str:
        """A user, a group, a job or a queue, as in a mapping or an ACL."""
        if token in ("u", "g") or token in self._names.roles or token.startswith("/"):
            return token if token in ("u", "g") else self._names.thing(token)
        return ".".join(part if part in _VARIABLES else self._names.queue(part) for part in token.split("."))

    def _plain(self, token: str) -> str:
        parts = token.lower().split(".") if token.startswith("org.apache.") else [token.lower()]
        if _FIGURE.fullmatch(token) or token == "%" or HADOOP_WORDS.issuperset(parts):
            return token
        return self._names.resource(token)

    def _rules(self, text: str) -> str:
        try:
            rules = msgspec.json.decode(text, type=dict[str, list[dict[str, str | bool | None]]]).get("rules", [])
        except msgspec.DecodeError:
            return self._names.name(text)
        kept = [{self._plain(key): self._in_rule(key, value) for key, value in rule.items()} for rule in rules]
        return msgspec.json.encode({"rules": kept}).decode()

    def _in_rule(self, key: str, value: str | bool | None) -> object:
        if not isinstance(value, str):
            return value
        return self._listed(value) if key in _NAMES_IN_RULE else self._plain(value)
