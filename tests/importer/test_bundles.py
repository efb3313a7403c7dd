"""Compressed files, archives, folders and pipes give what the plain log gives."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
import zipfile
from random import Random

import pytest
from logs import cut_up, digest, history, imported, recorded, save
from stores import cli, cli_json

import clew
from clew.ingest.files import limits
from clew.ingest.importer import survey
from clew.ingest.parser.daemons import WHAT_TO_GIVE, wrong_daemon
from clew.store.packing import zstd

LOG = recorded().encode()
DATA_NODE = (
    "2026-03-02 09:00:03,000 INFO org.apache.hadoop.hdfs.server.datanode.DataNode: Registered\n"
    "2026-03-02 09:00:04,000 ERROR org.apache.hadoop.ipc.Server: this error is not the RM's\n"
)
COMPRESSORS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd.compress}


def tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


class Unseekable(io.BytesIO):
    """A zip that is written to a pipe has each member's size after it."""

    def seek(self, *_):
        raise OSError


def zipped(files, method=zipfile.ZIP_DEFLATED, packed=None):
    packed = packed or io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def refusal(tmp_path, content, *options):
    result = cli("import", tmp_path / "new.db", save(tmp_path, content, "input"), *options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert not list(tmp_path.glob("new.db*"))
    return result.stderr


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("plain"), LOG)


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compression_is_known_by_content_and_may_have_several_streams(tmp_path, plain, compress):
    assert digest(imported(tmp_path, compress(LOG[:9000]) + compress(LOG[9000:]))) == digest(plain)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda log: zipped({"a": log}), lambda log: tar({"a": log})])
def test_stdin(tmp_path, plain, pack):
    assert cli("import", tmp_path / "s.db", "-", input=pack(LOG)).exit_code == 0
    assert digest(clew.open(tmp_path / "s.db")) == digest(plain)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods(tmp_path, plain, method):
    assert digest(imported(tmp_path, zipped({"a": LOG}, method))) == digest(plain)


def test_a_support_bundle(tmp_path, plain):
    old, middle, new = (piece.encode() for piece in cut_up(recorded(), Random(0), 3))
    inner = zipped({"rm.log": new, "rm.log.1.xz": lzma.compress(middle), "empty/": b""})
    files = {"./rm1.zip": inner, "nm.log": DATA_NODE.encode(), "core": bytes(range(256)), "old/rm.log.2": old}
    bundle = save(tmp_path, gzip.compress(tar(files)), "bundle.tgz")
    summary = cli_json("import", tmp_path / "s.db", bundle)
    assert history(clew.open(tmp_path / "s.db")) == history(plain)
    names = [file["source"].removeprefix(str(bundle)) for file in summary["files"]]
    assert names == ["/old/rm.log.2", "/rm1.zip/rm.log.1.xz", "/rm1.zip/rm.log"]
    assert [skipped["reason"] for skipped in summary["skipped"]] == [
        wrong_daemon("datanode"),
        f"not a ResourceManager log: no line is a log4j record; {WHAT_TO_GIVE}",
    ]


def test_a_large_archive_in_the_wrong_order_is_read_in_one_pass(tmp_path, plain, monkeypatch):
    monkeypatch.setattr(survey, "_PASSES_OVER_AN_ARCHIVE", 1)
    monkeypatch.setattr(survey, "_SMALL_REREADING_BYTES", 0)
    pieces = cut_up(recorded(), Random(0), 3)[::-1]
    bundle = save(tmp_path, tar({str(index): piece.encode() for index, piece in enumerate(pieces)}))
    summary = cli_json("import", tmp_path / "s.db", bundle)
    assert [file["source"][-1] for file in summary["files"]] == ["0", "1", "2"]
    assert history(clew.open(tmp_path / "s.db")) == history(plain)


def test_folders_and_globs(tmp_path, plain):
    logs = tmp_path / "logs [old]"
    old, new = cut_up(recorded(), Random(0), 2)
    save(logs, old, os.fsdecode(b"deep/caf\xe9.log"))
    save(logs, new, "rm.log")
    save(logs, gzip.compress(LOG)[:20] + bytes(200), "broken.gz")
    os.mkfifo(logs / "pipe")
    (logs / "loop").symlink_to(logs)
    summary = cli_json("import", logs / "inside.db", logs)
    assert [skipped["reason"][:7] for skipped in summary["skipped"]] == ["damaged"]
    assert cli_json("import", logs / "inside.db", logs)["new_events"] == 0
    assert cli_json("import", tmp_path / "glob.db", tmp_path / "log*/*.log", tmp_path / "log*/deep/*")["skipped"] == []
    assert history(clew.open(logs / "inside.db")) == history(clew.open(tmp_path / "glob.db")) == history(plain)


def test_other_daemons_in_the_same_file(tmp_path, plain):
    summary = cli_json("import", tmp_path / "s.db", save(tmp_path, DATA_NODE + recorded() + DATA_NODE))
    assert history(clew.open(tmp_path / "s.db")) == history(plain)
    assert "of its records, which are the datanode's" in summary["skipped"][0]["reason"]


