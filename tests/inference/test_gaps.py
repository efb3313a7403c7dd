"""Logs that lack a file, and the output of grep."""

import re

import pytest
from captured_rm import log_lines
from folding import events_of, fold_store, imported, part, read_gzip, truths, wrong_cells
from stores import RECORDINGS

import clew
from clew.events.text.times import utc_text
from clew.ingest.following.lost_lines import mark_lost_lines
from clew.replay import gaps
from clew.replay.opening import reading
from clew.replay.verification import verify
from clew.replay.writing.recorder import recording

CAPTURED = "".join(log_lines("3.3.6-capacity"))


def stem(family):
    return RECORDINGS / "workloads" / family / f"{family}-1"


def spans(path):
    with reading(path) as reader:
        return [(gap.from_ms, gap.to_ms) for gap in gaps.gaps(reader)]


def is_filtered(path):
    with reading(path) as reader:
        return gaps.is_filtered(reader)


def between(before, after):
    return events_of(before)[-1][0], events_of(after)[0][0]


@pytest.mark.sweep
@pytest.mark.parametrize("family", ["admin", "basic", "fair", "faults", "partitions", "resizing", "restart"])
@pytest.mark.parametrize("form", ["whole start", "rotated", "joined with cat"])
def test_a_missing_file_is_one_gap_and_nothing_is_wrong_around_it(family, form, tmp_path):
    text = read_gzip(f"{stem(family)}.log.gz")
    before, after = part(text, 0 if form == "whole start" else 0.15, 0.4), part(text, 0.65)
    store = imported(tmp_path, *([before + after] if form == "joined with cat" else [before, after]))
    assert spans(store) == [between(before, after)]
    folded, due = fold_store(store), 1
    for number, (ms, truth) in enumerate(truths(stem(family))):
        if folded.to(ms).done >= due or (folded.cluster.known.gap and number % 40 == 0):
            due = folded.done + len(folded.events) // 8
            assert list(wrong_cells(folded, truth)) == []
    assert folded.rows("findings") == []


@pytest.mark.parametrize(("start", "end"), [(0.29, 0.4), (0.535, 0.64), (0.653, 0.799), (0.712, 0.843)])
def test_a_gap_in_a_real_log_is_found_even_if_it_ends_at_a_restart(start, end, tmp_path):
    before, after = part(CAPTURED, 0, start), part(CAPTURED, end)
    ((from_ms, to_ms),) = spans(imported(tmp_path, before, after))
    assert from_ms == between(before, after)[0]
    assert 0 <= to_ms - between(before, after)[1] < 1000  # The first lines may give only settings.


def test_files_that_follow_each_other_have_no_gap(tmp_path):
    assert spans(imported(tmp_path, *(part(CAPTURED, n / 20, (n + 1) / 20) for n in range(3, 20)))) == []


def test_a_moment_in_a_gap_is_unknown_and_says_why_until_the_file_is_imported(tmp_path):
    before, missing, after = part(CAPTURED, 0, 0.3), part(CAPTURED, 0.3, 0.5), part(CAPTURED, 0.5)
    store, at = clew.open(imported(tmp_path, before, after)), utc_text(sum(between(before, after)) // 2)
    state = store.state(at)
    tables = state.as_dict()
    assert "gap" in state.note
    assert {row["used_mb"] for row in tables["queues"] + tables["nodes"]} == {None}
    assert {row["state"] for row in tables["containers"] + tables["apps"] if not row["ended"]} == {None}
    assert verify(store.path)["problems"] == []
    assert "its longest part without one" in store.whatif(repeats=1)["notes"][0]

    (tmp_path / "missing.log").write_text(missing)
    store.import_logs(tmp_path / "missing.log")
    (tmp_path / "whole").mkdir()
    assert spans(store.path) == []
    assert store.state(at).as_dict() == clew.open(imported(tmp_path / "whole", CAPTURED)).state(at).as_dict()


def test_a_stated_gap_lasts_until_the_next_line(tmp_path):
    before, after = part(CAPTURED, 0, 0.3), part(CAPTURED, 0.4)
    store, (from_ms, to_ms) = imported(tmp_path, before), between(before, after)
    with recording(store, "import") as recorder:
        mark_lost_lines(recorder, "rm.log", from_ms, "A file was deleted.")
    assert spans(store) == [(from_ms, None)]
    assert clew.open(store).sql("SELECT DISTINCT used_mb FROM queues") == [{"used_mb": None}]
    (tmp_path / "later.log").write_text(after)
    clew.open(store).import_logs(tmp_path / "later.log")
    assert spans(store) == [(from_ms, to_ms)]
    assert clew.open(store).sql("SELECT used_mb FROM queues WHERE id = 'root'") == [{"used_mb": 0}]


@pytest.mark.parametrize("pattern", [r"_0006", r"_0002", r"(?i)fail|launch|container", r"RUNNING|KILLED"])
def test_the_output_of_grep_has_no_gap_no_finding_and_no_usage(pattern, tmp_path):
    store = imported(tmp_path, "".join(line for line in log_lines("3.3.6-capacity") if re.search(pattern, line)))
    assert is_filtered(store)
    assert spans(store) == []
    assert clew.open(store).sql("SELECT summary FROM findings") == []
    used = "SELECT used_mb FROM queue_usage UNION SELECT used_mb FROM node_usage"
    assert [row for row in clew.open(store).sql(used) if row["used_mb"] is not None] == []


def test_endings_alone_do_not_put_containers_at_the_start(tmp_path):
    store = imported(tmp_path, "".join(line for line in log_lines("3.3.6-capacity") if "to COMPLETED" in line))
    assert clew.open(store).sql("SELECT count(*) AS n FROM containers", at="@1") == [{"n": 1}]


def test_what_was_last_seen_before_a_gap_is_not_counted_as_running_on(tmp_path):
    (tmp_path / "whole").mkdir()
    whole = clew.open(imported(tmp_path / "whole", CAPTURED))
    store = clew.open(imported(tmp_path, part(CAPTURED, 0, 0.3), part(CAPTURED, 0.5)))
    true = {row["user"]: row["memory_gb_hours"] for row in whole.audit("usage")}
    assert [row for row in store.audit("usage") if (row["memory_gb_hours"] or 0) > true[row["user"]]] == []
    assert sum(row["unmeasured"] for row in store.audit("usage")) >= 5


def test_a_limit_is_unknown_after_a_gap_that_may_hide_a_refresh(tmp_path):
    before, after = part(CAPTURED, 0, 0.276), part(CAPTURED, 0.382, 0.7)
    assert "re-configured queue" not in before + after
    store = clew.open(imported(tmp_path, before, after))
    sql = "SELECT am_limit_mb FROM queues WHERE id = 'root.reports'"
    assert store.sql(sql, at="@100") == [{"am_limit_mb": 1024}]
    assert store.sql(sql) == [{"am_limit_mb": None}]
