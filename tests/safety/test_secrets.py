"""No credential reaches a store, and one that an earlier clew stored is not shown."""

import sqlite3
from contextlib import closing

import pytest
from logs import RM, imported, recorded, save
from stores import cli, tamper

import clew
from clew.core.config.catalogue import is_read
from clew.core.config.properties import CS, Properties
from clew.events.text.credentials import masked
from clew.ingest.importer import batches
from clew.simulate import deciding
from clew.store.packing import unpack

CAPACITY = CS + "root.default.capacity"
UNREAD = {
    "fs.s3a.access.key": "CANARY1",
    "yarn.federation.state-store.sql.url": "jdbc:mysql://db/fed?pw=CANARY2",
    CS + "root.default.note": "CANARY3",
}
NM = "org.apache.hadoop.yarn.server.nodemanager.containermanager.ContainerManagerImpl"


def log_with_secrets():
    *above, last = recorded().splitlines(keepends=True)
    stamp = last[:23]
    lines = [
        f"INFO {RM}.amlauncher.AMLauncher: Command to launch container : java -DkeyStorePassword=CANARY4 Main",
        f"ERROR {RM}.ResourceManager: Cannot connect to jdbc:mysql://db/fed?user=rm&password=CANARY5",
        "DEBUG org.apache.hadoop.security.SaslRpcServer: token CANARY6\nand CANARY7",
        f"INFO {NM}: env CANARY8",
    ]
    return "".join([*above, *(f"{stamp} {line}\n" for line in lines), last])


def site_file(folder):
    return save(folder, "".join(f"{name}={value}\n" for name, value in UNREAD.items()) + f"{CAPACITY}=100\n")


def everything_in(path):
    with closing(sqlite3.connect(path)) as connection:
        packed = connection.execute("SELECT body FROM texts UNION ALL SELECT body FROM snapshots").fetchall()
    return path.read_bytes() + b"".join(unpack(body) for (body,) in packed)


def everything_shown(store):
    commands = [["export"], ["export", "--at", "@5"], ["audit", "settings"], ["sql", "SELECT * FROM settings"]]
    results = [cli(name, store.path, *rest) for name, *rest in [*commands, ["report", "--all"], ["report", "--json"]]]
    assert [result.exit_code for result in results] == [0] * len(results)
    return "".join(result.output for result in results) + store.report_html()


@pytest.fixture
def as_released(monkeypatch):
    """Until it is undone, stores are written as by 0.1.0."""
    monkeypatch.setattr(batches, "masked", str)
    monkeypatch.setattr(batches, "with_only", lambda text, *_: text)
    monkeypatch.setattr(batches, "without_unused_debug", lambda text, *_: text)
    monkeypatch.setattr("clew.core.config.names_read.only_read", lambda given, *_: given)
    monkeypatch.setattr(deciding, "only_read", lambda given, *_: given)
    return monkeypatch


def aged(store, patches):
    patches.undo()
    tamper(store.path, "UPDATE fold SET version = 1")
    assert b"CANARY1" in everything_in(store.path)
    return store


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-Djavax.net.ssl.trustStorePassword=s3 org.Main", "-Djavax.net.ssl.trustStorePassword=*** org.Main"),
        ("jdbc:x://db/a?password=p&w,d;!&user=rm", "jdbc:x://db/a?password=***&user=rm"),
        ("AWS_SECRET_ACCESS_KEY=a/b+c== PWD2=x", "AWS_SECRET_ACCESS_KEY=*** PWD2=x"),
        ("(fs.s3a.session.token=abc), then", "(fs.s3a.session.token=***), then"),
        ("client_secret='two words' next", "client_secret=*** next"),
        ("name=password=a,user=b,diagnostics=pwd=c\\nat", "name=password=***,user=b,diagnostics=pwd=***\\nat"),
        ('{"apiKey": "a\\"b", "user": "c"}', '{"apiKey": "***", "user": "c"}'),
        ("sqoop --password hunter2 --table t", "sqoop --password *** --table t"),
        ("password: hunter2\nnext", "password: ***\nnext"),
        ("<name>a.password</name><value>x</value>", "<name>a.password</name><value>***</value>"),
        ("s3n://KEYID:a/b@bucket/c", "s3n://KEYID:***@bucket/c"),
        ("https://a.blob/c?sv=1&sig=ab%2F&se=2", "https://a.blob/c?sv=1&sig=***&se=2"),
        ("Authorization: Bearer a.b.c", "Authorization: Bearer ***"),
        ("auth digest:rm:hunter2 failed", "auth digest:rm:*** failed"),
        ("fs.azure.account.key.a.blob.net=abc=", "fs.azure.account.key.a.blob.net=***"),
    ],
)
def test_a_credential_is_masked_once(text, expected):
    assert (masked(text), masked(expected)) == (expected, expected)


