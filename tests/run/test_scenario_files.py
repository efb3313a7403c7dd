import gzip
import json

import pytest
import yaml

from clew import ClewError
from clew.simulate.scenario.reading import read_scenario

COMMANDS = [
    {"op": "start", "time": "2026-03-02T10:00:00+01:00", "conf": {"a.b": 0.5, "a.c": True}},
    {"op": "node.register", "node": "dn1:8041", "memory_mb": 2**33, "at": 0.0015},
    {"op": "am.allocate", "app": "é", "ask": [{"count": 2, "relax": False, "partition": None}]},
]
STEPS = [
    (1772442000000, "start", {"conf": {"a.b": "0.5", "a.c": "true"}}),
    (2, "node.register", {"node": "dn1:8041", "memory_mb": 2**33}),
    (None, "am.allocate", {"app": "é", "ask": [{"count": 2, "relax": False}]}),
]
LINES = "".join(json.dumps(command, ensure_ascii=False) + "\n" for command in COMMANDS)
LAUGHS = "- op: wait\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(step.at_ms, step.op, step.data) for step in read_scenario(tmp_path / name)]

    return read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.jsonl", LINES),
        ("s.jsonl", "\ufeff\r\n# A title\r\n" + LINES.replace("\n", " \r\n\r\n").rstrip()),
        ("s.jsonl", LINES.replace("8589934592", "8589934592.0")),
        ("s.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("s", gzip.compress(LINES.encode()[:99], mtime=0) + gzip.compress(LINES.encode()[99:], mtime=0)),
        ("s.jsonl", json.dumps(COMMANDS, indent="\t")),
        ("s.yaml", yaml.safe_dump(COMMANDS)),
        ("s.YML", "\ufeff" + yaml.safe_dump(COMMANDS, default_flow_style=True).replace("\n", "\r\n")),
        ("s.txt", yaml.safe_dump_all(COMMANDS, explicit_start=True)),
        ("s.yaml.gz", gzip.compress(yaml.safe_dump(COMMANDS).encode(), mtime=0)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_every_form_gives_the_same_steps(read, name, content):
    assert read(name, content) == STEPS


def test_in_yaml_the_field_decides_the_type(read):
    text = """
    - {op: app.submit, app: 007, user: no, unmanaged: yes, memory_mb: 10_240, at: 1e1}
    - &beat {op: node.heartbeat, node: 10:22, attributes: {kernel: 6.10, count: 010, ssd: }}
    - {<<: *beat, node: 10:23}
    """
    attributes = {"kernel": "6.10", "count": "010", "ssd": ""}
    assert read("s.yaml", text) == [
        (10_000, "app.submit", {"app": "007", "user": "no", "unmanaged": True, "memory_mb": 10240}),
        (None, "node.heartbeat", {"node": "10:22", "attributes": attributes}),
        (None, "node.heartbeat", {"node": "10:23", "attributes": attributes}),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"op": "wait"', "is not one whole JSON object"),
        ('["wait"]', "a command is an object"),
        ("{}", "op: is missing"),
        ('{"op": "node.hartbeat"}', "op: 'node.hartbeat' is not a command; did you mean node.heartbeat?"),
        ('{"op": "timer.nodes"}', "op: 'timer.nodes' is not a command"),
        ('{"op": "start"}', "op: start can only come first"),
        ('{"op": "wait", "at": 0.5}', "at: 0.5 is before the command before it, at 1.002"),
        ('{"op": "wait", "at": true}', "at: true is not a number"),
        ('{"op": "wait", "at": 1e300}', "at: is past the limit"),
        ('{"op": "node.register"}', "node: is missing"),
        ('{"op": "node.register", "node": "dn1"}', "node: should be host:port, not 'dn1'"),
        (
            '{"op": "node.register", "node": "a:1", "memory": 1}',
            "memory: node.register has no such field; did you mean memory_mb?",
        ),
        ('{"op": "node.register", "node": "a:1", "memory_mb": 9223372036854775808}', "memory_mb: should be less than"),
        (
            '{"op": "am.allocate", "app": "a", "ask": [{"count": "2"}]}',
            "ask[0].count: should be a valid integer, not '2'",
        ),
        ('{"op": "am.allocate", "app": "a", "release": ["a"]}', "release[0]: should be a container's id or NAME/N"),
        ('{"op": "queues.refresh", "conf": {"a.b": [1]}}', "conf.a.b: should be a valid string, not a list"),
        ('{"op": "wait", "note": "\udce9"}', "is not UTF-8 text"),
        pytest.param("[" * 100_000, "is nested past the limit", id="deep"),
        pytest.param("[" + "{}," * 200_000, "is past the limit of 200,000 values", id="wide"),
        pytest.param("x" * (5 << 20), "is past the limit of 4 MB for a line", id="long"),
    ],
)
def test_a_fault_names_file_line_and_field(read, line, message):
    with pytest.raises(ClewError) as refusal:
        read("s.jsonl", (LINES + line).encode(errors="surrogateescape"))
    assert f"s.jsonl, line 4: {message}" in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Title\n\n- op: start\n  time: noon", "line 3: time: 'noon' is not an ISO 8601 time"),
        ("- op: wait\n  op: wait", "line 2: 'op': is given twice; each command starts with a dash"),
        ("- op: wait\n\t at: 1", "line 2: is not valid YAML"),
        ("- *absent", "line 1: is not valid YAML: found undefined alias 'absent'"),
        ("- !!python/object/apply:os.getcwd []", "line 1: a command is an object"),
        ("- op: wait\n- \0", "line 2: is not UTF-8 text"),
        (b"2026-03-02 09:00:00,000 INFO a.B: c", "line 1: this is a log, not a scenario"),
        (gzip.compress(b"- op: wait\n" * 9, mtime=0)[:-9], "the gzip data is damaged or cut short"),
        pytest.param("- " + "[" * 100, "16 deep", id="deep"),
        pytest.param(LAUGHS, "aliases expand past the limit", id="aliases"),
        pytest.param("- &loop {op: wait, <<: *loop}", "aliases expand past the limit", id="loop"),
        pytest.param(f"- [&a {'x' * 2**20}, {'*a,' * 17}]", "aliases expand past the limit", id="long aliases"),
        pytest.param(gzip.compress((b"#" * 999 + b"\n") * 9000), "gzip expands past the limit", id="expansion"),
    ],
)
def test_a_fault_in_yaml_or_gzip_names_its_cause(read, content, message):
    with pytest.raises(ClewError) as refusal:
        read("s.yaml", content)
    assert message in str(refusal.value)
