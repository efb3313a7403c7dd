"""Each audit's figures come from the scenario that was recorded, and a run and an import must both give them."""

import asyncio
import json
import shutil
import subprocess
from functools import cache

import pyarrow.parquet as pq
import pytest
from datasette.app import Datasette
from stores import APP, RECORDINGS, busy_cluster, cli, cli_json, container, record

import clew


@pytest.fixture(scope="module", params=["import", "run"])
def stored(request, tmp_path_factory):
    @cache
    def store(stem):
        path = tmp_path_factory.mktemp("audits") / "a.db"
        suffix = {"import": "log", "run": "jsonl"}[request.param]
        assert cli(request.param, path, RECORDINGS / f"{stem}.{suffix}.gz").exit_code == 0
        return clew.open(path)

    return store


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize(
    ("stem", "audit", "names", "expected"),
    [
        ("incidents/killed", "kills", "killed_by owner name", [("boris", "dara", "backfill-refunds-2")]),
        ("incidents/healthy", "failures", "cause", []),
        ("incidents/preempted", "preemptions", "user memory_mb was_am", [("lena", 7168, 0), ("lena", 8192, 0)]),
        (
            "incidents/node-unhealthy",
            "outages",
            "node state down_s containers_lost",
            [("dn009:8041", "UNHEALTHY", 183.09, 1)],
        ),
        ("incidents/token-expired", "expired-tokens", "token timeout_s user", [("launch", 600, "emeka")] * 3),
        ("incidents/increase-expired", "resizes", "old_mb new_mb outcome", [(2048, 4096, "rolled-back")]),
        ("incidents/rejected", "denied", "operation", [("submit",)] * 2),
        (
            "incidents/launch-failed",
            "failures",
            "kind cause count",
            [("application", "launch-failed", 1), ("attempt", "launch-failed", 2)],
        ),
        ("incidents/am-limit", "waits", "measured longest_s", [(4, 249.47), (2, 0.256), (1, 0.042)]),
        (
            "workloads/partitions/partitions-1",
            "partitions",
            "node partition",
            [("", "gpu"), ("dn1.example.com:8041", "gpu"), ("dn2.example.com:8041", "gpu")],
        ),
    ],
)
def test_audit(stored, stem, audit, names, expected):
    assert columns(stored(stem).audit(audit), *names.split()) == expected


def test_settings_and_attributes_that_changed(stored):
    changed = [row for row in stored("workloads/admin/admin-1").audit("settings") if row["change"] == "changed"]
    assert columns(changed, "old_value", "new_value") == [("0.25", "0.3"), ("0.3", "0.1")]
    java = [row for row in stored("cases/attributes-set-by-admin").audit("attributes") if row["name"] == "java"]
    assert columns(java[:2], "host", "value") == [("h1", "jdk1.8"), ("h1", "jdk17")]


def test_admin_has_who_and_both_values(stored):
    rows = stored("workloads/admin/admin-1").audit("admin", end="17:00:03")
    changes = [row for row in rows if row["action"] != "move" and row["new_value"] is not None]
    assert columns(changes, "action", "old_value", "new_value") == [
        ("refresh", "0.25", "0.3"),
        ("reprioritise", 0, 3),
        ("reprioritise", 0, 3),
        ("decommission", "RUNNING", "DECOMMISSIONING"),
        ("resize", "12288 MB", "24576 MB"),
    ]
    assert {row["user"] for row in rows if row["action"] in ("move", "reprioritise")} == {"yarn"}


def test_admin_pairs_a_change_with_its_audit_line(tmp_path):
    done = {"user": "ops", "address": "10.0.0.7"}
    facts = [
        *busy_cluster(containers=0),
        (50, "app.placed", APP, {"queue": "root.ml"}),
        (50.002, "app.moved", APP, {"queue": "ml"}),
        (50.003, "operation.done", APP, {"operation": "Move Application Request", **done}),
        (60, "node.partitioned", "h1:8041", {"partition": "gpu"}),
        (90, "node.partitioned", "h1:8041", {"partition": "ssd"}),
        (90.5, "operation.done", None, {"operation": "replaceLabelsOnNode", **done}),
        (99, "operation.done", None, {"operation": "refreshAdminAcls", **done}),
    ]
    record(tmp_path / "a.db", facts)
    assert columns(
        clew.open(tmp_path / "a.db").audit("admin"), "action", "old_value", "new_value", "user", "address"
    ) == [
        ("move", "root.etl", "ml", "ops", "10.0.0.7"),
        ("relabel", None, "gpu", None, None),
        ("relabel", "gpu", "ssd", "ops", "10.0.0.7"),
        ("refreshAdminAcls", None, None, "ops", "10.0.0.7"),
    ]


def test_a_wait_counts_however_it_ended(tmp_path):
    store = clew.open(tmp_path / "a.db")
    submissions = [{"op": "app.submit", "app": name, "user": "ana", "at": 10} for name in ("killed", "waits")]
    store.run(
        [{"op": "start"}, *submissions, {"op": "app.kill", "app": "killed", "at": 168}, {"op": "wait", "at": 200}]
    )
    names = "measured", "median_s", "longest_s", "gave_up", "still_waiting"
    assert columns(store.audit("waits"), *names) == [(2, 158, 190, 1, 1)]


