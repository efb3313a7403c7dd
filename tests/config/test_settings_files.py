import json

import pytest

from clew import ClewError
from clew.ingest.conf.files import read_settings

WANTED = {"yarn.a": "1", "yarn.b": "x,é"}
XML = "<configuration><property><name>yarn.a</name><value>1</value></property>\n{}</configuration>"
SECOND = "<property><name> yarn.b\n </name><value>x,é</value><description>Words.</description></property>"
XINCLUDE = '<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href="{}">{}</xi:include>'


@pytest.fixture
def read(tmp_path):
    def read(*contents):
        paths = [tmp_path / f"file{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_settings(paths)

    return read


@pytest.mark.parametrize(
    "content",
    [
        XML.format(SECOND),
        "\ufeff<?xml version='1.0'?>\r\n<!-- a comment -->" + XML.format(SECOND).replace("\n", "\r\n"),
        "\n\n  <?xml version='1.0'?>" + XML.format(SECOND),
        ("<?xml version='1.0' encoding='ISO-8859-1'?>" + XML.format(SECOND)).encode("latin-1"),
        XML.format(SECOND).encode("utf-16"),
        XML.format('<configuration><property name="yarn.b" value="x,&#233;"/></configuration>'),
        json.dumps({"property": [{"name": name, "value": value} for name, value in WANTED.items()]}),
        json.dumps({"properties": [{"key": name, "value": value} for name, value in WANTED.items()]}),
        json.dumps({"items": [{"type": "capacity-scheduler", "properties": WANTED}]}).encode("utf-8-sig"),
        json.dumps([{"Classification": "yarn-site", "Properties": WANTED}]),
        '{"yarn.a": 1, "yarn.b": "x,é", "yarn.c": null}',
        "# From Ambari's text box.\r\nyarn.a=1\r\n\r\nyarn.b=x,é\r\n",
    ],
)
def test_every_form_gives_the_same_settings(read, content):
    assert read(content) == WANTED


def test_the_last_value_wins_unless_it_is_empty_or_an_earlier_one_is_final(read):
    def one(value, more=""):
        return f"<configuration><property><name>yarn.b</name><value>{value}</value>{more}</property></configuration>"

    assert read(one("1"), one("2"), one("")) == {"yarn.b": "2"}
    assert read(one("1", "<final>true</final>"), one("2")) == {"yarn.b": "1"}
    assert read(one(" ")) == {"yarn.b": " "}


def test_an_include_is_looked_for_beside_the_file(read, tmp_path):
    (tmp_path / "more.xml").write_text(SECOND, encoding="utf-8")
    assert read(XML.format(XINCLUDE.format("/etc/hadoop/conf/more.xml", ""))) == WANTED
    assert read(XML.format(XINCLUDE.format("absent.xml", f"<xi:fallback>{SECOND}</xi:fallback>"))) == WANTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("<allocations>\n<queue/></allocations>", "line 2: <queue> needs a name"),
        ("<html/>", "starts with <html>"),
        (XML.format("<property>"), "line 2: is not well-formed XML"),
        ("\n\n" + XML.format("<property>"), "line 4: is not well-formed XML"),
        ("<?xml version='1.0' encoding='nonsense'?><configuration/>", "encoding"),
        ('<!DOCTYPE c [<!ENTITY a "b">]><configuration>&a;</configuration>', "declares XML entities"),
        ("<configuration>" + "<a>" * 100, "32 deep"),
        (XML.format(XINCLUDE.format("file0", "")), "limit of 16 included files"),
        (XML.format(XINCLUDE.format("absent.xml", "")), "includes 'absent.xml'"),
        ('{"property": [\n{"name": }', "line 2: is not valid JSON"),
        ('{"yarn.a": "\\ud800"}', "not UTF-8"),
        ('{"yarn.a": [1]}', "needs a name and a plain value"),
        ('{"scheduler": {"schedulerInfo": {}}}', "/scheduler-conf"),
        ('{"items": [{"type": "t", "properties": {}}, {"type": "t", "properties": {}}]}', "several versions"),
        ("2026-03-02 09:00:00,000 INFO a log", "line 1: is not a setting"),
        pytest.param("[" * 100_000, "nested past the limit", id="deep"),
        pytest.param(" " * (17 << 20), "limit of 16 MB", id="large"),
    ],
)
def test_what_cannot_be_used_says_why(read, content, message):
    with pytest.raises(ClewError, match=f"file0.*{message}"):
        read(content)
