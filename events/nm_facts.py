"""Facts from the logs of NodeManagers. Their names begin with `nm.`, and their times are those of the node's clock."""

from typing import Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import ContainerId, Count, Megabytes, OptionalSize

PREFIX = "nm."

Outcome = Literal["succeeded", "failed", "killed", "not-localized"]
Limit = Literal["physical-memory", "virtual-memory", "node-memory", "log-size"]


class Writer(TypedDict, total=False):
    """Who wrote the record. A NodeManager names itself only as it registers, so a rotated file may never do so."""

    log: str  # The same for all records of one file.
    host: str
    node: str


class ContainerStarted(Writer, OptionalSize):
    pass


class ContainerExited(Writer):
    exit_code: Count


class ContainerEnded(Writer):
    outcome: Outcome


class ContainerOverLimit(Writer, total=False):
    limit: Required[Limit]
    diagnostics: Required[str]
    used_mb: Megabytes
    limit_mb: Megabytes


class Reason(Writer):
    reason: str


CONTAINER_STARTED = fact("nm.container_started", ContainerId, ContainerStarted)
"""A container. Its NodeManager was asked to start it, or found it running after a restart."""
CONTAINER_REFUSED = fact("nm.container_refused", ContainerId | None, Reason)
"""The container, if the line names it. A NodeManager would not start it, usually because its token had expired."""
CONTAINER_STOP_REQUESTED = fact("nm.container_stop_requested", ContainerId, Writer)
"""A container. Its AM asked the NodeManager to stop it, or the RM did so for an AM. It may have ended already."""
CONTAINER_OVER_LIMIT = fact("nm.container_over_limit", ContainerId, ContainerOverLimit)
"""A container. Its NodeManager kills it for what it uses. The figures are rounded, as they are printed."""
CONTAINER_EXITED = fact("nm.container_exited", ContainerId, ContainerExited)
"""A container. Its process exited with a code other than 0, as it also does when the NodeManager kills it."""
CONTAINER_ENDED = fact("nm.container_ended", ContainerId, ContainerEnded)
"""A container. Its NodeManager saw it end, or began to kill it."""
LAUNCH_FAILED = fact("nm.launch_failed", ContainerId | None, Reason)
"""The container, if the line names it. Its files could not be fetched, or its process could not be started."""


class Registered(Writer, OptionalSize):
    pass


class DisksChecked(Writer):
    verdict: Literal["some-bad", "most-bad", "recovered"]
    report: str


class DirectoryFailed(Reason):
    directory: str


class Retrying(Writer):
    server: str


class Problem(Writer, total=False):
    level: Required[str]
    logger: Required[str]
    message: Required[str]
    root_cause: str


LAUNCHED = fact("nm.launched", None, Writer)
"""No subject. A NodeManager's process printed its banner."""
REGISTERED = fact("nm.registered", None, Registered)
"""No subject. The RM admitted the NodeManager, at its start or after the RM's."""
TURNED_AWAY = fact("nm.turned_away", None, Reason)
"""No subject. The RM refused the NodeManager's registration, or told it to shut down."""
RETRYING = fact("nm.retrying", None, Retrying)
"""No subject. Ten more calls to this server have failed to connect."""
SIGNALLED = fact("nm.signalled", None, Reason)
"""No subject. The NodeManager's process was told to stop."""
DIRECTORY_FAILED = fact("nm.directory_failed", None, DirectoryFailed)
"""No subject. The NodeManager stopped using one of its directories."""
DISKS_CHECKED = fact("nm.disks_checked", None, DisksChecked)
"""No subject. The set of good directories changed. With `most-bad` the node is unhealthy."""
HEALTH_SCRIPT_FAILED = fact("nm.health_script_failed", None, Reason)
"""No subject. The node's health script reports a fault. This repeats at each run of the script."""
PROBLEM = fact("nm.problem", None, Problem)
"""No subject. An error or a warning of a NodeManager that is not known to be harmless."""