def test_every_audit_takes_a_window(stored):
    store = stored("workloads/admin/admin-1")
    assert all("'0000-01-01'" in audit["sql"] for audit in store.audits())
    whole, since, until = store.audit("admin"), "2026-01-18 16:59:10", "2026-01-18 17:00:10"
    inside = cli_json("audit", store.path, "admin", "--from", since, "--to", until)
    assert inside == [row for row in whole if since <= row["time"] <= until] and 0 < len(inside) < len(whole)
    hours = {row["user"]: row["mb_seconds"] / 1024 / 3600 for row in store.usage("user", since, until)}
    audited = store.audit("usage", start=since, end=until)
    assert sum(row["memory_gb_hours"] for row in audited) == pytest.approx(sum(hours.values()), abs=0.005)


def test_usage_counts_to_an_end_a_restart_or_the_end_of_the_log(tmp_path):
    def start(at, number, memory_mb):
        fields = {"old": "NEW", "new": "ALLOCATED", "node": "h1:8041", "memory_mb": memory_mb, "vcores": 2}
        return at, "container.state", container(number), fields

    facts = [
        *busy_cluster(containers=0),
        start(100, 1, 1024),
        start(100, 2, 2048),
        (1900, "resize.requested", container(1), {"memory_mb": 3072, "vcores": 2, "kind": "increase"}),
        (1900, "container.resized", container(1), {"memory_mb": 3072}),
        (1900, "resize.advanced", container(1), {"outcome": "confirmed"}),
        (3700, "container.state", container(1), {"old": "ALLOCATED", "new": "KILLED"}),
        (7300, "rm.started", None, {}),
        start(7300, 3, 8192),
        (9100, "app.prioritized", APP, {"priority": 1}),
    ]
    record(tmp_path / "a.db", facts)
    store, names = clew.open(tmp_path / "a.db"), ("user", "queue", "memory_gb_hours", "vcore_hours")
    assert columns(store.audit("usage"), *names) == [("ana", "root.etl", (0.5 + 1.5) + 4 + 4, 2 + 4 + 1)]
    assert columns(store.audit("usage", at="09:31:40"), *names) == [("ana", "root.etl", 0.5 + 1, 2)]


def test_the_printed_sql_is_the_audit(stored):
    path = stored("incidents/killed").path
    for audit in cli_json("audit", path):
        sql = cli("audit", path, audit["name"], "--sql").stdout
        assert cli_json("sql", path, sql) == cli_json("audit", path, audit["name"])
    assert "there are admin, attributes" in cli("audit", path, "kils").stderr


def visible(store):
    return [row["name"] for row in store.sql("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")]


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="the sqlite3 shell is not installed")
def test_the_stock_shell_reads_everything(stored):
    store = stored("cases/increase-token-expires")
    queries = [f"SELECT * FROM {name}" for name in visible(store)] + [audit["sql"] for audit in store.audits()]
    script = ".mode quote\n" + "\n;\n".join([*queries, "SELECT count(*) FROM transitions;"])
    done = subprocess.run(["sqlite3", "-bail", store.path], input=script, capture_output=True, text=True, check=True)
    assert int(done.stdout.split()[-1]) == len(store.sql("SELECT * FROM transitions")) > 0


@pytest.mark.slow
def test_datasette_reads_everything(stored):
    store = stored("cases/increase-token-expires")

    async def row_counts():
        client = Datasette([str(store.path)], settings={"sql_time_limit_ms": 20_000}).client
        return [len((await client.get(f"/a/{name}.json?_size=1000")).json()["rows"]) for name in visible(store)]

    assert asyncio.run(row_counts()) == [len(store.sql(f"SELECT * FROM {name}")) for name in visible(store)]


def test_both_exports_hold_what_sql_gives(stored, tmp_path):
    store = stored("cases/increase-token-expires")
    counts = store.export(tmp_path, at="09:00:07") | store.export(tmp_path, format="parquet", at="09:00:07")
    for name in ("events", "containers", "nodes", "resizes", "transitions"):
        lines = [json.loads(line) for line in (tmp_path / f"{name}.jsonl").read_text("utf-8").splitlines()]
        parquet = pq.read_table(tmp_path / f"{name}.parquet").to_pylist()
        expected = len(store.sql(f"SELECT * FROM {name}", "09:00:07"))
        assert len(lines) == len(parquet) == counts[str(tmp_path / f"{name}.parquet")] == expected > 0
    assert parquet[-1]["time"].isoformat(" ", "milliseconds") == lines[-1]["time"] + "+00:00"
    exported = json.loads(cli("export", store.path, "--table", "nodes").stdout)
    assert [exported] == store.nodes()
    assert "--overwrite" in cli("export", store.path, tmp_path).stderr
