"""The files and commands that settle what a log leaves open. None is advised if the store already has it."""

from clew.events import facts
from clew.explain.moment import Moment

SCHEDULER_REPLY = "clew record STORE http://RM:8088 --once, while it still waits: the RM gives its limits and usage"
NODES = "yarn node -list -all -showDetails"
LABELS = "yarn cluster --list-node-labels, and yarn node -list -showDetails for each node's label"
START = "the file of the RM's log that has its last start"
EARLIER_FILES = "the RM's earlier log files, back to its last start"
RECORD = "clew record STORE http://RM:8088"
LATER = "the next seconds of the log"
SETTINGS = "capacity-scheduler.xml, if you import the log again with it as --conf"


def status(app: str) -> str:
    """From 2.8 the diagnostics of a waiting application have the RM's verdict and figures."""
    return f"yarn application -status {app}, while it still waits"


def am_log(app: str) -> str:
    return f"its AM's log, which shows what it asks for: yarn logs -applicationId {app} -am ALL"


def activities(app: str) -> str:
    """The first call only starts the recording."""
    return f"curl 'http://RM:8088/ws/v1/cluster/scheduler/app-activities?appId={app}', twice, while it still waits"


def has_settings_file(moment: Moment) -> bool:
    """Settings that the user gave, as opposed to those that the RM printed, stand on no line of the log."""

    def search() -> bool:
        changes = moment.find(facts.SETTINGS_CHANGED, about="", naming=".root.queues")
        return any(moment.reader.line_of(event.seq) is None for event in changes)

    return moment.once("settings file", search)
