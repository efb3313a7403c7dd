import json
import resource
import signal
import subprocess
import sys

import pytest
from comparison import Recording
from stores import RECORDINGS, cli

import clew
from clew.cli.demo_resize import WORKER, show
from clew.simulate import deciding, run
from clew.simulate.scenario import reading

CS = "yarn.scheduler.capacity."
START = {"op": "start", "time": "2026-03-02T09:00:00Z"}
NODE = {"op": "node.register", "node": "dn1:8041", "memory_mb": 8192}
EXPIRY = Recording(RECORDINGS / "cases/second-increase-token-expires").commands
BUSY = Recording(RECORDINGS / "workloads/faults/faults-1")


def write(path, commands):
    path.write_text("".join(json.dumps(command) + "\n" for command in commands))
    return path


def history(path):
    return clew.open(path).sql("SELECT seq, time, type, subject, data, cause FROM events ORDER BY seq")


def run_json(*arguments):
    result = cli("run", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.slow
@pytest.mark.parametrize("timed", [True, False])
def test_a_scenario_split_at_any_line_gives_the_same_log(tmp_path, timed):
    commands = EXPIRY if timed else [{key: value for key, value in one.items() if key != "at"} for one in EXPIRY]
    replies = clew.open(tmp_path / "whole.db").run(commands)
    for cut in range(1, len(commands), 1 if timed else 4):
        store = clew.open(tmp_path / f"{cut}.db")
        assert store.run(commands[:cut]) + store.run(commands[cut:]) == replies
        assert history(store.path) == history(tmp_path / "whole.db")


def test_send_drives_the_rm_one_command_at_a_time(tmp_path):
    store = clew.open(tmp_path / "sent.db")
    assert [store.send(**command) for command in EXPIRY] == clew.open(tmp_path / "whole.db").run(EXPIRY)
    with pytest.raises(clew.ClewError, match=r"^node: should be host:port"):
        store.send("node.heartbeat", node="dn1")
    assert history(store.path) == history(tmp_path / "whole.db")
    assert "error" in store.send("app.kill", app="unheard of")


def test_a_finished_scenario_is_not_repeated_and_a_grown_one_goes_on(tmp_path):
    db, scenario = tmp_path / "run.db", write(tmp_path / "s.jsonl", EXPIRY[:12])
    first, before = run_json(db, scenario), history(db)
    assert (run_json(db, scenario), history(db)) == (first, before)
    assert "nothing was added" in cli("run", db, scenario).stderr
    replies = run_json(db, write(scenario, EXPIRY))
    assert replies == run_json(tmp_path / "whole.db", scenario)
    assert history(db) == history(tmp_path / "whole.db")


def test_both_halves_can_be_run_again(tmp_path):
    db, halves = tmp_path / "run.db", [write(tmp_path / "1", EXPIRY[:9]), write(tmp_path / "2", EXPIRY[9:])]
    replies, before = [run_json(db, half) for half in halves], history(db)
    assert ([run_json(db, half) for half in halves], history(db)) == (replies, before)


def test_commands_without_a_time_run_each_time(tmp_path):
    store, tick = clew.open(tmp_path / "run.db"), write(tmp_path / "tick.jsonl", [{"op": "wait"}])
    store.send(**START)
    store.run(tick)
    store.run(tick)
    assert store.state().time == "2026-03-02 09:00:02.000"


@pytest.mark.parametrize("name", ["workloads/faults/faults-1", "workloads/preemption/preemption-1"])
@pytest.mark.slow
def test_a_worker_decides_the_same_and_goes_on_from_a_store(tmp_path, monkeypatch, name):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "70")
    monkeypatch.setattr(run, "COMMIT_EVERY", 150)
    commands, stores = Recording(RECORDINGS / name).commands, []
    refresh = {"op": "queues.refresh", "conf": {CS + "lazy-preemption-enabled": True}}
    for threshold in (10**9, 0):
        monkeypatch.setattr(deciding, "WORTH_A_WORKER_COMMANDS", threshold)
        store = clew.open(tmp_path / f"{threshold}.db")
        with pytest.warns(UserWarning, match="lazy-preemption-enabled"):
            replies = store.run(commands[:100]) + store.run([*commands[100:], refresh, {"op": "wait"}])
        assert store.verify()["ok"]
        stores.append((replies, store.verify()["digest"], store.state().as_dict()))
    assert stores[0] == stores[1]


