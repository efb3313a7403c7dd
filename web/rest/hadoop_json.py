"""How Hadoop spells sizes, floats, lists and errors in JSON."""

from clew.core.config.arithmetic import f32
from clew.core.state.entities import Size
from clew.core.state.sizes import by_resource

Json = dict[str, object]

_WEBAPP = "org.apache.hadoop.yarn.webapp"


class RemoteError(Exception):
    status, java_class = 400, f"{_WEBAPP}.BadRequestException"

    def body(self) -> Json:
        name = self.java_class.rpartition(".")[2]
        return {"RemoteException": {"exception": name, "message": str(self), "javaClassName": self.java_class}}


class NotFoundError(RemoteError):
    status, java_class = 404, f"{_WEBAPP}.NotFoundException"


class IllegalArgumentError(RemoteError):
    java_class = "java.lang.IllegalArgumentException"


def known(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def listed(name: str, items: list[Json]) -> Json:
    return {name: items} if items else {}


def resource(size: Size | None) -> Json | None:
    if size is None:
        return None
    parts = [(name, "Mi" if name == "memory-mb" else "", amount) for name, (amount,) in by_resource(size).items()]
    details = [{"name": name, "resourceType": "COUNTABLE", "units": unit, "value": n} for name, unit, n in parts]
    return {"memory": size[0], "vCores": size[1], "resourceInformations": {"resourceInformation": details}}


def list_custom_types(reply: object, names: list[str]) -> None:
    """Hadoop lists every type in each resource of a reply, and not only those of which it has some."""
    if isinstance(reply, dict) and "resourceInformation" in reply:
        usual, custom = reply["resourceInformation"][:2], reply["resourceInformation"][2:]
        zeros = {name: usual[1] | {"name": name, "value": 0} for name in names}
        reply["resourceInformation"] = [*usual, *(zeros | {one["name"]: one for one in custom}).values()]
    elif isinstance(reply, dict | list):
        for part in reply.values() if isinstance(reply, dict) else reply:
            list_custom_types(part, names)


def sized(memory_name: str, vcores_name: str, size: Size | None) -> Json:
    return {memory_name: size[0], vcores_name: size[1]} if size else {}


def java_float(value: float) -> float:
    """The shortest decimal that reads back as the same 32-bit float."""
    value = f32(value)
    return next(short for digits in range(1, 10) if f32(short := float(f"{value:.{digits}g}")) == value)


def percent(fraction: float) -> float:
    return java_float(fraction * 100)
