"""The incident, found without an id."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import json_option, note_on, store_argument
from clew.cli.pages import write_page
from clew.cli.terminal import output, prose
from clew.cli.terminal.output import counted

if TYPE_CHECKING:
    from clew.explain.report.results import Report, ReportedFinding

FOUND_STATUS = 3
"""1 is a failure of clew's, and 2 a wrong command line."""
IN_FULL = 3
IN_BRIEF = 7
_COLOURS = {"critical": "red", "major": "yellow", "minor": None}


@click.command("report")
@store_argument
@click.option("--from", "start", metavar="WHEN", help="Leave out what happened before then. Default: the start.")
@click.option("--to", "end", metavar="WHEN", help="Report as of this moment. Default: the end.")
@click.option("--queue", metavar="QUEUE", help="Only what touched this queue, or those under it.")
@click.option("--user", metavar="USER", help="Only what touched this user's applications.")
@click.option(
    "--all", "everything", is_flag=True, help="Show every finding in full, and the lines that were set aside."
)
@click.option("--html", "page", metavar="FILE", help="Write one page with charts.")
@click.option(
    "--fail-on", type=click.Choice(list(_COLOURS)), help="Exit with 3 if a finding is of this severity, or worse."
)
@json_option
def command(
    store: "clew.Store",
    start: str | None,
    end: str | None,
    queue: str | None,
    user: str | None,
    everything: bool,
    page: str | None,
    fail_on: str | None,
    as_json: bool,
) -> None:
    """Find what went wrong, worst first, with its consequences and what to type next.

    The page from --html needs no network and runs no script, so it can be attached to a ticket.
    """
    if page is not None:
        write_page(store, page, store.report_html(start, end, queue=queue, user=user))
        if not as_json and not fail_on:
            output.note(note_on(store, end) or note_on(store, start))
            return
    report = store.report(start, end, queue=queue, user=user)
    output.note(report["note"])
    if as_json:
        output.print_json(report)
    else:
        print_report(store, report, everything)
    failing = list(_COLOURS)[: list(_COLOURS).index(fail_on) + 1] if fail_on else []
    if any(finding["severity"] in failing for finding in report["findings"]):
        raise click.exceptions.Exit(FOUND_STATUS)


def print_report(store: "clew.Store", report: "Report", everything: bool = False) -> None:
    if report["to"] is None:
        click.echo("There are no events by then, so there is nothing to report.")
        return
    _print_opening(report)
    findings = report["findings"]
    full = len(findings) if everything else IN_FULL
    for number, finding in enumerate(findings[:full], 1):
        click.echo()
        _print_finding(store, number, finding, report["zone"])
    _print_briefly(findings, full)
    click.echo()
    for text in report["also"]:
        prose.paragraph(text, "Also       ")
    _print_set_aside(report, everything)
    for text in report["caveats"]:
        prose.paragraph(text, "Unknown    ")


def _print_opening(report: "Report") -> None:
    first, last = (output.local(time, report["zone"])[:19] for time in (report["from"], report["to"]))
    totals = report["totals"]
    fates = [f"{totals[f'apps_{fate}']:,} {fate}" for fate in ("failed", "killed") if totals[f"apps_{fate}"]]
    apps = counted(totals["apps"], "application") + (f" ({', '.join(fates)})" if fates else "")
    counts = f"{counted(totals['nodes'], 'node')}, {apps}, {counted(totals['containers'], 'container')}"
    click.echo(f"{first} to {last[11:] if first[:10] == last[:10] else last} {report['zone']}: {counts}")
    output.heading(report["headline"])


def _label(number: int, finding: "ReportedFinding") -> str:
    return click.style(f"{number}. {finding['kind']}", fg=_COLOURS[finding["severity"]], bold=True)


def _print_finding(store: "clew.Store", number: int, finding: "ReportedFinding", zone: str) -> None:
    click.echo(f"{_label(number, finding)}  {output.local(finding['time'], zone)[:19]}{_whom(finding)}")
    prose.paragraph(finding["summary"], indent=3, bold=True)
    prose.paragraph(" ".join(finding["details"]), indent=3)
    prose.print_evidence(finding["evidence"][-2:], zone, finding["time"], indent=3)
    prose.print_commands(store, finding["next"], indent=3)


def _whom(finding: "ReportedFinding") -> str:
    users = ", ".join(finding["users"][:4]) + (" and others" if len(finding["users"]) > 4 else "")
    apps = f"  hit {counted(len(finding['apps']), 'application')}" if finding["apps"] else ""
    return output.safe(f"{apps} (run by {users})" if users else apps)


def _print_briefly(findings: "Sequence[ReportedFinding]", shown: int) -> None:
    rest = findings[shown:]
    if not rest:
        return
    click.echo()
    for number, finding in enumerate(rest[:IN_BRIEF], shown + 1):
        prose.paragraph(finding["summary"], f"{_label(number, finding)}  ")
    unlisted = Counter(finding["kind"] for finding in rest[IN_BRIEF:])
    more = f"And {', '.join(f'{number:,} {kind}' for kind, number in unlisted.items())}. " if unlisted else ""
    prose.paragraph(f"{more}Add --all to see each in full.")


def _print_set_aside(report: "Report", everything: bool) -> None:
    warnings, harmless = report["warnings"], report["harmless"]
    for row in warnings if everything else warnings[:IN_BRIEF]:
        prose.paragraph(f"{row['count']:,} x {row['level']} {row['what']} (@{row['seq']})", "Warning    ")
    if warnings[IN_BRIEF:] and not everything:
        prose.paragraph(f"{counted(len(warnings) - IN_BRIEF, 'other kind')}; --all lists them.", "Warning    ")
    for row in harmless if everything else ():
        what = output.shorten(row["what"], 90)
        prose.paragraph(f"{row['count']:,} x {row['level']} {what} ({row['reason']})", "Harmless   ")
    if harmless and not everything:
        total, example = sum(row["count"] for row in harmless), output.shorten(harmless[0]["what"], 50)
        prose.paragraph(f'{counted(total, "alarming line")}, such as "{example}"; --all lists them.', "Harmless   ")
    if (accounting := report["accounting"]) and accounting["compared"]:
        verdict = f"differ from {accounting['differed']:,} of" if accounting["differed"] else "agree with all"
        prose.paragraph(
            f"clew's sums {verdict} the {counted(accounting['compared'], 'total')} that the RM printed.", "Checked    "
        )
