"""The diff that `tune --conf` prints."""

import pytest

from clew.ingest.conf.editing import diff_for

CS = "yarn.scheduler.capacity."
CAPACITY = f"""<?xml version="1.0"?>
<configuration>
  <!-- <property><name>{CS}root.a.capacity</name><value>1</value></property> -->
  <property>
    <name>{CS}root.a.capacity</name>
    <value>40</value> <!-- agreed in Zürich -->
  </property>
  <property>
    <name>{CS}root.queues</name>
    <value>a</value>
  </property>
</configuration>
"""
FAIR = """<allocations>
\t<queue name="a">
\t\t<weight>2</weight> <!-- double -->
\t\t<queue name="b"/>
\t</queue>
</allocations>
"""


def changed_lines(folder, text, settings):
    (path := folder / "conf").write_bytes(text.encode())
    diff, left_out = diff_for([path], settings)
    assert left_out == []
    return [line for line in diff.split("\n")[2:] if line.startswith(("+", "-"))]


@pytest.mark.parametrize("end", ["", "\r"])
@pytest.mark.parametrize("opening", ["", "\ufeff", "\n\n"])
def test_only_the_value_changes(tmp_path, opening, end):
    assert changed_lines(tmp_path, opening + CAPACITY.replace("\n", f"{end}\n"), {f"{CS}root.a.capacity": "50"}) == [
        f"-    <value>40</value> <!-- agreed in Zürich -->{end}",
        f"+    <value>50</value> <!-- agreed in Zürich -->{end}",
    ]


def test_a_new_property_follows_those_of_its_queue(tmp_path):
    (path := tmp_path / "conf").write_text(CAPACITY, encoding="utf-8")
    diff, _ = diff_for([path], {f"{CS}root.a.user-limit-factor": "2"})
    after = "".join(line[1:] for line in diff.splitlines(keepends=True)[3:])
    added = f"  <property>\n    <name>{CS}root.a.user-limit-factor</name>\n    <value>2</value>\n  </property>\n"
    assert f"  </property>\n{added}  <property>\n    <name>{CS}root.queues" in after


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("root.a.weight", ["-\t\t<weight>2</weight> <!-- double -->", "+\t\t<weight>3</weight> <!-- double -->"]),
        ("root.a.maxRunningApps", ["+\t\t<maxRunningApps>3</maxRunningApps>"]),
        ("root.a.b.weight", ['-\t\t<queue name="b"/>', '+\t\t<queue name="b"><weight>3</weight></queue>']),
        ("user.a&b.maxRunningApps", ['+\t<user name="a&amp;b"><maxRunningApps>3</maxRunningApps></user>']),
        ("queueMaxAppsDefault", ["+\t<queueMaxAppsDefault>3</queueMaxAppsDefault>"]),
    ],
)
def test_an_allocation_file_gets_the_element_in_its_place(tmp_path, name, lines):
    assert changed_lines(tmp_path, FAIR, {f"allocations.{name}": "3"}) == lines


def test_assignments_are_edited_too(tmp_path):
    text = f"# ours\n{CS}root.queues=a\n{CS}root.a.capacity = 40\n"
    assert changed_lines(tmp_path, text, {f"{CS}root.a.capacity": "50"})[1] == f"+{CS}root.a.capacity = 50"


def test_a_property_of_another_file_is_left_out(tmp_path):
    (path := tmp_path / "conf").write_text(CAPACITY, encoding="utf-8")
    name = "yarn.resourcemanager.scheduler.monitor.enable"
    assert diff_for([path], {name: "true"}) == ("", [name])
