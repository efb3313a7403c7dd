"""The base of every event model."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

Megabytes = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Count = Annotated[int, Field(ge=-(2**31), lt=2**31)]

MODELS: dict[str, type["EventModel"]] = {}


class Part(BaseModel):
    """A frozen value inside an event."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class EventModel(Part):
    """The data of one type of event. `name` and `version` are stored, so neither may change its meaning."""

    stored_name: ClassVar[str]
    stored_version: ClassVar[int]

    def __init_subclass__(cls, name: str | None = None, version: int = 1, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name is None:
            return
        if name in MODELS:
            raise TypeError(f"two event models are named {name}")
        cls.stored_name, cls.stored_version = name, version
        MODELS[name] = cls


class Command(EventModel):
    """What the built-in RM is told."""


class Fact(EventModel):
    """What happened, as a log says or as the built-in RM decided."""


NODE_PATTERN = r"^[^\s:/]+:[0-9]{1,9}$"
CONTAINER_PATTERN = r"^([^/]+/[0-9]{1,12}|container_(e[0-9]{1,6}_)?[0-9]{1,18}(_[0-9]{1,9}){2}_[0-9]{1,12})$"

Name = Annotated[str, Field(min_length=1)]
NodeId = Annotated[str, Field(pattern=NODE_PATTERN)]
ContainerName = Annotated[str, Field(pattern=CONTAINER_PATTERN)]
"""A full container id, or NAME/N for container N of the named application's current attempt."""


class Entry(Part):
    """An item of a list in a command. Types are strict: `true` is not a number."""

    model_config = ConfigDict(strict=True)


class SizedEntry(Entry):
    memory_mb: Megabytes = 1024
    vcores: Count = 1


class Completion(Entry):
    container: ContainerName
    exit_status: Count = 0
    diagnostics: str = ""


class Increase(SizedEntry):
    container: ContainerName


class Ask(SizedEntry):
    count: Count
    priority: Count = 1
    location: Name = "*"
    relax: bool = True
    partition: str | None = None


class ResizeRequest(SizedEntry):
    """Without `type` and `version`, the container's present size and version decide them."""

    container: ContainerName
    type: Literal["increase", "decrease"] | None = None
    version: Count | None = None


class ScenarioCommand(Command):
    model_config = ConfigDict(strict=True)

    note: str | None = None


class NodeCommand(ScenarioCommand):
    node: NodeId


class AppCommand(ScenarioCommand):
    app: Name


class AttributesCommand(ScenarioCommand):
    host: Name
    attributes: dict[str, str]


class Start(ScenarioCommand, name="start"):
    """No subject. The RM starts with these properties from yarn-site.xml and capacity-scheduler.xml."""

    conf: dict[str, str] = Field(default_factory=dict)


class Wait(ScenarioCommand, name="wait"):
    """No subject. Time passes."""


class Restart(ScenarioCommand, name="rm.restart"):
    """No subject. The RM crashes and starts again. It recovers if its settings enable recovery."""


class RegisterNode(NodeCommand, name="node.register"):
    """A node. Its NodeManager registers; with `keep_containers` it reports those that still run."""

    memory_mb: Megabytes = 1024
    vcores: Count = 1
    rack: Name = "/default-rack"
    keep_containers: bool = False


class Heartbeat(NodeCommand, name="node.heartbeat"):
    """A node. It reports what changed, and the scheduler fills it. `attributes` holds all of the node's own."""

    started: list[ContainerName] | None = None
    completed: list[Completion] | None = None
    increased: list[Increase] | None = None
    unhealthy: str | None = None
    attributes: dict[str, str] | None = None


class UnregisterNode(NodeCommand, name="node.unregister"):
    """A node. Its NodeManager shuts down."""


class ResizeNode(NodeCommand, name="node.resize"):
    """A node. An admin gives it another size."""

    memory_mb: Megabytes = 1024
    vcores: Count = 1


class DecommissionNode(NodeCommand, name="node.decommission"):
    """A node. An admin excludes its host; if `graceful`, once its work is done."""

    graceful: bool = False


class PartitionNode(NodeCommand, name="node.partition"):
    """A node. An admin moves it to a partition; the empty name is the default one."""

    partition: str


class Submit(AppCommand, name="app.submit"):
    """An application. A user submits it under the name `app`; the size is its AM's."""

    user: Name
    queue: str = "default"
    memory_mb: Megabytes = 1024
    vcores: Count = 1
    priority: Count = 0
    partition: str | None = None
    max_attempts: Count = 0
    unmanaged: bool = False
    type: str = "YARN"


class KillApp(AppCommand, name="app.kill"):
    """An application. A user kills it."""

    user: Name = "yarn"


class MoveApp(AppCommand, name="app.move"):
    """An application. A user moves it to another queue."""

    user: Name = "yarn"
    queue: str


class PrioritiseApp(AppCommand, name="app.priority"):
    """An application. A user changes its priority."""

    user: Name = "yarn"
    priority: Count


class LaunchMaster(AppCommand, name="am.launch"):
    """An application. The RM launches its current attempt's AM, or fails to with `error`."""

    error: str | None = None


class RegisterMaster(AppCommand, name="am.register"):
    """An application. Its AM registers."""


class FinishMaster(AppCommand, name="am.finish"):
    """An application. Its AM reports the outcome."""

    status: Literal["SUCCEEDED", "FAILED", "KILLED", "ENDED", "UNDEFINED"] = "SUCCEEDED"
    diagnostics: str = ""


class Allocate(AppCommand, name="am.allocate"):
    """An application. Its AM asks, releases and resizes, and collects what has happened since its last call."""

    ask: list[Ask] | None = None
    release: list[ContainerName] | None = None
    resize: list[ResizeRequest] | None = None
    blacklist: list[str] | None = None
    unblacklist: list[str] | None = None


class KillContainer(ScenarioCommand, name="container.kill"):
    """A container. The RM kills it."""

    container: ContainerName
    diagnostics: str = "Killed"


class RefreshQueues(ScenarioCommand, name="queues.refresh"):
    """No subject. An admin changes these properties, where null removes one, and refreshes the queues."""

    conf: dict[str, str | None] = Field(default_factory=dict)


class AddPartition(ScenarioCommand, name="partitions.add"):
    """A partition's name. An admin adds it to the cluster."""

    partition: str
    exclusive: bool = True


class AddAttributes(AttributesCommand, name="attributes.add"):
    """A host. An admin adds attributes to it. A name without a prefix gets `rm.yarn.io`."""


class ReplaceAttributes(AttributesCommand, name="attributes.replace"):
    """A host. An admin replaces all of its `rm.yarn.io` attributes."""


class RemoveAttributes(AttributesCommand, name="attributes.remove"):
    """A host. An admin removes attributes from it."""


class ListAttributes(ScenarioCommand, name="attributes.list"):
    """No subject. A client asks for every attribute key in the cluster, with its type."""
