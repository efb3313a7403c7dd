import lzma
from itertools import permutations
from pathlib import Path

import pytest
from logs import history, imported, later, records_of, save

import clew

CAPTURE = Path(__file__).parent.parent / "captures" / "3.3.6-fair"
RM, *NODES = (
    lzma.decompress((CAPTURE / f"{name}.log.xz").read_bytes()).decode() for name in ("rm", "nm1", "nm2", "nm3")
)
OUTGREW, EXITED = "container_1798534810047_0005_01_000002", "container_1798534810047_0004_01_000003"
PREEMPTED, LOST = "container_1798534810047_0006_01_000009", "container_1798534810047_0006_01_000004"
NM = "org.apache.hadoop.yarn.server.nodemanager"


def containers(store):
    columns = "id, state, node, memory_mb, exit_status, cause, diagnostics, queue"
    return {row["id"]: tuple(row.values())[1:] for row in store.sql(f"SELECT {columns} FROM containers")}


def findings(store, kind):
    return [finding for finding in store.report()["findings"] if finding["kind"] == kind]


def line(second, logger, message, level="INFO"):
    return f"2026-03-02 09:{second // 60:02}:{second % 60:02},000 {level} {NM}.{logger}: {message}\n"


def life(number, exit_code, app=1):
    container = f"container_1772442000000_{app:04}_01_{number:06}"
    text = line(number, "ContainerManagerImpl", f"Start request for {container} by user ana")
    if exit_code:
        text += line(
            number, "DefaultContainerExecutor", f"Exit code from container {container} is : {exit_code}", "WARN"
        )
    ending = "EXITED_WITH_FAILURE" if exit_code else "EXITED_WITH_SUCCESS"
    return text + line(number, "ContainerImpl", f"Container {container} transitioned from RUNNING to {ending}")


def of_hosts(folder, **logs):
    store = clew.open(folder / "s.db")
    store.import_logs(*[save(folder, text, f"yarn-yarn-nodemanager-{host}.log") for host, text in logs.items()])
    return store


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("whole"), [RM, *NODES])


def test_containers_get_their_nodes_and_endings(whole):
    rows = containers(whole)
    killed = "Killed for using 307.5 MB of physical memory, where 128 MB is allowed"
    assert rows[OUTGREW] == ("COMPLETED", "nm3:34725", 128, -104, "failed", killed, "root.etl")
    assert rows[EXITED][1:5] == ("nm2:35197", rows[EXITED][2], 1, "failed")
    assert rows[PREEMPTED][:5] == ("KILLED", "nm1:38359", 2048, -102, "preempted")
    assert rows[LOST][1:5] == ("nm2:35197", 2048, -100, "node-lost")


def test_why_and_report(whole):
    answer = whole.why(OUTGREW)
    assert answer["cause"] == "failed"
    assert "on nm3:34725 was killed by its NodeManager for using 307.5 MB of physical memory" in answer["summary"]
    [memory] = findings(whole, "over-limit")
    assert (memory["count"], memory["details"][0]) == (3, "By node: nm3 (2) and nm2 (1).")
    assert [finding["count"] for finding in findings(whole, "container-failed")] == [3]
    assert len(findings(whole, "node-unhealthy")) == 1
    assert not findings(whole, "bad-node") + findings(whole, "node-cut-off") + findings(whole, "node-error")


@pytest.mark.sweep
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_any_order_of_imports_gives_one_history(tmp_path, whole, order):
    records = records_of(RM)
    parts = ["".join(records[:500]), "".join(records[400:]), NODES]
    store = imported(tmp_path, *[parts[index] for index in order])
    assert history(store) == history(whole)
    assert store.verify()["ok"]


def test_copies_and_overlapping_files_add_nothing(tmp_path, whole):
    records = records_of(NODES[0])
    store = imported(tmp_path, [RM, "".join(records[:500]), *NODES[1:]], ["".join(records[300:]), NODES[1]], NODES[0])
    assert [event[:3] for event in history(store)] == [event[:3] for event in history(whole)]


@pytest.mark.sweep
@pytest.mark.parametrize("seconds", [-40, -3, 3, 12])
def test_a_clock_that_is_out_changes_no_row(tmp_path, whole, seconds):
    store = imported(tmp_path, [RM, *(later(text, seconds=seconds) for text in NODES)])
    assert containers(store) == containers(whole)
    assert store.sql("SELECT * FROM findings") == whole.sql("SELECT * FROM findings") == []
    assert any(("ahead" if seconds > 0 else "behind") in text for text in store.report()["caveats"])