@pytest.mark.sweep
@pytest.mark.parametrize("name", [*COMPRESSORS, "tar", "tar.gz", "zip", "stored zip", "streamed zip"])
def test_a_file_that_was_cut_short_gives_what_is_whole(tmp_path, name):
    log = recorded("incidents/user-limit").encode()
    packers = COMPRESSORS | {"tar": lambda log: tar({"a": log}), "tar.gz": lambda log: gzip.compress(tar({"a": log}))}
    packers["zip"] = lambda log: zipped({"notes/": b"", "notes/a": b"text", "b": log})
    packers["stored zip"] = lambda log: zipped({"a": b"text", "b": log}, zipfile.ZIP_STORED)
    packers["streamed zip"] = lambda log: zipped({"a": b"text", "b": log}, packed=Unseekable())
    packed = bz2.compress(log, 1) if name == "bzip2" else packers[name](log)
    result = cli("import", tmp_path / "s.db", save(tmp_path, packed[: len(packed) * 9 // 10]), "--json")
    assert result.stderr.count("was cut short") == 1
    store, whole = clew.open(tmp_path / "s.db"), history(imported(tmp_path, log))
    count = json.loads(result.stdout)["events"]
    assert len(whole) / 4 < count < len(whole)
    assert history(store)[: count - 1] == whole[: count - 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "input: empty"),
        (b"name,size\na,1\n", "no line is a log4j record"),
        (DATA_NODE, "a log of an HDFS DataNode, which says nothing of YARN's scheduling; give the Res"),
        ("2026-03-02 09:00:04,000 ERROR org.apache.zookeeper.ClientCnxn: gone\n", "none of its records is the RM's"),
        (
            "title\nINFO RMAppImpl: application_1_0001 State change from NEW to FAILED\n",
            "line 2: the records have no t",
        ),
        (gzip.compress(LOG)[:-8] + bytes(8), "damaged"),
        (zipped({"a": LOG})[:20], "input was cut short"),
        (tar({"a": b"x", "b": b"y"}), "none of the 2 files is a ResourceManager log"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_input_gets_one_line_and_makes_no_store(tmp_path, content, cause):
    assert cause in refusal(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["missing.log"], "missing.log: no such file"),
        (["/dev/zero"], "not a file, a folder or a pipe"),
        (["--tz", "Mars/Olympus"], "no time zone"),
        (["--encoding", "zlib"], "unknown encoding"),
        (["--conf", "missing.xml"], "missing.xml"),
    ],
)
def test_bad_arguments(tmp_path, options, cause):
    assert cause in refusal(tmp_path, LOG, *options)


def test_damage_that_shows_late_leaves_the_store_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr("clew.ingest.files.chunks.READ_BYTES", 2**14)
    store = imported(tmp_path, LOG)
    before = store.path.read_bytes()
    damaged = gzip.compress(recorded("workloads/basic/basic-1").encode())[:-8] + bytes(8)
    with pytest.raises(clew.ClewError, match="damaged"):
        store.import_logs(save(tmp_path, damaged))
    assert store.path.read_bytes() == before


@pytest.mark.parametrize("filler", [b"x", b"\tat a.frame\n"])
def test_the_limit_on_a_record(tmp_path, filler):
    endless = filler * (limits.RECORD_CHARACTERS // len(filler) + 1)
    line = LOG.count(b"\n")
    assert f"line {line}: longer than the limit of 8 MiB for a record" in refusal(tmp_path, LOG + endless)


def test_the_limit_on_nesting(tmp_path, plain):
    packed = LOG
    for _ in range(limits.NESTING // 2):
        packed = gzip.compress(zipped({"a": packed}))
    assert digest(imported(tmp_path, packed)) == digest(plain)
    assert "limit of 8 layers" in refusal(tmp_path, gzip.compress(packed))


@pytest.mark.parametrize("wrap", [bytes, lambda packed: zipped({"a": packed})])
def test_the_limit_on_expansion(tmp_path, wrap):
    assert "limit of 1,000 times its size" in refusal(tmp_path, wrap(zstd.compress(bytes(2**20)) * 1000))


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [bytes, lambda packed: tar({"a": packed})])
def test_records_that_expand_past_the_limit_are_refused_before_they_are_read(tmp_path, monkeypatch, wrap):
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 8 * limits.MIB)
    monkeypatch.setattr("clew.ingest.importer.reading.read", None)
    bomb = bz2.compress(LOG[: LOG.index(b"\n") + 1] * 4000) * 2000
    assert "limit of 1,000 times its size" in refusal(tmp_path, wrap(bz2.compress(LOG) + bomb))


def test_damage_that_shows_late_in_one_file_of_a_folder_spares_the_others(tmp_path, plain, monkeypatch):
    monkeypatch.setattr("clew.ingest.files.chunks.READ_BYTES", 2**14)
    save(tmp_path / "logs", LOG, "rm.log")
    save(tmp_path / "logs", gzip.compress(recorded("workloads/basic/basic-1").encode())[:-8] + bytes(8), "rm.log.1.gz")
    store = clew.open(tmp_path / "s.db")
    [skipped] = store.import_logs(tmp_path / "logs")["skipped"]
    assert skipped["reason"].startswith("damaged")
    assert history(store) == history(plain)


def test_the_limit_on_a_tar_header(tmp_path):
    assert "limit of 1 MiB" in refusal(tmp_path, tar({"a" * 2**20: LOG}))


def test_the_limit_on_members(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 3)
    assert "limit of 3 files" in refusal(tmp_path, tar(dict.fromkeys("abcd", b"")))
