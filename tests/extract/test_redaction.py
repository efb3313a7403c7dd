"""Nothing of the cluster's own is left in a redacted store."""

import lzma
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from stores import RECORDINGS
from windows import recorded, store_of, times

import clew
from clew.core.config.properties import CS
from clew.events.catalogue import CATALOGUE
from clew.explain.diagnostics import gist
from clew.explain.extract.free_text import FreeText
from clew.explain.extract.redaction import Fields
from clew.explain.extract.settings import Settings
from clew.explain.extract.stand_ins import StandIns
from clew.explain.grouping import job_of
from clew.store.packing import unpack

CAPTURE = RECORDINGS.parent / "captures/3.3.6-capacity"
IN_CAPTURE = "carlos hiro bao amara greta farid reports etl adhoc backfill explore revenue orders nm1 nm2 nm3"
IN_SCENARIO = "ana ads etl geo stream dc1 example rack1 rack2 catalog"

names = st.lists(st.text("bcdfgkmpqvwxz", min_size=9, max_size=14), min_size=16, max_size=16, unique=True)


def renamed(text, old, new):
    given = dict(zip(old.split(), new, strict=False))
    return re.sub(rf"(?<![a-zA-Z])({'|'.join(given)})(?![a-z0-9])", lambda found: given[found[0]], text)


def everything_in(path):
    """The file's bytes, so its free pages too, and every packed value unpacked."""
    found = [file.read_bytes() for file in path.parent.glob(f"{path.name}*")]
    with closing(sqlite3.connect(path)) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for value in (value for row in connection.execute(f"SELECT * FROM {table}") for value in row):
                with suppress(ValueError):
                    found.append(unpack(value) if isinstance(value, bytes) else b"")
    return b"\n".join(found).decode(errors="replace")


def captured(folder, new):
    (logs := folder / new[0]).mkdir()
    for path in CAPTURE.glob("*.xz"):
        text = lzma.decompress(path.read_bytes()).decode()
        (logs / renamed(path.stem, IN_CAPTURE, new)).write_text(renamed(text, IN_CAPTURE, new))
    store = clew.open(folder / "whole.db")
    store.import_logs(logs)
    return store, new


def run(folder, new):
    scenario = renamed(recorded("incidents/am-failed.jsonl.gz"), IN_SCENARIO, new)
    return store_of(folder, scenario, suffix="jsonl"), new[: len(IN_SCENARIO.split())]


@pytest.mark.parametrize("source", [captured, run])
@settings(max_examples=2, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(new=names, share=st.floats(0.05, 0.6))
@pytest.mark.slow
def test_no_name_is_left_in_any_table_text_or_page(source, new, share):
    with tempfile.TemporaryDirectory() as folder:
        store, used = source(Path(folder), new)
        store.extract(out := Path(folder, "out.db"), start=times(store, share)[0], redact=True)
        before, after = everything_in(store.path), everything_in(out)
    assert [name for name in used if name not in before] == []
    assert [name for name in [*used, folder] if name in after] == []


def test_every_field_is_classed():
    """If this fails, say in explain/extract/fields.py what the new field holds."""
    fields = Fields(StandIns(), None)
    for name in CATALOGUE:
        fields.of_type(name)
    assert fields.unclassed == set()


def stand_ins():
    known = StandIns()
    for name in ("ana", "first.last", "yarn"):
        known.user(name)
    known.queue("root.etl"), known.node("db7.acme.com:8041"), known.job("Read the queue, again")
    known.settle()
    return known


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("killed by user ana at 10.1.2.3", "killed by user user1 at 240.0.0.1"),
        ("org.apache.hadoop.yarn.Foo USER=yarn", "… USER=user3"),
        ("org.apache.hadoop.yarn.YarnException: user yarn", "org.apache.hadoop.yarn.YarnException: user user3"),
        ("name=Read the queue\\, again,queue=root.first_dot_last", "name=job-gg-1,queue=root.user2"),
        ("Merger with Globex failed for account 4417 1234", "…"),
        ("File does not exist: hdfs://nn:8020/payroll/q3.csv", "File does not exist: /path1"),
        ("Call to mail.acme.com:25 failed on [fe80::1ff:fe23]", "Call to host2:25 failed on [host3]"),
        ("at com.acme.Payroll.run(Payroll.java:7)", "at …(host2:7)"),
        ("mail 李雷 or eve@acme.com", "…"),
    ],
)
def test_text_keeps_only_what_is_hadoops(text, kept):
    assert FreeText(stand_ins()).text(text) == kept


@given(
    st.text(st.characters(categories=["L", "N", "P", "S", "Z"]), max_size=12), st.text(" .,:=/-_()\"'\\\t", max_size=2)
)
def test_an_unknown_word_goes_whatever_surrounds_it(around, joint):
    assert "zyxwv" not in FreeText(stand_ins()).text(f"{around}{joint}zyxwv{joint}{around}")


@pytest.mark.parametrize(
    "text",
    [
        "It is running beyond physical memory limits. Current usage: 2.1 GB of 2 GB physical memory used",
        "java.net.ConnectException: Call From a/10.0.0.1 to db7.acme.com:8041 failed on connection exception",
        'Permission denied: user=ana, access=WRITE, inode="/payroll"',
        "java.lang.OutOfMemoryError: Java heap space",
        "java.io.IOException: No space left on device",
    ],
)
def test_a_known_fault_is_still_known(text):
    redacted = gist(FreeText(stand_ins()).text(text))
    assert redacted.remedy
    assert redacted.clause.split()[:2] == gist(text).clause.split()[:2]


def test_settings_name_the_same_stand_ins():
    given = {
        f"{CS}root.queues": "etl, default",
        f"{CS}root.etl.accessible-node-labels.gpu.capacity": "[memory=4096,yarn.io/gpu=2]",
        f"{CS}root.etl.user-settings.first.last.weight": "${ours}",
        f"{CS}queue-mappings": "u:ana:root.etl,u:%user:etl.%user",
        f"{CS}mapping-rule-json": '{"rules":[{"type":"user","matches":"ana","parentQueue":"root.etl"}]}',
        "allocations.root.etl.aclSubmitApps": "ana admins",
        f"{CS}root.etl.auto-queue-creation-v2.leaf-template.capacity": "2w",
        "ours": "2.0",
    }
    assert Settings(stand_ins()).all(given) == {
        f"{CS}root.queues": "queue1, default",
        f"{CS}root.queue1.accessible-node-labels.partition1.capacity": "[memory=4096,yarn.io/gpu=2]",
        f"{CS}root.queue1.user-settings.user2.weight": "${name1}",
        f"{CS}queue-mappings": "u:user1:root.queue1,u:%user:queue1.%user",
        f"{CS}mapping-rule-json": ('{"rules":[{"type":"user","matches":"user1","parentQueue":"root.queue1"}]}'),
        "allocations.root.queue1.aclSubmitApps": "user1 queue2",
        f"{CS}root.queue1.auto-queue-creation-v2.leaf-template.capacity": "2w",
        "name1": "2.0",
    }


def test_runs_of_one_job_stay_so_and_no_stand_in_is_a_real_name():
    known, jobs = StandIns(), ["load 2026-03-01", "load 2026-03-02", "train 1"]
    for name in jobs:
        known.job(name)
    known.user("ana"), known.user("user1")
    known.settle()
    first, second, other = (job_of(known.job(name)) for name in jobs)
    assert first == second != other
    assert {known.user("ana"), known.user("user1")} == {"user2", "user3"}
