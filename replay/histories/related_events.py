"""Which events belong in a thing's history."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from clew.core.lifecycles import APP
from clew.events import facts
from clew.events.ids import host_and_port, owners_of_container
from clew.events.shapes import Data, Event
from clew.replay.names import Thing, named_parts
from clew.store.reader import Reader
from clew.store.search import Having

_QUEUE_PROPERTY = "yarn.scheduler.capacity."
_CONTAINERS = {
    "app": "app = ?1",
    "attempt": "app = (SELECT app FROM main.attempts WHERE id = ?1) AND attempt = ?1",
    "container": "id = ?1",
    "node": "node = ?1",
    "host": "node IN (SELECT id FROM main.nodes WHERE host = ?1)",
    "queue": "app IN (SELECT id FROM main.apps WHERE instr(queue || '.', ?1 || '.') = 1)",
}


def subjects_of(reader: Reader, thing: Thing) -> set[str]:
    """Its own id, with an application's attempts and their AMs' containers, a node's host, or a host's nodes."""
    if thing.kind in ("app", "attempt"):
        sql = f"SELECT id, am_container FROM main.attempts WHERE {'app' if thing.kind == 'app' else 'id'} = ?"
        own = {thing.id} | _ids(reader, sql, thing.id)
        if thing.kind == "app":
            has_row = reader.value("SELECT 1 FROM main.apps WHERE id = ?", thing.id)
            own |= named_parts(reader, thing.id, containers=not has_row)
        return own
    if thing.kind == "host":
        return {thing.id} | _ids(reader, "SELECT id FROM main.nodes WHERE host = ?", thing.id)
    return {thing.id, host_and_port(thing.id)[0]} if thing.kind == "node" else {thing.id}


def containers_of(reader: Reader, thing: Thing) -> set[str]:
    return _ids(reader, f"SELECT id FROM main.containers WHERE {_CONTAINERS[thing.kind]}", thing.id)


def events_of(reader: Reader, thing: Thing, subjects: Collection[str]) -> list[Event]:
    if thing.kind == "queue":
        return _queue_events(reader, thing.id, subjects)
    if thing.kind == "container":
        attempt = owners_of_container(thing.id)[1]
        naming = [
            event for event in reader.find(about=attempt, naming=thing.id) if event.data.get("container") == thing.id
        ]
        return _in_order(reader, [*reader.find(about=thing.id), *naming])
    return reader.find(about=subjects)


def _in_order(reader: Reader, events: Iterable[Event]) -> list[Event]:
    return sorted({event.seq: event for event in events}.values(), key=lambda event: reader.step_of(event.seq) or 0)


def _ids(reader: Reader, sql: str, key: str) -> set[str]:
    return {value for row in reader.connection.execute(sql, (key,)) for value in row if value}


def _queue_events(reader: Reader, path: str, subjects: Collection[str]) -> list[Event]:
    """Changes of its settings, restarts, and the coming and going of its applications; not its printed totals."""
    paths = [one for (one,) in reader.connection.execute("SELECT id FROM main.queues")]
    settings = _own_settings(reader, path, paths)
    events = [
        *reader.find(facts.RM_STARTED, facts.APP_PLACED, facts.APP_MOVED, Having(facts.APP_STATE, "new", APP.final)),
        *reader.find(facts.QUEUE_ADDED, facts.QUEUE_REMOVED, about=path),
        *reader.find(about=set(subjects) - {path}),
        *filter(None, map(reader.event, settings)),
    ]
    inside = {one for one in paths if f"{one}.".startswith(f"{path}.")}
    names = inside | {one.rpartition(".")[2] for one in inside}  # Logs also name a leaf without its path.
    present: set[str | None] = set()
    kept = []
    for event in _in_order(reader, events):
        if event.seq in settings:
            kept.append(event._replace(type=facts.SETTINGS_CHANGED, subject=None, data=settings[event.seq]))
        elif event.type in (facts.APP_PLACED, facts.APP_MOVED) and event.data["queue"] in names:
            if event.type == facts.APP_MOVED or event.subject not in present:
                kept.append(event)
            present.add(event.subject)
        elif event.subject in present or event.subject in subjects or event.type == facts.RM_STARTED:
            present.discard(event.subject)
            kept.append(event)
    return kept


def _own_settings(reader: Reader, path: str, paths: Collection[str]) -> dict[int, Data]:
    """By event, the properties that it changed, without the queue's prefix."""
    own = f"{_QUEUE_PROPERTY}{path}."
    children = tuple(f"{_QUEUE_PROPERTY}{other}." for other in paths if other.rpartition(".")[0] == path)
    found: defaultdict[int, Data] = defaultdict(dict)
    for seq, name, new in reader.connection.execute("SELECT seq, name, new FROM main.setting_changes"):
        if name.startswith(own) and not name.startswith(children):
            found[seq][name.removeprefix(own)] = new
    return found
