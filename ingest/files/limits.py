"""What an import refuses, and how it says so. docs/importing.md states the same figures."""

from clew.events.errors import ClewError

MIB = 2**20

RECORD_CHARACTERS = 8 * MIB
NEWEST_FIRST_CHARACTERS = 256 * MIB
NESTING = 8
MEMBERS = 100_000
TAR_HEADER_BYTES = MIB
EXPANSION = 1000
EXPANSION_FREE_BYTES = 32 * MIB
"""Small files may expand by any factor: a log that repeats one stack trace packs extremely well."""


class UnreadableFileError(ClewError):
    """One file cannot be read. In a folder or an archive that need not stop the others."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name}: {reason}")
        self.name, self.reason = name, reason


def record_too_long(name: str, line: int) -> UnreadableFileError:
    return UnreadableFileError(
        name, f"line {line}: longer than the limit of {RECORD_CHARACTERS // MIB} MiB for a record"
    )


def too_many_members(name: str) -> ClewError:
    return ClewError(f"{name}: more than the limit of {MEMBERS:,} files in one archive")
