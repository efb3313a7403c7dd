"""Hadoop's file systems, reached through the driver's JVM, so that a path means here what it means to Spark."""

import re
from collections.abc import Iterable
from contextlib import closing
from stat import S_IROTH
from typing import Any

from clew.events.errors import ClewError
from clew.store.outputs import closed_to


def literal(path: str) -> str:
    """Spark takes every path for a glob, and an RDD takes a comma for the end of one."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path).replace(",", "?")


def shown(path: str) -> str:
    return re.sub("^file:/+", "/", path)


def java_reason(error: Exception) -> str:
    """The line of a Java stack that says what went wrong."""
    lines = [line for line in str(error).splitlines() if re.search(r"\w(?:Exception|Error)\b", line)]
    causes = [line for line in lines if line.startswith("Caused by")]
    line = (causes or lines or [str(error).partition("\n")[0]])[-1 if causes else 0]
    return re.sub(r"^(?:Caused by)?: |\b(?:[a-z]\w*\.)+(?=[A-Z])", "", line.strip())[:300]


class HadoopFiles:
    def __init__(self, spark: Any) -> None:
        self._jvm, self._settings = spark.sparkContext._jvm, spark.sparkContext._jsc.hadoopConfiguration()

    def qualified(self, path: str) -> str:
        system, location = self._locate(path)
        return str(system.makeQualified(location).toString())

    def matches(self, pattern: str) -> list[Any]:
        """Hadoop's statuses of a path, or of what it matches as a glob."""
        system, location = self._locate(pattern)
        return [system.getFileStatus(location)] if system.exists(location) else list(system.globStatus(location) or ())

    def children(self, path: str) -> list[Any]:
        system, location = self._locate(path)
        return list(system.listStatus(location)) if system.exists(location) else []

    def names(self, path: str) -> list[str]:
        return [status.getPath().getName() for status in self.children(path)]

    def exists(self, path: str) -> bool:
        system, location = self._locate(path)
        return bool(system.exists(location))

    def read(self, path: str, start: int = 0, size: int = 2**16) -> bytes:
        system, location = self._locate(path)
        with closing(system.open(location)) as stream:
            stream.seek(start)
            length = min(size, system.getFileStatus(location).getLen() - start)
            return bytes(self._jvm.org.apache.commons.io.IOUtils.readFully(stream, length))

    def write(self, path: str, content: bytes) -> None:
        system, location = self._locate(path)
        with closing(system.create(location)) as stream:
            stream.write(content)

    def make_folder(self, path: str, made_from: Iterable[Any]) -> None:
        """Makes it if need be, and closes it to those who cannot read one of the files that have these statuses."""
        system, location = self._locate(path)
        system.mkdirs(location)
        folder = system.getFileStatus(location)
        mode = allowed = folder.getPermission().toShort()
        for status in made_from:
            allowed &= ~closed_to(status.getPermission().toShort(), status.getGroup() == folder.getGroup(), S_IROTH)
        if allowed != mode:
            system.setPermission(location, self._jvm.org.apache.hadoop.fs.permission.FsPermission(f"{allowed:03o}"))

    def move(self, path: str, target: str) -> None:
        """The target must not exist."""
        (system, location), (_, goal) = self._locate(path), self._locate(target)
        system.mkdirs(goal.getParent())
        if not system.rename(location, goal):
            raise ClewError(f"cannot move {shown(path)} to {shown(target)}")

    def delete(self, path: str) -> None:
        system, location = self._locate(path)
        system.delete(location, True)

    def _locate(self, path: str) -> tuple[Any, Any]:
        location = self._jvm.org.apache.hadoop.fs.Path(path)
        return location.getFileSystem(self._settings), location
