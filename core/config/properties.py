"""Typed values out of Hadoop properties, read as Hadoop's Configuration class reads them."""

import math
import re
from collections.abc import Mapping

from clew.core.config.arithmetic import f32
from clew.events.errors import ClewError

CS = "yarn.scheduler.capacity."
RM = "yarn.resourcemanager."
PREEMPTION = RM + "monitor.capacity.preemption."

MAX_NAME_CHARACTERS = 2000
MAX_SUBSTITUTIONS = 20
MAX_VALUE_CHARACTERS = 1 << 20

_VARIABLE = re.compile(r"\$\{([^}$ ]+)\}")
_ENVIRONMENT_DEFAULT = re.compile(r"env\.[^:-]+:?-(.*)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}|-?0[xX][0-9a-fA-F]{1,16}")
_FLOAT = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)[fFdD]?")
_DURATION = re.compile(r"([0-9]{1,12})(ms|s|m|h|d)")
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def refusal(name: str, reason: str) -> ClewError:
    return ClewError(f"{name}: {reason}")


def quoted(value: str) -> str:
    """A value as a message shows it: on one line, and short."""
    return repr(value if len(value) <= 80 else value[:77] + "...")


def variables_in(value: str) -> list[str]:
    return _VARIABLE.findall(value)


def to_float(name: str, text: str) -> float:
    match = _FLOAT.fullmatch(text.strip())
    if not match or math.isinf(value := f32(float(match[1]))):
        raise refusal(name, f"{quoted(text)} is not a number")
    return value


class Properties:
    """A property with an empty value is not set, and `${name}` stands for another property."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = {name: value for name, value in values.items() if value}
        if len(longest := max(self.values, key=len, default="")) > MAX_NAME_CHARACTERS:
            raise refusal(quoted(longest), f"is past the limit of {MAX_NAME_CHARACTERS:,} characters for a name")

    def get(self, name: str) -> str | None:
        value = self.values.get(name)
        return self._expand(name, value) if value and "${" in value else value

    def text(self, name: str, default: str) -> str:
        return (self.get(name) or default).strip()

    def names(self, name: str) -> list[str]:
        """The parts of a comma-separated list."""
        return [part for written in self.text(name, "").split(",") if (part := written.strip())]

    def flag(self, name: str, default: bool) -> bool:
        """Hadoop takes the default for anything but true and false."""
        return {"true": True, "false": False}.get(self.text(name, "").lower(), default)

    def integer(self, name: str, default: int, bits: int = 32) -> int:
        if (text := self.get(name)) is None:
            return default
        if not _INTEGER.fullmatch(text := text.strip()):
            raise refusal(name, f"{quoted(text)} is not a whole number")
        value = int(text, 16 if "x" in text.lower() else 10)
        if not -(1 << bits - 1) <= value < 1 << bits - 1:
            raise refusal(name, f"{value} does not fit in the {bits} bits that Hadoop has for it")
        return value

    def single(self, name: str, default: float) -> float:
        """A 32-bit float."""
        text = self.get(name)
        return f32(default) if text is None else to_float(name, text)

    def double(self, name: str, default: float) -> float:
        if (text := self.get(name)) is None:
            return default
        to_float(name, text)
        return float(text.strip().rstrip("fFdD"))

    def duration_ms(self, name: str, default: int) -> int:
        if match := _DURATION.fullmatch(self.text(name, "").lower()):
            return int(match[1]) * _UNIT_MS[match[2]]
        return self.integer(name, default, 64)

    def _expand(self, name: str, value: str) -> str:
        """Stops at the first variable that has no value here, and leaves the rest as written, as Hadoop does."""
        for _ in range(MAX_SUBSTITUTIONS):
            if not (match := _VARIABLE.search(value)):
                return value
            fallback = _ENVIRONMENT_DEFAULT.fullmatch(match[1])
            replacement = fallback[1] if fallback else self.values.get(match[1])
            if replacement is None or match[0] in replacement:
                return value
            value = value[: match.start()] + replacement + value[match.end() :]
            if len(value) > MAX_VALUE_CHARACTERS:
                raise refusal(name, f"its variables expand past the limit of {MAX_VALUE_CHARACTERS:,} characters")
        raise refusal(name, f"needs {MAX_SUBSTITUTIONS} or more substitutions of variables, which is Hadoop's limit")
