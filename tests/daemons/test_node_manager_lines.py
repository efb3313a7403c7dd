import pytest

from clew.events.catalogue import validate
from clew.ingest.parser import daemon, debug, node_manager, parse
from clew.ingest.parser.dispatch import parse_node_manager

ID = "container_e07_1772442000000_0001_01_000002"
SERVER = "org.apache.hadoop.yarn.server"
USAGE = "Current usage: 1.1 GB of 1 GB physical memory used; 2.4 GB of 2.1 GB virtual memory used. Killing container."
SAMPLES = [(parse_node_manager, "INFO", rule) for rule in node_manager.RULES]
SAMPLES += [(parse, "DEBUG", rule) for rule in debug.RULES]


@pytest.mark.parametrize(("read", "level", "rule"), SAMPLES, ids=[rule.sample[:30] for *_, rule in SAMPLES])
def test_each_sample_gives_valid_events_whole_or_cut(read, level, rule):
    drafts = rule.build(*rule.pattern.match(rule.sample).groups())
    assert drafts
    assert all(read(level, logger, rule.sample) == drafts for logger in rule.loggers)
    for end in range(len(rule.sample) + 1):
        validate(read(level, rule.loggers[0], rule.sample[:end]))


@pytest.mark.parametrize(
    ("logger", "message", "kind", "fields"),
    [
        (
            "ContainersMonitorImpl",
            f"Container [pid=1,containerID={ID}] is running beyond physical memory limits. {USAGE}",
            "container_over_limit",
            {"limit": "physical-memory", "used_mb": 1126, "limit_mb": 1024},
        ),
        (
            "ContainersMonitorImpl",
            f"Container [pid=1,containerID={ID}] is running 3229B beyond the 'VIRTUAL' memory limit. {USAGE}",
            "container_over_limit",
            {"limit": "virtual-memory", "used_mb": 2458, "limit_mb": 2150},
        ),
        ("Container", f"Container {ID} transitioned from RUNNING to KILLING", "container_ended", {"outcome": "killed"}),
        (
            "NodeStatusUpdaterImpl",
            "Unexpected error starting NodeStatusUpdater\nYarnRuntimeException: Recieved SHUTDOWN signal from "
            "Resourcemanager ,Registration of NodeManager failed, Message from ResourceManager: Disallowed NodeManager "
            "from  dn4.example.com, Sending SHUTDOWN signal to the NodeManager.\n\tat a.B.c(B.java:1)",
            "turned_away",
            {"reason": "Disallowed NodeManager from dn4.example.com", "host": "dn4.example.com"},
        ),
        (
            "NodeHealthScriptRunner",
            "health status being set as ERROR no route",
            "health_script_failed",
            {"reason": "ERROR no route"},
        ),
        (
            "LocalDirsHandlerService",
            "Disk(s) turned good: 2/2 local-dirs are good",
            "disks_checked",
            {"verdict": "recovered"},
        ),
        (
            "ResourceLocalizationService",
            f"Localizer failed for {ID}\njava.io.IOException: failed\n\tat a.B.c(B.java:1)\n"
            "Caused by: java.io.IOException: No space left on device\n\t... 4 more",
            "launch_failed",
            {"reason": "java.io.IOException: No space left on device"},
        ),
        ("DeletionService", "Exception during execution of task", "problem", {"level": "WARN"}),
    ],
)
def test_wordings_of_several_releases(logger, message, kind, fields):
    [(found, _, data)] = parse_node_manager("WARN", logger, message)
    assert (found, {name: data[name] for name in fields}) == (f"nm.{kind}", fields)


@pytest.mark.parametrize(
    ("level", "logger", "message"),
    [
        ("INFO", "NodeHealthScriptRunner", "health status being set as "),
        ("INFO", "TimedHealthReporterService", 'Health status being set as: "".'),
        ("WARN", "NodeStatusUpdaterImpl", "Message from ResourceManager: Node not found resyncing h1:8041"),
        ("INFO", "ResourceLocalizationService", "Localizer failed\njava.lang.InterruptedException"),
        ("INFO", "ContainerImpl", f"Container {ID} transitioned from KILLING to EXITED_WITH_FAILURE"),
    ],
)
def test_lines_that_are_no_fault(level, logger, message):
    assert parse_node_manager(level, logger, message) == ()


def test_a_record_belongs_to_the_daemon_whose_stack_it_has():
    own = f"Error in dispatcher thread\njava.lang.Error\n\tat {SERVER}.resourcemanager.ResourceManager.a(R.java:1)"
    assert daemon("AsyncDispatcher", own) == "resourcemanager"
    assert daemon("AsyncDispatcher", own.replace("resourcemanager", "nodemanager")) == "nodemanager"
    assert daemon("Client", f"{own}\n\tat org.apache.hadoop.ipc.Client.call(Client.java:1)") is None
