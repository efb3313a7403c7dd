"""The base of every event model."""

from typing import Annotated, Any, ClassVar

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
