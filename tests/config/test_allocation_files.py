"""The FairScheduler's allocation file, as people write it."""

import re

import pytest

from clew.core.config.catalogue import is_read, unknown_property, unmodelled
from clew.core.config.fair import placement
from clew.core.config.fair.allocations import NEVER
from clew.core.config.fair.reading import read_fair_config
from clew.core.config.fair.resources import UNBOUNDED, size_in
from clew.events.errors import ClewError
from clew.ingest.conf.files import read_settings
from clew.ingest.conf.hadoop_xml import allocations_in


def properties(body):
    return allocations_in("file", f"<allocations>{body}</allocations>")


def allocations(body):
    return read_fair_config(properties(body)).allocations


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("8192 mb, 4 vcores", (8192, 4)),
        ("4vcores,8192MB", (8192, 4)),
        ("\n 8192.0 mb 4.5 vcores\n", (8192, 4)),
        ("8192 mb, 4 vcores, 2 disks", (8192, 4)),
        ("vcores=4, memory-mb=8192", (8192, 4)),
        ("memory-mb=8192", (8192, UNBOUNDED[1])),
        ("50%", (5000, 50)),
        ("12.5% memory, 30.0% cpu", (1250, 30)),
        ("vcores=25%", (10_000, 25)),
    ],
)
def test_each_spelling_of_resources(text, size):
    queue = allocations(f"<queue name='a'><maxResources>{text}</maxResources></queue>").queue("root.a")
    assert size_in(queue.maximum, (10_000, 100)) == size


def test_older_names_mean_the_same():
    older = """<fairSharePreemptionTimeout>9</fairSharePreemptionTimeout><defaultQueueSchedulingMode>drf
        </defaultQueueSchedulingMode><pool name="a"><schedulingMode>FIFO</schedulingMode></pool>"""
    queue = allocations(older).queue("root.a")
    assert (queue.policy, queue.fair_share_timeout_ms, queue.min_share_timeout_ms) == ("fifo", 9000, NEVER)
    assert allocations(older).queue("root").policy == "drf"


def test_what_a_queue_inherits_and_what_it_takes_from_the_defaults():
    read = allocations(
        """<queue name="root"><queue name="users" type="parent"><maxChildResources>2048 mb, 2 vcores</maxChildResources>
        <allowPreemptionFrom>false</allowPreemptionFrom><minSharePreemptionTimeout>3</minSharePreemptionTimeout>
        <maxRunningApps>9</maxRunningApps><queue name="bo"/></queue></queue><queueMaxAppsDefault>5</queueMaxAppsDefault>
        <user name="j.doe"><maxRunningApps>1</maxRunningApps></user>"""
    )
    made, declared = read.queue("root.users.ana"), read.queue("root.users.bo")
    assert (made.maximum, declared.maximum) == ((2048, 2), UNBOUNDED)
    assert (made.preemptable, made.min_share_timeout_ms, made.max_running_apps) == (False, 3000, 5)
    assert read.declared == {"root": False, "root.users": False, "root.users.bo": True}
    assert read.user_max_running_apps("j.doe") == 1


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("<queue name='a'>\n<weight>heavy</weight></queue>", "line 2: weight of root.a: 'heavy' is not a number"),
        ("<queue name='a'>\n\n<maxResources>8 gb</maxResources></queue>", "line 3: maxResources of root.a: '8 gb'"),
        ("<queue name='a'><minResources>-1 mb, 1 vcores</minResources></queue>", "line 1: minResources of root.a"),
        ("<queue name='a'>\n<maxRunningApps/></queue>", "line 2: <maxRunningApps> is empty"),
        ("\n<queue name='a.b'/>", "line 2: the queue's name 'a.b' has a dot"),
        ("<queue name='a'/>\n<queue name='root'/>", "line 2: the queue root must be the only one"),
        ("<user name='bo'>\n<maxRunningApps>1.5</maxRunningApps></user>", "line 2: maxRunningApps of user bo"),
        ("\n<defaultQueueSchedulingPolicy>fifo</defaultQueueSchedulingPolicy>", "line 2: defaultQueueSchedulingPolicy"),
        ("<queuePlacementPolicy>\n<rule name='specified'/></queuePlacementPolicy>", "line 2: placement rule 1: is the"),
        ("<queue name='a'>\n</pool>", "line 2: is not well-formed XML"),
    ],
)
def test_a_fault_gets_its_line_and_cause(body, complaint):
    with pytest.raises(ClewError, match=re.escape(f"file, {complaint}")):
        properties(body)


def test_only_what_clew_reads_is_kept():
    kept = properties("<queue name='a'><weight>2</weight><password>x</password></queue><note>y</note>")
    assert kept == {
        "allocations.root.type": "parent",
        "allocations.root.a.type": "leaf",
        "allocations.root.a.weight": "2",
    }
    assert all(map(is_read, kept))


def test_a_later_file_takes_the_place_of_an_earlier_one(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(f"<allocations><queue name='{name}'/></allocations>")
    assert read_fair_config(read_settings([tmp_path / "a", tmp_path / "b"])).allocations.declared.keys() == {
        "root",
        "root.b",
    }


@pytest.mark.parametrize(
    ("user", "groups", "asked", "path"),
    [
        ("ana", ["staff"], "etl", "root.etl"),
        ("ana", ["staff", "etl"], "nowhere", "root.etl"),
        ("j.doe", ["staff"], "default", "root.staff.j_dot_doe"),
    ],
)
def test_the_first_rule_with_an_answer_places(user, groups, asked, path):
    rules = allocations(
        """<queuePlacementPolicy><rule name="specified" create="false"/><rule name="secondaryGroupExistingQueue"/>
        <rule name="nestedUserQueue"><rule name="primaryGroup"/></rule></queuePlacementPolicy>"""
    ).rules
    queues = {"root.etl": placement.Existing(leaf=True, declared=True), "root.nowhere": placement.Existing(True, False)}
    assert placement.place(rules, placement.Applicant(user, groups, asked), queues) == path


def test_what_is_not_modelled_is_named():
    body = """<queue name="root"><aclSubmitApps> </aclSubmitApps><aclAdministerApps> ops</aclAdministerApps>
        <queue name="a"><schedulingPolicy>drf</schedulingPolicy></queue></queue>"""
    warnings = unmodelled(
        properties(body) | {"yarn.scheduler.fair.continuous-scheduling-enabled": "true", "yarn.acl.enable": "true"}
    )
    assert [warning.split(" is not")[0] for warning in warnings] == [
        "allocations.root.aclAdministerApps: group lookup",
        "yarn.scheduler.fair.continuous-scheduling-enabled: continuous scheduling",
        "root.a",
    ]


@pytest.mark.parametrize("typed", ["root.a.weight", "allocations.a.weight", "allocations.root.a.wieght"])
def test_a_misspelt_element_gets_the_right_one(typed):
    settings = properties("<queue name='a'/>")
    assert "did you mean allocations.root.a.weight?" in unknown_property(typed, settings)
    assert unknown_property("allocations.root.a.weight", settings) is None
