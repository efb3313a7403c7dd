"""Ready-made queries for any SQLite. Each is a file beside this one, and starts with a comment on what it shows."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from clew.events.errors import ClewError


class Audit(NamedTuple):
    name: str
    about: str
    sql: str


@cache
def audits() -> dict[str, Audit]:
    queries = {
        file.name[:-4]: file.read_text("utf-8") for file in files(__name__).iterdir() if file.name.endswith(".sql")
    }
    return {name: Audit(name, sql.partition("\n")[0].removeprefix("-- "), sql) for name, sql in sorted(queries.items())}


def audit_named(name: str) -> Audit:
    audit = audits().get(name.lower().replace("_", "-"))
    if audit is None:
        raise ClewError(f"there is no audit {name!r}; there are {', '.join(audits())}")
    return audit