@pytest.mark.parametrize(
    ("commands", "complaint"),
    [
        ([*EXPIRY, {"op": "wiat"}], "is not a command"),
        ([START | {"conf": {CS + "root.default.capacity": 50}}, *EXPIRY[1:]], "Hadoop would not start"),
    ],
)
def test_deciding_during_the_check_leaves_nothing_of_a_bad_scenario(tmp_path, monkeypatch, capfd, commands, complaint):
    monkeypatch.setattr(deciding, "WORTH_A_WORKER_COMMANDS", 0)
    monkeypatch.setattr(reading, "_BLOCK_STEPS", 3)
    scenario = write(tmp_path / "s.jsonl", commands)
    with pytest.raises(clew.ClewError, match=complaint):
        run.run_file(tmp_path / "run.db", scenario, (), run.Listener(print, print))
    assert list(tmp_path.iterdir()) == [scenario]
    assert capfd.readouterr() == ("", "")


def test_what_was_decided_ahead_is_dropped_if_the_store_appears_meanwhile(tmp_path, monkeypatch):
    scenario, whole, store = write(tmp_path / "s.jsonl", EXPIRY), *(clew.open(tmp_path / name) for name in "ab")
    whole.run(scenario)

    def read_slowly(*arguments):
        checked = reading.read_scenario(*arguments)
        store.run(EXPIRY[:5])
        return checked

    monkeypatch.setattr(deciding, "WORTH_A_WORKER_COMMANDS", 6)
    monkeypatch.setattr(reading, "_BLOCK_STEPS", 3)
    monkeypatch.setattr(run, "read_scenario", read_slowly)
    store.run(scenario)
    assert history(store.path) == history(whole.path)


@pytest.mark.parametrize("worker_from", [0, 10**9])
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT, "full disk"])
@pytest.mark.slow
def test_the_same_run_finishes_an_interrupted_one(tmp_path, fault, worker_from):
    db = tmp_path / "run.db"
    code = "from clew.simulate import deciding, run; from clew.cli.main import main; run.COMMIT_EVERY = 50; "
    code += f"deciding.WORTH_A_WORKER_COMMANDS = {worker_from}; main()"
    arguments = [sys.executable, "-c", code, "run", db, BUSY.scenario, "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        if fault == "full disk":
            resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        else:
            child.send_signal(fault)
        assert b"Traceback" not in child.communicate()[1]
    stopped_at = len(history(db))
    assert run_json(db, BUSY.scenario) == run_json(tmp_path / "whole.db", BUSY.scenario)
    assert 0 < stopped_at < len(history(db))
    assert cli("verify", db).output.replace("run.db", "whole.db") == cli("verify", tmp_path / "whole.db").output


def test_replies_are_printed_only_once_they_are_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "COMMIT_EVERY", 10)
    store, heard = clew.open(tmp_path / "run.db"), []

    def check(outcomes):
        heard.extend(event for outcome in outcomes for event in outcome.events)
        assert len(history(store.path)) == len(heard)

    run.run_file(store.path, write(tmp_path / "s.jsonl", EXPIRY), (), run.Listener(check, print))
    assert len(heard) > 50


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ([], "holds no commands"),
        ([NODE], "line 1: op: the first command of a new store is start"),
        ([START, NODE, {"op": "wait", "at": "soon"}], "line 3: at:"),
        ([START | {"conf": {CS + "root.default.capacity": 90}}], f"line 1: conf: Hadoop would not start: {CS}root.*"),
    ],
)
def test_a_refused_scenario_leaves_no_store(tmp_path, commands, message):
    result = cli("run", tmp_path / "run.db", write(tmp_path / "s.jsonl", commands))
    assert (result.exit_code, message in result.stderr, (tmp_path / "run.db").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ([START, {"op": "wait"}], "line 1: op: .* holds another run"),
        ([{"op": "wait"}, {"op": "wait", "at": 1.5}], "line 2: at: 1.5 is before the command before it, at 2"),
    ],
)
def test_a_refused_continuation_appends_nothing(tmp_path, commands, message):
    store = clew.open(tmp_path / "run.db")
    store.run([START, NODE])
    before = history(store.path)
    with pytest.raises(clew.ClewError, match=message):
        store.run(commands)
    assert history(store.path) == before


