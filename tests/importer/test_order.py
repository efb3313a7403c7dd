"""However a log is cut up, and in whatever order the pieces come, the store replays what the whole log gives."""

from random import Random

import pytest
from logs import RM, allocation, cut_up, digest, history, imported, in_calls, jittered, recorded, records_of, save

from clew.ingest.files import chunks

LOGS = ["incidents/am-failed", "incidents/node-lost", "cases/increase-token-expires"]
SECOND = "2026-03-02 09:00:01"


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(12))
def test_any_pieces_in_any_order(tmp_path, monkeypatch, seed):
    random = Random(seed)
    text = recorded(LOGS[seed // 4])
    text = jittered(text, random) if random.random() < 0.3 else text
    whole = imported(tmp_path, text)
    monkeypatch.setattr(chunks, "READ_BYTES", random.choice([20_000, 2**20]))
    pieces = cut_up(text, random, random.randint(2, 4), mid_line=bool(seed & 1), overlap=bool(seed & 2))
    store = imported(tmp_path, *in_calls(pieces, random))
    assert history(store) == history(whole)
    assert store.state().as_dict() == whole.state().as_dict()


def test_the_same_file_again_adds_nothing(tmp_path):
    store = imported(tmp_path, recorded())
    before = digest(store)
    for content in (recorded(), recorded().replace("\t", "    "), "".join(records_of(recorded())[150:170])):
        assert store.import_logs(save(tmp_path, content))["new_events"] == 0
        assert digest(store) == before


def test_names_and_their_order_do_not_matter(tmp_path):
    pieces = cut_up(recorded("incidents/am-failed"), Random(1), 3)
    assert digest(imported(tmp_path, pieces)) == digest(imported(tmp_path / "elsewhere", pieces[::-1]))


@pytest.mark.parametrize("cut", ["vCores:1", "2026-03-0", "INFO org.apa", "to RUN", "absoluteCapacity = "])
def test_a_record_that_was_cut_is_superseded_when_the_file_grows(tmp_path, cut):
    text = recorded()
    part = text[: text.rindex(cut) + len(cut)]
    whole = history(imported(tmp_path, text))
    assert history(imported(tmp_path, part, text)) == whole
    assert history(imported(tmp_path, text, part)) == whole


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize("title", ["The rest of the log:\n", "[yarn@rm1 logs]$ cat rm.log\n"])
def test_a_title_is_not_taken_for_the_rest_of_the_file_before(tmp_path, title, end):
    earlier, later = allocation(f"{SECOND},000", 1), allocation("2026-03-02 09:00:05,000", 2)
    assert history(imported(tmp_path, earlier[:-1] + end, title + later)) == history(
        imported(tmp_path, earlier + later)
    )


def test_a_record_that_was_put_together_wrongly_is_taken_back(tmp_path):
    one = f"{SECOND},000 ERROR {RM}.ResourceManager: first\n"
    two = f"\tat a.First\n2026-03-02 09:00:03,000 ERROR {RM}.ResourceManager: second\n"
    three = "\tat a.Second\n" + allocation("2026-03-02 09:00:05,000", 1)
    whole = history(imported(tmp_path, one + two + three))
    assert history(imported(tmp_path, one, three, two)) == whole
    assert history(imported(tmp_path, one, three, one + two + three)) == whole


def test_greps_and_then_the_whole_log(tmp_path):
    text = recorded("incidents/am-failed")
    lines = text.splitlines(keepends=True)
    greps = ["".join(line for line in lines if word in line) for word in ("_0002", "Transitioned", "Initializing root")]
    whole = history(imported(tmp_path, text))
    assert history(imported(tmp_path, *greps, text)) == whole
    assert history(imported(tmp_path, text, *greps)) == whole


def test_the_whole_log_corrects_the_order_of_scraps_from_one_millisecond(tmp_path):
    lines = [allocation(f"{SECOND},000", number) for number in range(1, 7)]
    store = imported(tmp_path, "".join(lines[4:]), "".join(lines[:2]), "".join(lines))
    assert history(store) == history(imported(tmp_path, "".join(lines)))


def test_rotated_files_of_one_millisecond_go_by_their_numbers(tmp_path):
    lines = [allocation(f"{SECOND},000", number) for number in range(1, 5)]
    for name, line in zip(("rm.log.10", "rm.log.2", "rm.log.1", "rm.log"), lines, strict=True):
        save(tmp_path / "logs", line, name)
    store = imported(tmp_path)
    store.import_logs(tmp_path / "logs")
    assert history(store) == history(imported(tmp_path, "".join(lines)))


def test_a_record_that_repeats_across_a_split_is_kept_twice(tmp_path):
    error = f"{SECOND},000 ERROR {RM}.ResourceManager: Error in handling event\n"
    earlier = allocation("2026-03-02 09:00:00,000", 1) + error + allocation(f"{SECOND},000", 2)
    later = allocation(f"{SECOND},000", 3) + error + allocation("2026-03-02 09:00:02,000", 4)
    whole = history(imported(tmp_path, earlier + later))
    assert len(whole) == 6
    assert history(imported(tmp_path, later, earlier)) == history(imported(tmp_path, earlier, later)) == whole


def test_a_split_where_the_timestamps_step_back(tmp_path):
    lines = [allocation(f"{SECOND},{ms:03}", number) for number, ms in enumerate([0, 900, 880, 890, 950], 1)]
    halves = "".join(lines[:2]), "".join(lines[2:])
    whole = history(imported(tmp_path, "".join(lines)))
    assert history(imported(tmp_path, *halves)) == history(imported(tmp_path, *reversed(halves))) == whole


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 2, 1), (0, 1, 1, 2)])
def test_rotated_files_joined_with_cat(tmp_path, order):
    records = records_of(recorded("workloads/basic/basic-1"))[:2400]
    seconds = [at for at in range(1, len(records)) if records[at][:19] != records[at - 1][:19]]
    one, two = seconds[len(seconds) // 3], seconds[len(seconds) * 2 // 3]
    pieces = ["".join(part) for part in (records[:one], records[one:two], records[two:])]
    joined = "".join(pieces[index] for index in order)
    assert history(imported(tmp_path, joined)) == history(imported(tmp_path, "".join(records)))


def is_audit(record):
    return "RMAuditLogger" in record or "ApplicationSummary" in record


def test_an_audit_log_that_repeats_the_main_log_adds_nothing(tmp_path):
    text = recorded("incidents/am-failed")
    audit = "".join(filter(is_audit, records_of(text))).replace("org.apache.hadoop.yarn.server.", "")
    whole = history(imported(tmp_path, text))
    assert history(imported(tmp_path, audit, text)) == history(imported(tmp_path, [text, audit])) == whole


def test_an_audit_log_of_its_own_is_merged(tmp_path):
    records = records_of(recorded("incidents/am-failed"))
    audit, main = "".join(filter(is_audit, records)), "".join(r for r in records if not is_audit(r))
    store, whole = imported(tmp_path, audit, main), imported(tmp_path, "".join(records))
    assert history(store) == history(imported(tmp_path, main, audit))
    assert sorted(history(store), key=repr) == sorted(history(whole), key=repr)
    assert store.state().as_dict() == whole.state().as_dict()
