"""Finds a thing by any spelling of its id."""

import re
from typing import Literal, NamedTuple

from clew.events import facts, log_facts
from clew.events.errors import ClewError
from clew.events.ids import app_id, app_of, attempt_id, host_and_port
from clew.store.reader import Reader

Kind = Literal["app", "attempt", "container", "node", "host", "queue"]

_APP = re.compile(r"(?:(?:application|job)_)?(\d{1,19})_(\d{1,9})")
_ATTEMPT = re.compile(r"appattempt_(\d{1,19})_(\d{1,9})_(\d{1,9})")
_CONTAINER = re.compile(r"container_(?:e\d+_)?(\d{1,19})_(\d{1,9})_(\d{1,9})_(\d{1,19})")
_SHOWN = 5


class Thing(NamedTuple):
    kind: Kind
    id: str


def identify(reader: Reader, text: str) -> Thing:
    """Looks in the whole log. Besides ids it takes an application's name or number, NAME/N, hosts and queue names."""
    text = text.encode(errors="replace").decode()
    name = text.strip().strip("'\"[]()<>,.;")  # As copied from the middle of a sentence.
    for find in (_exact, _respelt, _by_host, _by_name, _by_number, _mentioned):
        found = find(reader, text) or find(reader, name)
        if len(found) == 1:
            return found[0]
        if found:
            more = f" and {len(found) - _SHOWN:,} more" if len(found) > _SHOWN else ""
            raise ClewError(f"{text!r} could be {', '.join(thing.id for thing in found[:_SHOWN])}{more}")
    nearest = _nearest(reader, name)
    raise ClewError(f"the log has no {text!r}" + (f"; the nearest are {', '.join(nearest)}" if nearest else ""))


def _things(reader: Reader, kind: Kind, condition: str, *parameters: object) -> list[Thing]:
    sql = f"SELECT id FROM main.{kind}s WHERE {condition} ORDER BY id"
    return [Thing(kind, key) for (key,) in reader.connection.execute(sql, parameters)]


def _exact(reader: Reader, name: str) -> list[Thing]:
    kinds: tuple[Kind, ...] = ("app", "attempt", "container", "node", "queue")
    return [thing for kind in kinds for thing in _things(reader, kind, "id = ?", name)]


def _respelt(reader: Reader, name: str) -> list[Thing]:
    """Without padding or epoch, or as MapReduce's job id."""
    name = name.lower()
    if match := _APP.fullmatch(name):
        return _things(reader, "app", "id = ?", app_id(int(match[1]), int(match[2])))
    if match := _ATTEMPT.fullmatch(name):
        return _things(reader, "attempt", "id = ?", attempt_id(app_id(int(match[1]), int(match[2])), int(match[3])))
    if match := _CONTAINER.fullmatch(name):
        app = app_id(int(match[1]), int(match[2]))
        return _containers(reader, app, int(match[4]), int(match[3]))
    return []


def _containers(reader: Reader, app: str, number: int, attempt: int | None) -> list[Thing]:
    """Without an attempt, those of the latest one that has this number."""
    ending = "*" + ("" if attempt is None else f"_{attempt:02}") + f"_{number:06}"
    latest = "SELECT max(attempt) FROM main.containers WHERE app = ?1 AND id GLOB ?2"
    return _things(reader, "container", f"app = ?1 AND id GLOB ?2 AND attempt = ({latest})", app, ending)


def _by_host(reader: Reader, name: str) -> list[Thing]:
    """A host with one node is that node. It has several if its port changed, and none if it only has attributes."""
    wanted = name.lower()
    hosts: dict[str, list[str]] = {}
    for node, host, port in reader.connection.execute(
        "SELECT id, host, port FROM main.nodes UNION SELECT NULL, host, NULL FROM main.attributes"
    ):
        spellings = (host.lower(), host.lower().partition(".")[0])
        if wanted in spellings or wanted in [f"{spelling}:{port}" for spelling in spellings]:
            hosts.setdefault(host, []).extend([node] if node else [])
    return [Thing("node", nodes[0]) if len(nodes) == 1 else Thing("host", host) for host, nodes in hosts.items()]


