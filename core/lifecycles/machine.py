"""The one place that touches the transitions library.

A lifecycle is declared as `{state: {triggers: destination}}`, with triggers separated by spaces. A trigger that leads
back to its own state is tolerated, and one that is not listed is refused. Where Hadoop picks the destination from
context, the row is `{condition: destination}`, and the first condition that holds decides. The RM and the parser read
tables out of the machine, which is a hundred times faster than firing triggers. The fold needs only its edges.
`retired` lists the moves of older releases, whose logs name no trigger.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from transitions import Machine

Condition = Literal[
    "am_alive",  # The AM has reported its outcome, and has yet to exit.
    "am_container",  # The container is the AM's.
    "drained",  # No application needs the node any more.
    "failed",
    "finished",
    "killed",
    "no_attempt",
    "no_container",
    "rejected",
    "unhealthy",
    "unmanaged",
    "will_retry",
    "otherwise",
]
Rows = dict[str, str | dict[Condition, str]]

STAY = "="
_OURS = {"FORGOTTEN", "UNRESERVED"}  # Every other state is one that a log can state.


class Lifecycle:
    """The machine is built on first use, so a command that only reads does not load the library."""

    def __init__(
        self, kind: str, declared: Mapping[str, Rows], final: str, retired: dict[str, str] | None = None
    ) -> None:
        self.kind = kind
        self.states = tuple(declared)
        self.final = frozenset(final.split())
        self._declared, self._retired = declared, retired or {}

    @cached_property
    def machine(self) -> "Machine":
        from transitions import Machine

        machine = Machine(model=None, states=list(self.states), initial="NEW", auto_transitions=False)
        for state, trigger, condition, destination in self._moves():
            checked = machine.get_state(destination).name  # Refuses a misspelling.
            machine.add_transition(trigger, state, checked, conditions=condition)
        return machine

    def _moves(self) -> Iterator[tuple[str, str, str, str]]:
        for state, rows in self._declared.items():
            for triggers, row in rows.items():
                for condition, written in [("otherwise", row)] if isinstance(row, str) else row.items():
                    for trigger in triggers.split():
                        yield state, trigger, condition, written.replace(STAY, state)

    @cached_property
    def triggers(self) -> tuple[str, ...]:
        return tuple(sorted(self.machine.events))

    @cached_property
    def choices(self) -> dict[tuple[str, str], dict[str, str]]:
        """By state and trigger, the destination under each condition."""
        return {
            (state, trigger): {str(move.conditions[0].func): str(move.dest) for move in moves}
            for trigger, event in self.machine.events.items()
            for state, moves in event.transitions.items()
        }

    @cached_property
    def table(self) -> dict[tuple[str, str], tuple[str, ...]]:
        return {pair: tuple(choices.values()) for pair, choices in self.choices.items()}

    @cached_property
    def edges(self) -> frozenset[tuple[str, str, str | None]]:
        current = frozenset(
            (state, destination, named) for state, trigger, _, destination in self._moves() for named in (trigger, None)
        )
        return current | {
            (old, new, None) for olds, news in self._retired.items() for old in olds.split() for new in news.split()
        }

    @cached_property
    def stated(self) -> frozenset[str]:
        return frozenset(state for edge in self.edges for state in edge[:2]) - _OURS

    def allows(self, old: str, new: str, trigger: str | None = None) -> bool:
        """Without a trigger, any edge between the two states will do."""
        return (old, new, trigger) in self.edges

    def next_state(self, state: str, trigger: str, conditions: Collection[Condition] = ()) -> str:
        """Where the trigger leads while these conditions hold. Raises MachineError if it is refused."""
        choices = self.choices.get((state, trigger))
        if choices is None:
            from transitions import MachineError

            raise MachineError(f"no {self.kind} takes {trigger} while {state}")
        for condition, destination in choices.items() if conditions else ():
            if condition in conditions:
                return destination
        return choices["otherwise"]