def test_conf_replaces_the_default_queue_and_is_fixed_by_the_start(tmp_path):
    conf, other, db = tmp_path / "queues.txt", tmp_path / "other.txt", tmp_path / "run.db"
    conf.write_text(
        f"{CS}root.queues=default,etl\n{CS}root.etl.capacity=100\nyarn.scheduler.include-port-in-node-name=true"
    )
    other.write_text("yarn.scheduler.include-port-in-node-name=false")
    result = cli("run", db, write(tmp_path / "1", [START, NODE]), "--conf", conf)
    assert result.stderr.startswith(
        "Warning: yarn.scheduler.include-port-in-node-name: locality by host and port is not"
    )
    guarantees = {row["id"]: row["guaranteed_mb"] for row in clew.open(db).queues()}
    assert guarantees == {"root": 8192, "root.default": 0, "root.etl": 8192}
    more = write(tmp_path / "2", [{"op": "wait"}])
    assert cli("run", db, more, "--conf", conf).exit_code == 0
    assert "started with other settings" in cli("run", db, more, "--conf", other).stderr


def test_a_refresh_warns_too(tmp_path):
    with pytest.warns(UserWarning, match="lazy-preemption-enabled"):
        clew.open(tmp_path / "run.db").run(
            [START, {"op": "queues.refresh", "conf": {CS + "lazy-preemption-enabled": True}}]
        )


def test_the_account_tells_refusals_and_keeps_text_as_text(tmp_path):
    submit = {"op": "app.submit", "app": "job", "user": "ana", "note": "\x1b[2J"}
    commands = [
        START,
        NODE,
        submit,
        {"op": "node.heartbeat", "node": "dn1:8041"},
        submit | {"app": "big", "vcores": 99},
    ]
    lines = cli("run", tmp_path / "run.db", write(tmp_path / "s.jsonl", commands)).stdout.splitlines()
    assert lines[2].strip() == r"# \x1b[2J"
    assert lines[4].split() == ["3.000", "node.heartbeat", "dn1:8041", "job/1", "ACQUIRED"]
    assert "line 5 refused: Invalid resource request" in lines[6]
    assert lines[8].startswith("Ran 5 commands (1 refused)")


def test_a_scenario_can_be_piped(tmp_path):
    arguments = [sys.executable, "-m", "clew", "run", tmp_path / "run.db", "-", "--json"]
    done = subprocess.run(arguments, input=b"- op: start\n- op: wait\n", capture_output=True, check=True)
    assert done.stdout == b"{}\n{}\n"


def test_the_demo_tells_of_an_increase_that_expires(tmp_path, capsys):
    show(tmp_path)
    table = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("03:0")]
    assert [(row[-4], row[-2]) for row in table] == [("2", "3"), ("2", "7"), ("6", "7"), ("6", "7"), ("2", "3")]
    assert clew.open(tmp_path / "resize.db").sql("SELECT container, outcome FROM resizes") == [
        {"container": WORKER, "outcome": "rolled-back"}
    ]
