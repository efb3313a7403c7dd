"""Gives each name one stand-in, whatever its role, since a queue can be named after a user or a job.

Stand-ins are numbered in the order of the names, so whatever is sorted by name keeps its order.
"""

import re
from collections import Counter
from itertools import count, product
from typing import Literal

from clew.events.ids import host_and_port
from clew.explain.grouping import job_of

Role = Literal["user", "queue", "host", "rack", "partition", "job", "type", "resource", "path", "file", "name"]

HADOOP_ID = re.compile(r"(?:application|(?:master)?appattempt|container|job|attempt)(?:_e?[0-9]{0,19}){2,6}")
IPV4 = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}")

_EVERYONES = frozenset(
    {"", "*", "root", "default", "default-rack", "<DEFAULT_PARTITION>", "localhost", "0.0.0.0", "127.0.0.1"}
)
_RESOURCES = frozenset({"memory", "memory-mb", "vcores", "yarn.io/gpu", "yarn.io/fpga"})
_TYPES = frozenset({"yarn", "mapreduce", "spark", "tez", "apache flink", "yarn-service", "oozie launcher"})
_CONSONANTS = "ghjklmnpqrstvw"
"""They spell no month and no hexadecimal number, which `job_of` would take for a part that varies."""


class StandIns:
    """It first only takes note of the names that it is given, until `settle`."""

    def __init__(self) -> None:
        self.roles: dict[str, Role] = {}
        self._given: dict[str, str] | None = None
        self._used: dict[str, str] = {}
        self._numbers = Counter[str]()
        self._widths: dict[Role, int] = {}
        self._jobs: dict[str, str] = {}
        self._letters = ("".join(one) for length in count(2) for one in product(_CONSONANTS, repeat=length))

    def settle(self) -> None:
        self._widths = {role: len(str(number)) for role, number in Counter(self.roles.values()).items()}
        self._given = {name: self._new(name, role) for name, role in sorted(self.roles.items())}

    def used(self) -> dict[str, str]:
        return dict(sorted(self._used.items()))

    def is_stand_in(self, word: str) -> bool:
        return word in self._used

    def name(self, name: str, role: Role = "name") -> str:
        if name in _EVERYONES:
            return name
        if self._given is None:
            if self.roles.get(name, "name") == "name":
                self.roles[name] = role
            return name
        if name not in self._given:
            self.roles[name], self._given[name] = role, self._new(name, role)
        self._used[self._given[name]] = name
        return self._given[name]

    def _new(self, name: str, role: Role) -> str:
        """One that is nobody's real name. Runs of one job keep a stem in common, and differ by a number."""
        stem: str = "address" if IPV4.fullmatch(name) else role
        if role == "job":
            stem = f"job-{self._jobs.get(job_of(name)) or self._jobs.setdefault(job_of(name), next(self._letters))}-"
        while True:
            self._numbers[stem] += 1
            number = self._numbers[stem]
            stand_in = f"{stem}{number:0{1 if role == 'job' else self._widths.get(role, 1)}}"
            if stem == "address":  # No machine has one of these.
                stand_in = f"240.{number >> 16}.{number >> 8 & 255}.{number & 255}"
            if stand_in not in self.roles:
                return stand_in

    def user(self, name: str) -> str:
        return self.name(name, "user")

    def job(self, name: str) -> str:
        return self.name(name, "job")

    def partition(self, name: str) -> str:
        return self.name(name, "partition")

    def queue(self, path: str) -> str:
        """Hadoop spells a dot in a user's name `_dot_` when it names a queue after the user."""
        users = (part.replace("_dot_", ".") for part in path.split("."))
        return ".".join(
            self.name(user if user in self.roles else part, "queue")
            for part, user in zip(path.split("."), users, strict=True)
        )

    def node(self, name: str) -> str:
        """With or without its port."""
        host, port = host_and_port(name)
        return self.name(host, "host") + ("" if port is None else f":{port}")

    def place(self, name: str) -> str:
        """A rack, a host, a node or `*`."""
        if name.startswith("/"):
            return "/".join(self.name(part, "rack") for part in name.split("/"))
        return self.node(name)

    def resource(self, name: str) -> str:
        return name if name in _RESOURCES else self.name(name, "resource")

    def type(self, name: str) -> str:
        return name if name.lower() in _TYPES else self.name(name, "type")

    def attribute(self, key: str) -> str:
        """A prefix, a name or both."""
        return "/".join(one if one in ("rm.yarn.io", "nm.yarn.io") else self.name(one) for one in key.split("/"))

    def container(self, name: str) -> str:
        """Its id, or in a scenario the name of its application and its number."""
        job, _, number = name.rpartition("/")
        return f"{self.job(job)}/{number}" if job and number.isdecimal() else self.thing(name)

    def key(self, key: str) -> str:
        """A priority, or whatever else asks are kept by."""
        return key if re.fullmatch(r"[-0-9/]+", key) else self.thing(key)

    def thing(self, name: str) -> str:
        """For a field that holds several kinds of name, which are told by their form. Hadoop's ids stay as they are."""
        if HADOOP_ID.fullmatch(name) or name in _RESOURCES:
            return name
        if name.startswith("root."):
            return self.queue(name)
        if name.startswith("/") or host_and_port(name)[1] is not None:
            return self.place(name)
        return self.queue(name) if "_dot_" in name else self.name(name)
