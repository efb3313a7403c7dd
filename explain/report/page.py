"""The report as one HTML file, with no script and nothing to fetch."""

import shlex
from importlib.resources import files
from pathlib import PurePath

import jinja2

from clew.events.text.times import utc_ms
from clew.explain.report import analyse, charts
from clew.explain.report.scope import read_scope
from clew.explain.wording import count
from clew.replay.when import When
from clew.store.reader import Reader

MOST_LANES = 12


def page(reader: Reader, start: When, end: When, queue: str | None = None, user: str | None = None) -> str:
    report, moment, waits = analyse(reader, start, end, read_scope(reader, queue, user))
    axis = charts.Axis(utc_ms(report["from"]), moment.now) if report["from"] else charts.Axis(0, 0)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "local": lambda time: moment.stamp(utc_ms(time))[:19],
        "count": count,
        "command": lambda words: shlex.join(["clew", words[0], reader.path.name, *words[1:]]),
        "basename": lambda path: PurePath(path).name,
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(
        report=report,
        store=reader.path.name,
        box=charts,
        ticks=charts.ticks(moment, axis),
        lanes=charts.lanes(axis, report["findings"][:MOST_LANES]),
        usage=charts.usage(moment, axis),
        queueing=charts.queueing(axis, waits),
    )
