"""A log as people save, search and paste it gives what the clean log gives."""

import html
import json
import re
import textwrap

import pytest
from logs import RM, allocation, history, imported, recorded, records_of, save
from stores import cli, cli_json

from clew.ingest.files import chunks

LOG = recorded("incidents/am-failed")
SCRAP = "".join(record for record in records_of(recorded())[-70:] if record.count("\n") == 1)
PROMPT = "[yarn@rm1 logs]$ "


def prefixed(prefix):
    return lambda text: "".join(prefix.format(n) + line for n, line in enumerate(text.splitlines(True), 1))


def with_context(text):
    marks = [(":" if "Transitioned" in line else "-", line) for line in text.splitlines(True)]
    return "".join(f"rm-1.log{mark}{n}{mark}{line}" for n, (mark, line) in enumerate(marks, 1)) + "--\n"


def between_other_services(text):
    other = "namenode-1         | 2026-11-25 12:00:00,000 INFO namenode.FSNamesystem: Roll Edit Log\nzk  | waiting\n"
    return "".join(
        f"resourcemanager-1  | {line}" + other * (n % 3 == 0) for n, line in enumerate(text.splitlines(True))
    )


def wrapped(width, **options):
    def wrap(text):
        return "".join(f"{part}\n" for line in text.splitlines() for part in textwrap.wrap(line, width, **options))

    return wrap