@pytest.mark.parametrize(
    "text",
    [
        "Creating password for appattempt_1772442000000_0001_000001",
        "root.secret: capacity=0.5, absoluteCapacity=0.5",
        "Token { kind: ContainerToken, service: token:8041 }",
        "hdfs://nn:8020/user/ana@EXAMPLE.COM, schedulerRequestKey=1",
        "password=\nnext line",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert masked(text) == text


def test_an_import_stores_none(tmp_path):
    store = imported(tmp_path, log_with_secrets(), conf=site_file(tmp_path))
    assert b"CANARY" not in everything_in(store.path)
    assert store.sql(f"SELECT value FROM settings WHERE name = '{CAPACITY}'") == [{"value": "100"}]
    assert "user=rm&amp;password=***" in store.report_html()
    assert store.import_logs(save(tmp_path, log_with_secrets()[1000:]))["new_events"] == 0


def test_a_run_stores_only_what_is_read_and_its_variables(tmp_path):
    store, limit = clew.open(tmp_path / "a.db"), CS + "root.default.user-limit-factor"
    start = {"op": "start", "conf": {"my.password": "CANARY9", "a": "${b}", "b": "100", "c": "3", CAPACITY: "${a}"}}
    refresh = {"op": "queues.refresh", "conf": {"my.key": "CANARY10", limit: "${c}"}}
    assert not any("error" in reply for reply in store.run([start, refresh], conf=site_file(tmp_path)))
    assert b"CANARY" not in everything_in(store.path)
    assert {row["name"] for row in store.sql("SELECT name FROM settings")} == {
        *"abc",
        CAPACITY,
        limit,
        CS + "root.queues",
    }
    assert store.verify()["ok"]


def test_every_property_that_the_code_asks_for_is_stored(tmp_path, monkeypatch):
    asked, get = set(), Properties.get
    monkeypatch.setattr(Properties, "get", lambda self, name: asked.add(name) or get(self, name))
    labels = {CS + "root.default.accessible-node-labels": "gpu"}
    fair = {"yarn.resourcemanager.scheduler.class": "FairScheduler"}
    for number, conf in enumerate([labels, fair]):
        clew.open(tmp_path / f"{number}.db").send("start", conf=conf)
    assert len(asked) > 60
    assert {name for name in asked if not is_read(name)} == set()


def test_an_old_import_hides_them_goes_on_and_is_purged(tmp_path, as_released):
    log = log_with_secrets()
    store = imported(tmp_path, log, conf=site_file(tmp_path))
    digest = store.verify()["digest"]
    aged(store, as_released)
    assert "CANARY" not in everything_shown(store)
    for at in (None, "@5"):
        with pytest.raises(clew.ClewError, match="holds credentials"):
            store.sql("SELECT data FROM log", at)
        with pytest.raises(clew.ClewError, match="--purge"):
            store.sql("SELECT v1 FROM log_data", at)
    result = store.verify(digest)
    assert result["ok"] and "of the events hold credentials" in result["notes"][-1]
    assert store.import_logs(save(tmp_path, log))["new_events"] == 0
    shown = cli("export", store.path).output
    assert cli("rebuild", store.path, "--purge").exit_code == 0
    assert b"CANARY" not in everything_in(store.path)
    assert cli("export", store.path).output == shown
    assert (store.verify()["ok"], store.verify()["notes"]) == (True, [])


def test_an_old_run_hides_them_and_is_still_decided_again(tmp_path, as_released):
    store = clew.open(tmp_path / "a.db")
    store.run([{"op": "start", "conf": UNREAD}, {"op": "queues.refresh", "conf": {CS + "root.default.note": "CANARY"}}])
    aged(store, as_released)
    assert "CANARY" not in everything_shown(store)
    assert store.verify()["problems"] == []
    store.rebuild(purge=True)
    assert b"CANARY" not in everything_in(store.path)
    assert (store.verify()["problems"], store.verify()["decided_again"]) == ([], True)


def test_neither_a_redaction_nor_a_purge_can_hide_an_edit(tmp_path):
    store = imported(tmp_path, recorded())
    digest = store.verify()["digest"]
    store.rebuild(purge=True)
    assert store.verify(digest)["ok"]
    tamper(store.path, "INSERT INTO redactions VALUES (3, '{}')")
    assert store.verify()["problems"] == ["redactions has a row 3 that the log does not give"]
    tamper(store.path, "UPDATE log_entries SET ms = ms + 1 WHERE seq = 3")
    with pytest.raises(clew.ClewError, match="event 3 is not as it was sealed"):
        store.rebuild(purge=True)
