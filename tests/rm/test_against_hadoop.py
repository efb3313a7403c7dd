"""Every reply, headroom included, and every changed row, against what Hadoop 3.5.0 did."""

import gzip
import json
from pathlib import Path

import pytest
from deciding import first_difference, read_lines
from stores import RECORDINGS

FOLDERS = [
    RECORDINGS / "cases",
    RECORDINGS / "fair",
    RECORDINGS / "incidents",
    RECORDINGS / "workloads",
    Path(__file__).parent / "recordings",
]
TRUTH = ".truth.jsonl.gz"
STEMS = [Path(str(path).removesuffix(TRUTH)) for folder in FOLDERS for path in sorted(folder.rglob("*" + TRUTH))]


@pytest.mark.sweep
@pytest.mark.parametrize("stem", STEMS, ids=lambda stem: stem.name)
def test_it_decides_as_hadoop_did(stem):
    assert first_difference(stem) is None


@pytest.mark.parametrize(
    ("field", "value", "complaint"), [("memory_mb", 4096, "has memory_mb 4096"), ("memory_mb", 1, "the reply is")]
)
def test_the_comparison_notices_another_decision(tmp_path, field, value, complaint):
    stem = RECORDINGS / "cases" / "increase-granted"
    commands = read_lines(f"{stem}.jsonl.gz")
    commands[1][field] = value
    (tmp_path / "other.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, commands)).encode()))
    (tmp_path / f"other{TRUTH}").write_bytes(Path(f"{stem}{TRUTH}").read_bytes())
    assert complaint in first_difference(tmp_path / "other")