def test_a_clock_that_is_far_ahead_spoils_no_row_and_no_answer(tmp_path, whole):
    store = imported(tmp_path, [RM, *(later(text, seconds=45) for text in NODES)])
    assert {key: row[0] for key, row in containers(store).items()} == {k: r[0] for k, r in containers(whole).items()}
    assert store.why(OUTGREW)["summary"] == whole.why(OUTGREW)["summary"]


def test_a_rotated_file_is_tied_to_its_node_by_an_am_that_ran_there(tmp_path):
    unnamed = "".join(record for record in records_of(NODES[2])[100:] if "Registered with" not in record)
    assert containers(imported(tmp_path, [RM, unnamed]))[OUTGREW][1] == "nm3:34725"


def test_alone(tmp_path):
    store = imported(tmp_path, NODES)
    assert containers(store)[OUTGREW][:5] == (None, "nm3:34725", 128, -104, "failed")
    assert [store.why(key)["cause"] for key in (OUTGREW, EXITED, PREEMPTED)] == ["failed", "failed", "killed"]
    assert "disk /data/6 is read-only" in findings(store, "node-unhealthy")[0]["summary"]
    assert store.why("nm1")["cause"] == "node-unhealthy"
    assert b"head -c 300M" not in b"".join(item["text"].encode() for item in store.why(OUTGREW)["evidence"])


def test_one_bad_host_stands_out(tmp_path):
    good = {f"dn{host}": "".join(life(20 * host + n, 0, app=n % 3) for n in range(12)) for host in range(1, 5)}
    full = line(0, "DirectoryCollection", "Directory /data/1 error, used space above threshold of 90.0%", "WARN")
    store = of_hosts(tmp_path, dn9=full + "".join(life(2 + n, 127, app=n % 3) for n in range(6)), **good)
    first = store.report()["findings"][0]
    assert (first["kind"], first["subject"]) == ("bad-node", "dn9")
    assert "6 of its 6 containers failed" in first["summary"]
    assert "against 0 of 48 on 4 other nodes" in first["summary"]
    assert any("/data/1" in text for text in first["details"])


def test_an_application_that_fails_everywhere_blames_no_host(tmp_path):
    store = of_hosts(tmp_path, **{f"dn{h}": "".join(life(20 * h + n, n % 2) for n in range(12)) for h in range(1, 5)})
    assert [(finding["kind"], finding["count"]) for finding in store.report()["findings"]] == [("container-failed", 24)]


def test_nodes_that_are_turned_away_in_one_millisecond_are_one_finding(tmp_path):
    def refused(host):
        said = f"Message from ResourceManager: NodeManager from  {host} doesn't satisfy minimum allocations"
        return line(
            1, "NodeManager", f"Error starting NodeManager\nX: Registration of NodeManager failed, {said}", "ERROR"
        )

    [finding] = of_hosts(tmp_path, dn1=refused("dn1"), dn2=refused("dn2")).report()["findings"]
    assert (finding["kind"], finding["count"]) == ("node-turned-away", 2)
    assert "minimum-allocation-mb" in finding["details"][0]


def test_a_signal_that_the_node_manager_sent_is_no_failure(tmp_path):
    container = "container_1772442000000_0001_01_000002"
    stopped = (
        line(1, "ContainerManagerImpl", f"Stopping container with container Id: {container}")
        + line(1, "ContainerImpl", f"Container {container} transitioned from RUNNING to KILLING")
        + line(1, "DefaultContainerExecutor", f"Exit code from container {container} is : 143", "WARN")
    )
    store = of_hosts(tmp_path, dn1=stopped + life(3, 137))
    assert [row[3:5] for row in containers(store).values()] == [(-105, None), (137, "failed")]
    assert store.why(container)["cause"] == "released"
    assert [finding["count"] for finding in store.report()["findings"]] == [1]


def test_following_a_node_manager(tmp_path, whole):
    records = records_of(NODES[2])
    log, store = save(tmp_path, "".join(records[:200])), imported(tmp_path / "rm", [RM, *NODES[:2]])
    looks = store.follow(log, interval_s=0.01)
    next(looks)
    log.write_text(NODES[2])
    next(looks)
    looks.close()
    assert containers(store) == containers(whole)
