"""What Hadoop's clients print of an application: `yarn application -status`, and the reports of `spark-submit`."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import cast, get_args

from clew.events.observations import AppPolled, ClientState
from clew.ingest.live import replies
from clew.ingest.live.polls import Poll, described
from clew.ingest.parser import records

SIGNS = re.compile(r"^\s*Application-Id\s*: application_|Application report for application_\w+ \(state: ", re.M)

_STATUS = re.compile(r"^\s*Application-Id\s*: (application_\d+_\d+)", re.MULTILINE)
_REPORT = re.compile(r"Application report for (application_\d+_\d+) \(state: ([A-Z_]+)\)")
_NAMES = {
    "name": "Application-Name",
    "type": "Application-Type",
    "user": "User|user",
    "queue": "Queue|queue",
    "priority": "Application Priority",
    "start": "Start-Time|start time",
    "finish": "Finish-Time",
    "state": "State",
    "status": "Final-State|final status",
    "seconds": "Aggregate Resource Allocation",
    "unmanaged": "Unmanaged Application",
}
_FIELDS = {key: re.compile(rf"^[ \t]*(?:{names}) ?: ?(.*)", re.MULTILINE) for key, names in _NAMES.items()}
_DIAGNOSTICS = re.compile(
    r"^[ \t]*[Dd]iagnostics ?: ?(.*?)(?=^\s*(?:Unmanaged Application|ApplicationMaster host) ?:|\Z)", re.M | re.S
)
_STAMP = re.compile(r"\[(\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4})\]")
_SECONDS = re.compile(r"(\d{1,18}) MB-seconds, (\d{1,18}) vcore-seconds")


def polls_in(text: str, source: str, zone: tzinfo) -> list[Poll]:
    """A status has no time of its own, so it stands at the latest time that it mentions."""
    starts = list(_STATUS.finditer(text))
    polls = [
        _poll(source, start[1], None, text[start.end() : following.start() if following else None], 0)
        for start, following in zip(starts, [*starts[1:], None], strict=False)
    ]
    return sorted(filter(None, [*polls, *_reports(text, source, zone)]), key=lambda poll: poll.answered_ms)


def _reports(text: str, source: str, zone: tzinfo) -> Iterator[Poll | None]:
    """Spark names the state every second, and gives the details after each change. The last line tells how long."""
    last: tuple[str, str, int] | None = None
    details, is_told = "", True
    for _, wall_ms, _, _, message in records(text):
        ms = _in_zone(wall_ms, zone)
        if report := _REPORT.search(message):
            if last and last[:2] != report.groups():
                if not is_told:
                    yield _poll(source, *last[:2], details, last[2])
                details = _DIAGNOSTICS.sub("", details) if last[0] == report[1] else ""
            last, is_told = (report[1], report[2], ms), False
            message = message[report.end() :]
        if last and _FIELDS["start"].search(message):
            details, is_told = message, True
            yield _poll(source, *last[:2], details, ms)
    if last and not is_told:
        yield _poll(source, *last[:2], details, last[2])


def _in_zone(wall_ms: int | None, zone: tzinfo) -> int:
    from clew.ingest.importer.zones import offset_at

    return 0 if wall_ms is None else wall_ms - offset_at(zone, wall_ms).ms


def _poll(source: str, app_id: str, state: str | None, text: str, printed_ms: int) -> Poll | None:
    diagnostics = found[1].strip() if (found := _DIAGNOSTICS.search(text)) else ""
    rest = _DIAGNOSTICS.sub("", text)
    fields = {key: found[1].strip() for key, pattern in _FIELDS.items() if (found := pattern.search(rest))}
    state = state or fields.get("state", "")
    if state not in get_args(ClientState):
        return None
    seconds = _SECONDS.search(fields.get("seconds", ""))
    app = replies.App(
        app_id,
        state,
        user=fields.get("user"),
        name=fields.get("name"),
        queue=fields.get("queue"),
        application_type=fields.get("type"),
        final_status=fields.get("status"),
        diagnostics="" if diagnostics == "N/A" else diagnostics,
        priority=_number(fields.get("priority")),
        unmanaged_application={"true": True, "false": False}.get(fields.get("unmanaged", "")),
        memory_seconds=int(seconds[1]) if seconds else None,
        vcore_seconds=int(seconds[2]) if seconds else None,
    )
    submitted, ended = _number(fields.get("start")) or None, _number(fields.get("finish")) or None
    said = described(app) | {"submitted": submitted, "ended": ended}
    ms = max(printed_ms, submitted or 0, ended or 0, _stamp_ms(diagnostics))
    apps = {app_id: cast(AppPolled, {name: value for name, value in said.items() if value is not None})}
    return Poll(source, ms, ms, apps=apps) if ms else None


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) <= 13 else None


def _stamp_ms(diagnostics: str) -> int:
    stamp = _STAMP.match(diagnostics)
    try:
        return round(datetime.strptime(stamp[1], "%a %b %d %H:%M:%S %z %Y").timestamp() * 1000) if stamp else 0
    except ValueError:  # The names of the day and the month are in the RM's language.
        return 0