def flowed(text):
    """Mail keeps the space at which it broke a line."""
    return re.sub(r"(?=.{79})(.{1,77} |\S+ )", "\\1\n", text.replace("\t", " "))


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "tabs to spaces": lambda text: text.expandtabs(),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "emptied under its writer": lambda text: "\0" * 50_000 + text,
    "colours": lambda text: text.replace("container_", "\x1b[01;31m\x1b[Kcontainer_\x1b[m\x1b[K"),
    "prompts": lambda text: f"{PROMPT}cat rm.log\n{text}{PROMPT}",
    "ticket": lambda text: f"RM log, from last night:\n\n{{noformat}}\n{text}{{noformat}}\n",
    "indented": prefixed("    "),
    "quoted": prefixed("> > "),
    "grep -H": prefixed("/var/log/my logs/rm.log:"),
    "grep -n": prefixed("{}:"),
    "grep -Hn": prefixed("yarn-rm-1.log.2:{}:"),
    "grep -C": with_context,
    "cat -n": prefixed("{:6}\t"),
    "journald": prefixed("Nov  5 12:07:51 rm1 yarn[{}]: "),
    "journald iso": prefixed("2026-11-25T12:07:51+0000 rm1 yarn[812]: "),
    "compose": between_other_services,
    "compose -t": prefixed("rm_1  | 2026-11-25T12:07:51.{:09}Z "),
    "kubectl": prefixed("[pod/rm-0/yarn] "),
    "docker's json": lambda text: "".join(
        json.dumps({"log": line, "stream": "stderr"}, separators=",:") + "\n" for line in text.splitlines(True)
    ),
    "html": html.escape,
    "markdown": lambda text: re.sub("([_*<])", r"\\\1", text),
    "syslog": lambda text: prefixed("Nov 25 12:07:51 rm1 yarn: ")(text.replace("\t", "#011")),
    "some other prefix": prefixed("rm1 ({}) => "),
    "a lost newline": lambda text: re.sub(r"(?<=ACQUIRED)\n(?=\d)", "", text),
}
REFLOWED = {
    "glued": lambda text: text.replace("\n", " "),
    "glued with nothing between": lambda text: text.replace("\n", ""),
    "mail": flowed,
    "wrapped at 72": wrapped(72, break_long_words=False, break_on_hyphens=False),
    "wrapped and quoted": lambda text: prefixed("> ")(wrapped(76, break_long_words=False)(text)),
    "wrapped in words": wrapped(78),
    "terminal": lambda text: re.sub("(.{80})(?=.)", "\\1\n", text.expandtabs()),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return {text: imported(tmp_path_factory.mktemp("clean"), text) for text in (LOG, SCRAP)}


@pytest.mark.sweep
@pytest.mark.parametrize("form", FORMS)
def test_a_log_as_saved_or_searched(tmp_path, clean, monkeypatch, form):
    monkeypatch.setattr(chunks, "READ_BYTES", 2**15)
    assert imported(tmp_path, FORMS[form](LOG)).state().as_dict() == clean[LOG].state().as_dict()


@pytest.mark.parametrize("form", REFLOWED)
def test_lines_that_were_joined_or_broken(tmp_path, clean, form):
    store = imported(tmp_path, REFLOWED[form](SCRAP))
    assert history(store) == history(clean[SCRAP])
    assert store.import_logs(save(tmp_path, SCRAP))["new_events"] == 0


@pytest.mark.parametrize("form", ["mail", "wrapped at 72", "wrapped in words", "terminal"])
def test_a_whole_log_wrapped(tmp_path, form):
    whole = imported(tmp_path, recorded())
    assert imported(tmp_path, REFLOWED[form](recorded())).state().as_dict() == whole.state().as_dict()


def test_events_cite_the_lines_of_the_file_as_it_is(tmp_path):
    first, second, third = (allocation("2026-03-02 09:00:01,000", number) for number in (1, 2, 3))
    store = imported(tmp_path, f"title\n\n{first[:-1]} {second}{third}")
    assert [row["line"] for row in store.sql("SELECT line FROM events ORDER BY seq")] == [3, 3, 4]


def test_a_log_that_diagnostics_quote_is_not_taken_for_records(tmp_path):
    quoted = "died: 2026-03-02 08:59:00,000 ERROR org.example.Job: no input"
    line = f"2026-03-02 09:00:01,000 INFO {RM}.rmnode.RMNodeImpl: Node h:1 reported UNHEALTHY with details: {quoted}\n"
    assert [quoted in str(event) for event in history(imported(tmp_path, line))] == [True]


def test_a_stray_byte_is_reported_and_harms_nothing_else(tmp_path, clean):
    content = LOG.encode().replace(b"Registered", b"Regist\xffered", 1)
    result = cli("import", tmp_path / "s.db", save(tmp_path, content))
    assert "line 1: bytes that are not utf-8" in result.stderr
    assert cli_json("state", tmp_path / "s.db") == clean[LOG].state().as_dict()


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(tmp_path, encoding):
    store = imported(tmp_path, re.sub(r"\bana\b", "zoë", recorded()).encode(encoding), encoding=encoding)
    assert {app["user"] for app in store.state().apps()} == {"zoë"}


def test_json_that_only_looks_like_dockers(tmp_path, clean):
    assert history(imported(tmp_path, '{"log":"x","deep":' + "[" * 100_000 + "\n" + SCRAP)) == history(clean[SCRAP])


def test_an_error_that_repeats_is_not_taken_for_wrapped_lines(tmp_path):
    text = "".join(
        f"2026-03-02 09:00:0{n},000 ERROR {RM}.ResourceManager: Broken\njava.io.IOException: {n}\n" for n in range(4)
    )
    assert [event[3]["message"] for event in history(imported(tmp_path, text))] == ["Broken"] * 4


REPEATED = {
    "a throwable": ("ERROR {}.ResourceManager: Reading INFO failed: ", "java.io.IOException: no space"),
    "a second sentence": ("WARN {}.ResourceManager: No INFO from the store", "Trying again"),
    "a health report": ("INFO {}.rmnode.RMNodeImpl: Node h:1 reported UNHEALTHY with details: ERROR", "disk is full"),
    "a failed service": (
        "INFO org.apache.hadoop.service.AbstractService: Service ResourceManager failed in state STARTED",
        "java.net.BindException: Address in use",
    ),
}


@pytest.mark.parametrize("prefix", ["", "> "])
@pytest.mark.parametrize("kind", REPEATED)
def test_a_message_of_two_lines_that_repeats_keeps_them(tmp_path, kind, prefix):
    first, second = REPEATED[kind]
    text = "".join(f"2026-03-02 09:00:0{n},000 {first.format(RM)}\n{second}\n" for n in range(4))
    too_wide_to_be_wrapped = f"2026-03-02 09:00:09,000 DEBUG {RM}.ResourceManager: {'so on ' * 50}\n"
    expected = history(imported(tmp_path, text + too_wide_to_be_wrapped))
    assert len(expected) >= 4
    assert history(imported(tmp_path, prefixed(prefix)(text))) == expected


@pytest.mark.parametrize("width", [120, 160])
@pytest.mark.parametrize("count", [1, 5])
def test_one_kind_of_line_wrapped_after_its_header(tmp_path, count, width):
    text = "".join(allocation("2026-03-02 09:00:01,000", number + 1) for number in range(count))
    assert history(imported(tmp_path, wrapped(width)(text))) == history(imported(tmp_path, text))


CRASH = (
    f"2026-03-02 09:00:01,000 FATAL {RM}.ResourceManager: Error starting ResourceManager\n"
    "java.lang.IllegalStateException: no queues\n\tat org.example.A.b(A.java:1)\n"
    "Caused by: java.io.IOException: sent by ana@rm1 at 100%\n\t... 5 more\n"
)
ENDINGS = [
    *("\n```\n\nAny idea?\n", "\n~~~\n", "\n</pre>\n", "\nlines 1-40/40 (END)", "```", "{code}\n", PROMPT),
    *("\nana@mac logs % ", "\n➜  logs ", "\nPS C:\\logs> ", f"\n(base) {PROMPT}date\nMon Mar  2 09:10:00 UTC 2026\n"),
    f"\n(base) {PROMPT}",
]
AROUND_EACH_LINE = [">     {line}", "{number:7} {line}", "`{line}`"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_follows_a_paste_is_no_part_of_its_last_record(tmp_path, ending):
    (event,) = history(imported(tmp_path, CRASH.rstrip() + ending))
    assert event[3]["stack"].endswith("100%\n\t... 5 more")


@pytest.mark.parametrize("form", AROUND_EACH_LINE)
def test_marks_around_the_lines_of_a_stack(tmp_path, form):
    text = "".join(form.format(number=n, line=line) + "\n" for n, line in enumerate(CRASH.splitlines(), 8))
    assert history(imported(tmp_path, text)) == history(imported(tmp_path, CRASH))
