"""The types that fields of many events share."""

from typing import TYPE_CHECKING, Annotated, Any, NotRequired

from typing_extensions import TypedDict  # Before Python 3.12, pydantic takes no other.


class Constraints:
    """What pydantic's `Field` would say, without the time that importing pydantic adds to a command that only reads."""

    def __init__(self, **constraints: object) -> None:
        self._constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | self._constraints


class ValidatedAs:
    """A stricter type for pydantic."""

    def __init__(self, stricter: object) -> None:
        self.stricter = stricter

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler.generate_schema(self.stricter)


Long = Annotated[int, Constraints(ge=-(2**63), lt=2**63)]
Count = Annotated[int, Constraints(ge=-(2**31), lt=2**31)]
Megabytes = Long
EpochMs = Annotated[int, Constraints(ge=-62_135_596_800_000, lt=253_402_300_800_000)]  # The years 1 to 9999.
Pair = tuple[Long, Long]

Name = Annotated[str, Constraints(min_length=1)]
Resources = dict[Name, Long]
"""Amounts of custom resources, such as `yarn.io/gpu`. Beside a size, one that is left out is 0."""
if TYPE_CHECKING:
    SizeList = Pair | tuple[Long, Long, Resources]
    """Megabytes, vcores, and any custom resources."""
else:  # The state holds such fields too, and msgspec reads no union of tuples.
    SizeList = Annotated[tuple[Any, ...], ValidatedAs(Pair | tuple[Long, Long, Resources])]
AppId = Annotated[str, Constraints(pattern=r"^application(_[0-9]{1,19}){2}$")]
AttemptId = Annotated[str, Constraints(pattern=r"^appattempt(_[0-9]{1,19}){3}$")]
ContainerId = Annotated[str, Constraints(pattern=r"^container(_e[0-9]{1,19})?(_[0-9]{1,19}){4}$")]


class NoFields(TypedDict):
    pass


class Size(TypedDict):
    memory_mb: Megabytes
    vcores: Count
    resources: NotRequired[Resources]


class OptionalSize(TypedDict, total=False):
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
