"""What clew writes is no more readable than its source, whole or absent, and safe to look at."""

import csv
import json
import os
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from logs import imported, later, recorded, records_of, save
from stores import cli, tamper

import clew
from clew.replay.opening import reading


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def log_of_mode(folder, bits, text=None):
    path = save(folder, text or recorded())
    path.chmod(bits)
    return path


def on_a_full_disk(*arguments, room=0):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [sys.executable, "-m", "clew", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)


@contextmanager
def following(folder, text):
    store, log = clew.open(folder / "live.db"), save(folder, text)
    with closing(store.follow(log, interval_s=0)) as looks:
        yield store, log, looks


@pytest.mark.slow
@pytest.mark.parametrize(("given", "made"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644), (0o777, 0o644)])
def test_everything_follows_the_mode_of_the_log(tmp_path, given, made):
    store = clew.open(tmp_path / "a.db")
    with closing(store.follow(log_of_mode(tmp_path, given))) as looks:
        next(looks)
        assert [mode(f"{store.path}{suffix}") for suffix in ("", "-wal", "-shm")] == [made] * 3
    cli("report", store.path, "--html", tmp_path / "a.html")
    store.whatif(add_nodes=1, out=tmp_path / "b.db")
    assert set(map(mode, [tmp_path / "a.html", tmp_path / "b.db", *store.export(tmp_path / "out")])) == {made}


def test_a_private_log_closes_a_store_that_was_open(tmp_path):
    store = imported(tmp_path, recorded())
    private = log_of_mode(tmp_path, 0o600, later(recorded(), days=1))
    with pytest.raises(clew.ClewError):
        store.import_logs(private, tz="Asia/Tokyo")
    assert mode(store.path) == 0o644
    store.import_logs(private)
    assert mode(store.path) == 0o600


def test_a_log_in_a_private_folder_or_a_pipe_is_private(tmp_path):
    (tmp_path / "logs").mkdir(0o700)
    cli("import", tmp_path / "a.db", log_of_mode(tmp_path / "logs", 0o644))
    subprocess.run(
        [sys.executable, "-m", "clew", "import", tmp_path / "b.db", "-"], input=recorded().encode(), check=True
    )
    assert (mode(tmp_path / "a.db"), mode(tmp_path / "b.db")) == (0o600, 0o600)


def test_a_copy_of_a_live_store_has_every_commit(tmp_path):
    records = records_of(recorded())
    with following(tmp_path, "".join(records[:-60])) as (store, log, looks):
        first = next(looks)["events"]
        assert clew.open(shutil.copy(store.path, tmp_path / "1.db")).verify()["events"] == first > 0
        with reading(store.path) as in_the_way:
            in_the_way.last_seq()
            with log.open("a") as file:
                file.writelines(records[-60:])
            second = next(looks)["events"]
        assert clew.open(shutil.copy(store.path, tmp_path / "2.db")).verify()["events"] == second > first


def test_a_copy_without_its_wal_is_not_called_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE log (seq)")
        shutil.copy(tmp_path / "a.db", tmp_path / "b.db")
    result = cli("verify", tmp_path / "b.db")
    assert result.exit_code == 1 and "copied while it was being written" in result.output


def test_a_page_replaces_only_a_page_of_clews_and_never_in_part(tmp_path):
    store, page = imported(tmp_path, recorded()), save(tmp_path, "<!doctype html><p>my notes", "a.html")
    assert "not a page that clew wrote" in cli("report", store.path, "--html", page).output
    assert page.read_text() == "<!doctype html><p>my notes"
    page.unlink()
    assert [cli("report", store.path, "--html", page).exit_code for _ in range(2)] == [0, 0]
    whole = page.read_bytes()
    failed = on_a_full_disk("report", store.path, "--html", page, room=1000)
    assert failed.returncode == 1 and str(page) in failed.stderr
    assert page.read_bytes() == whole and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("is_old", [False, True])
def test_reading_needs_no_room(tmp_path, is_old):
    store = imported(tmp_path, recorded())
    expected = cli("state", store.path, "--at", "@50", "--json").stdout
    if is_old:
        tamper(store.path, "UPDATE fold SET version = 1")
    result = on_a_full_disk("state", store.path, "--at", "@50", "--json")
    assert (result.stderr, result.stdout) == ("", expected)


def test_names_stay_text_in_an_export_and_a_spreadsheet(tmp_path):
    store, names = clew.open(tmp_path / "a.db"), ["a\x9b31m\u202e\x7fb", "x;=1+1;y"]
    store.run([{"op": "start"}, *({"op": "app.submit", "app": name, "user": "ana"} for name in names)])
    exported = cli("export", store.path, "--table", "apps").stdout
    assert exported.isascii() and "\x7f" not in exported
    assert [json.loads(line)["name"] for line in exported.splitlines()] == names
    lines = cli("apps", store.path, "--csv").stdout.splitlines()
    assert "x;'=1+1;y" in [row["name"] for row in csv.DictReader(lines)]
    assert not any(cell.startswith("=") for row in csv.reader(lines, delimiter=";") for cell in row)