def _by_name(reader: Reader, name: str) -> list[Thing]:
    queues = _things(reader, "queue", "substr(id, -length(?1) - 1) = '.' || ?1", name)
    return _things(reader, "app", "name = ?", name) + queues


def _by_number(reader: Reader, name: str) -> list[Thing]:
    """`42` or `0042` for an application, and NAME/N for one of its containers."""
    if match := re.fullmatch(r"(?:app(?:lication)?_?|_)?([0-9]{1,9})", name):
        return _things(reader, "app", "id GLOB ?", f"*_{int(match[1]):04}")
    if match := re.fullmatch(r"(.+)/([0-9]{1,18})", name):
        apps = _things(reader, "app", "? IN (id, name)", match[1]) or _by_number(reader, match[1])
        return [found for app in apps for found in _containers(reader, app.id, int(match[2]), None)]
    return []


def _mentioned(reader: Reader, name: str) -> list[Thing]:
    """An id that has no row, since it stands only in an error, or a host whose NodeManager was never let in.

    An attempt or a container that only its application's diagnostics name stands for that application.
    """
    if match := _APP.fullmatch(name):
        name = app_id(int(match[1]), int(match[2]))
        is_named = reader.find(about=name, limit=1) or named_parts(reader, name, containers=True)
        return [Thing("app", name)] if is_named else []
    if app := app_of(name):
        if reader.find(about=name, limit=1):
            return [Thing("attempt" if name.startswith("appattempt") else "container", name)]
        return [Thing("app", app)] if reader.find(about=app, naming=name, limit=1) else []
    hosts = {event.subject or "" for event in reader.find(log_facts.NODE_TURNED_AWAY, facts.LIVENESS_EXPIRED)}
    hosts |= {name} if ":" in name and reader.find(about=name, limit=1) else set()
    spelt = [one for one in sorted(hosts) if name in (one, host_and_port(one)[0], one.partition(".")[0])]
    return [Thing("node" if ":" in one else "host", one) for one in spelt[:1]]


def named_parts(reader: Reader, app: str, containers: bool = False) -> set[str]:
    """The attempts of an application that are some event's subject. Its containers take a pass over all of theirs."""
    stem = app.removeprefix("application")
    patterns = [f"appattempt{stem}_*", f"container*{stem}_*"][: 1 + containers]
    sql = "SELECT DISTINCT subject FROM main.events WHERE subject GLOB ?"
    return {subject for pattern in patterns for (subject,) in reader.connection.execute(sql, (pattern,))}


def _nearest(reader: Reader, name: str) -> list[str]:
    """Ids of one kind differ in few characters, so their neighbours in order say more than likeness does."""
    for prefix, table in (("container", "containers"), ("appattempt", "attempts"), ("application", "apps")):
        if name.startswith(prefix):
            before = f"SELECT id FROM main.{table} WHERE id < ?1 ORDER BY id DESC LIMIT 2"
            after = f"SELECT id FROM main.{table} WHERE id > ?1 ORDER BY id LIMIT 2"
            both = f"SELECT * FROM ({before}) UNION SELECT * FROM ({after})"
            return [key for (key,) in reader.connection.execute(both, (name,))]
    from difflib import get_close_matches

    known = reader.connection.execute(
        "SELECT id FROM main.nodes UNION SELECT id FROM main.queues "
        "UNION SELECT * FROM (SELECT id FROM main.apps ORDER BY id DESC LIMIT 1000) "
        "UNION SELECT * FROM (SELECT DISTINCT name FROM main.apps WHERE name NOT NULL LIMIT 1000)"
    )
    return get_close_matches(name[:200], [key for (key,) in known], n=3, cutoff=0.55)
