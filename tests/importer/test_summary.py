"""What an import says, and the settings that it is given."""

import pytest
from logs import RM, allocation, digest, history, imported, recorded, records_of, save
from stores import cli, cli_json

import clew

CONF = """<configuration>
<property><name>yarn.scheduler.capacity.root.queues</name><value>default,spare</value></property>
<property><name>yarn.scheduler.capacity.root.default.capacity</name><value>75</value></property>
<property><name>yarn.scheduler.capacity.root.spare.capacity</name><value>25</value></property>
</configuration>"""


def test_the_summary(tmp_path):
    strange = [f"2026-03-02 09:00:2{n},000 INFO {RM}.rmapp.RMAppImpl: Juggling {n} \a balls\n" for n in (2, 3)]
    path = save(tmp_path, recorded() + "".join(strange), "rm.log")
    summary = cli_json("import", tmp_path / "s.db", path)
    assert summary["new_events"] == summary["events"] == len(history(clew.open(tmp_path / "s.db")))
    assert summary["found"] == {"apps": 1, "containers": 4, "nodes": 1, "queues": 2}
    assert (summary["first"], summary["last"]) == ("2026-03-02 09:00:00.000", "2026-03-02 09:00:23.000")
    assert summary["not_understood"] == [
        {"count": 2, "logger": "RMAppImpl", "example": "Juggling 2 \a balls", "source": str(path), "line": 222}
    ]
    printed = cli("import", tmp_path / "s.db", path).stdout
    assert printed.startswith("Added no events from 189 records in 1 file\n")
    assert "2  rm.log:222  RMAppImpl: Juggling 2 \\x07 balls" in printed


def test_a_figure_out_of_range_spoils_only_its_record(tmp_path):
    huge = f"2026-03-02 09:00:01,000 INFO {RM}.ResourceTrackerService: NodeManager from node h(cmPort: 1 httpPort: 2) "
    huge += "registered with capability: <memory:1, vCores:9999999999>, assigned nodeId h:1\n"
    summary = cli_json("import", tmp_path / "s.db", save(tmp_path, huge + allocation("2026-03-02 09:00:02,000", 1)))
    assert (summary["events"], [row["line"] for row in summary["not_understood"]]) == (1, [1])


def test_settings_hold_from_the_start_whenever_they_are_given(tmp_path):
    conf, records = save(tmp_path, CONF, "capacity-scheduler.xml"), records_of(recorded())
    old, new = "".join(records[120:150]), "".join(records[150:])
    at_once = imported(tmp_path, old + new, conf=conf)
    assert history(at_once)[0][:2] == (history(imported(tmp_path, old))[0][0], "settings.changed")
    assert "root.spare" in [queue["id"] for queue in at_once.state().queues()]
    between = imported(tmp_path, new)
    between.import_logs(conf=[conf])
    between.import_logs(save(tmp_path, old))
    assert history(between) == history(at_once)
    before = digest(between)
    between.import_logs(save(tmp_path, old), conf=conf)
    assert digest(between) == before


def test_settings_that_the_newest_hadoop_would_refuse(tmp_path):
    conf = save(tmp_path, CONF.replace("25", "35"), "bad.xml")
    [warning] = imported(tmp_path).import_logs(save(tmp_path, recorded()), conf=conf)["warnings"]
    assert "Hadoop 3.5 would refuse them" in warning
    with pytest.raises(clew.ClewError, match="capacity"):
        imported(tmp_path, recorded(), conf=save(tmp_path, CONF.replace("25", "many"), "worse.xml"))


def test_the_logs_of_an_ha_pair_are_one_history(tmp_path):
    """The second RM starts as a standby while the first is active, and takes over at the restart."""
    records = records_of(recorded("workloads/restart/restart-1"))
    restart = [at for at, record in enumerate(records) if "Registered RMInfo MBean" in record][1]
    first, second = "".join(records[:restart]), "".join(records[restart:])
    stamp = records[restart // 2][:23]
    standby = (
        f"{stamp} INFO {RM}.ResourceManager: STARTUP_MSG: \n/*****\nSTARTUP_MSG: Starting ResourceManager\n*****/\n"
        f"{stamp} INFO {RM}.ResourceManager: Transitioning to standby state\n"
        f"{stamp} INFO {RM}.ResourceManager: Transitioned to standby state\n"
    )
    pair, whole = imported(tmp_path, standby + second, first), imported(tmp_path, first + second)
    assert history(pair) == history(imported(tmp_path, [first, standby + second]))
    for at in (records[restart - 1][:23], None):
        assert pair.state(at).as_dict() == whole.state(at).as_dict()
