"""What the RM remembers of each application, from the tables and from the application's own events."""

from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from clew.core.config.arithmetic import Size
from clew.events.ids import app_of_attempt
from clew.events.shapes import Data, Event
from clew.events.times import utc_ms, utc_text
from clew.web.rest.cluster_view import ClusterView

ENDED = ("FINISHED", "FAILED", "KILLED")

_PASSING = ("FINAL_SAVING", "KILLING")
_TOLD_BY = "'app.submitted', 'app.state', 'attempt.state', 'app.summarized'"
_LISTED = "IN (SELECT value FROM json_each(?))"


@dataclass
class Story:
    """`row` is the application's row, and `state` is the one that clients see. Times are epoch ms."""

    row: Data
    state: str | None = None
    told: Data = field(default_factory=dict)  # At its submission, and in its summary.
    attempts: list[Data] = field(default_factory=list)
    seen_from_start: bool = False
    recovered: bool = False
    launched: int | None = None
    finishes: dict[str, int] = field(default_factory=dict)  # When it, and each attempt, stored its outcome.

    @property
    def id(self) -> str:
        return str(self.row["id"])

    @property
    def final_status(self) -> str | None:
        return self.row["final_status"] or ("UNDEFINED" if self.state and self.state not in ENDED else None)

    @property
    def started(self) -> int | None:
        submitted = self.row["submitted"]
        started: int | None = self.told.get("start_ms", utc_ms(submitted) if submitted else None)
        return started

    @property
    def finished(self) -> int | None:
        """0 while it runs."""
        if self.state is None:
            return None
        return self.told.get("finish_ms", self.finishes.get(self.id)) if self.state in ENDED else 0


def remembered_apps(view: ClusterView, app_id: str | None = None) -> list[Data]:
    """Rows of `apps`, with `ended_earlier` for those that a restarted RM knows only from its state store."""
    started = view.cluster.started
    rows = view.tables.rows(
        "SELECT *, coalesce(ended < ?1, 0) AS ended_earlier FROM apps WHERE state IS NOT 'FORGOTTEN' "
        f"AND {'id = ?2' if app_id else '?2 IS NULL'} ORDER BY length(id), id",
        utc_text(started),
        app_id,
    )
    earlier = _as_json([row["id"] for row in rows if row["ended_earlier"]])
    recovery = f"subject {_LISTED} AND type IN ('app.state', 'app.concluded', 'app.summarized') AND ms >= ?"
    events = view.reader.events_where(recovery, earlier, started, to_step=view.cluster.step)
    recovered = {event.subject for event in events} | set(view.cluster.rm.past if view.is_run else ())
    return [row for row in rows if not row["ended_earlier"] or row["id"] in recovered]


def stories_of(view: ClusterView, rows: list[Data]) -> list[Story]:
    stories = {row["id"]: Story(row) for row in rows}
    attempts = view.tables.rows(f"SELECT * FROM attempts WHERE app {_LISTED} ORDER BY id", _as_json(list(stories)))
    masters = _as_json([attempt["am_container"] for attempt in attempts])
    nodes = {
        row["id"]: row["node"] for row in view.tables.rows(f"SELECT * FROM containers WHERE id {_LISTED}", masters)
    }
    for attempt in attempts:
        stories[attempt["app"]].attempts.append(attempt | {"node": nodes.get(attempt["am_container"])})
    subjects = _as_json([*stories, *(attempt["id"] for attempt in attempts)])
    condition = f"subject {_LISTED} AND type IN ({_TOLD_BY})"
    for event in view.reader.events_where(condition, subjects, to_step=view.cluster.step):
        subject = event.subject or ""
        _tell(stories[subject if subject in stories else app_of_attempt(subject)], event)
    for story in stories.values():
        if story.row["state"] not in _PASSING:
            story.state = story.row["state"]
        story.state = "FINISHED" if story.state == "FINISHING" else story.state
    return list(stories.values())


def containers_of(view: ClusterView, app_ids: list[str], condition: str) -> defaultdict[str, list[Data]]:
    found = defaultdict[str, list[Data]](list)
    sql = f"SELECT app, id, memory_mb, vcores FROM containers WHERE app {_LISTED} AND {condition}"
    for row in view.tables.rows(sql, _as_json(app_ids)):
        found[row["app"]].append(row)
    return found


def seconds_held(view: ClusterView, app_ids: list[str]) -> dict[str, Size]:
    """Hadoop rounds down for each container."""
    ms = "CAST(round((julianday(ended) - julianday(started)) * 86400000) AS INTEGER)"
    sql = f"""SELECT app, sum(memory_mb * {ms} / 1000) AS memory, sum(vcores * {ms} / 1000) AS vcores
        FROM containers WHERE app {_LISTED} AND exit_status IS NOT NULL AND started IS NOT NULL GROUP BY app"""
    return {row["app"]: (row["memory"], row["vcores"]) for row in view.tables.rows(sql, _as_json(app_ids))}


def _tell(story: Story, event: Event) -> None:
    if not event.type.endswith(".state"):
        story.told |= event.data
        return
    old, new = event.data["old"], event.data["new"]
    if event.data.get("trigger") == "RECOVER":
        story.recovered = True
    elif new == "FINAL_SAVING" or (new in ENDED and old not in ("FINAL_SAVING", "FINISHING")):
        story.finishes.setdefault(event.subject or "", event.ms)
    elif new == "NEW_SAVING":
        story.seen_from_start = True
    elif old == "ALLOCATED" and new == "LAUNCHED" and story.launched is None:
        story.launched = event.ms
    if event.type == "app.state" and old not in _PASSING:
        story.state = old


def _as_json(ids: list[str]) -> str:
    return msgspec.json.encode(ids).decode()
