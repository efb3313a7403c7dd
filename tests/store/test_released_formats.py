"""Stores as each released format wrote them. The fixtures never change, and every release must open them whole."""

import gzip
import json
from pathlib import Path

import pytest
from stores import RECORDINGS, tamper

import clew

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text("utf-8"))


def unpacked(name, folder):
    (folder / "a.db").write_bytes(gzip.decompress((FIXTURES / f"{name}.db.gz").read_bytes()))
    return clew.open(folder / "a.db")


@pytest.mark.parametrize("derive_again", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_whole(tmp_path, name, derive_again):
    store, expected = unpacked(name, tmp_path), EXPECTED[name]
    if derive_again:
        tamper(store.path, "UPDATE fold SET version = 0")
    for sql, rows in expected["answers"].items():
        assert [list(row.values()) for row in store.sql(sql)] == rows
    assert store.verify(expected["digest"])["problems"] == []


def test_an_import_goes_on_in_it(tmp_path):
    store = unpacked("format-1-import", tmp_path)
    store.import_logs(RECORDINGS / "cases" / "increase-token-expires.log.gz")
    assert store.verify(EXPECTED["format-1-import"]["digest"])["problems"] == []


def test_a_run_goes_on_in_it(tmp_path):
    store = unpacked("format-1-run", tmp_path)
    with pytest.warns(UserWarning, match="another version of clew's scheduler"):
        store.send("app.kill", app="a", user="ops")
    assert [row["state"] for row in store.apps()] == ["KILLED"]
    assert store.verify(EXPECTED["format-1-run"]["digest"], grown=True)["problems"] == []
