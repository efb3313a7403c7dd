"""The one place that touches the transitions library.

A lifecycle is declared as `{state: {triggers: destination}}`, with triggers separated by spaces. A trigger that leads
back to its own state is tolerated, and one that is not listed is refused. Where Hadoop picks the destination from
context, the row is `{condition: destination}`, and the first condition that holds decides. The RM and the fold read
tables out of the machine, which is a hundred times faster than firing triggers. `retired` lists the moves of older
releases, whose logs name no trigger.
"""

from collections.abc import Collection, Mapping
from typing import Literal

from transitions import Machine, MachineError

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
    def __init__(
        self, kind: str, declared: Mapping[str, Rows], final: str, retired: dict[str, str] | None = None
    ) -> None:
        self.kind = kind
        self.final = frozenset(final.split())
        self.machine = Machine(model=None, states=list(declared), initial="NEW", auto_transitions=False)
        for state, rows in declared.items():
            for triggers, row in rows.items():
                for condition, written in [("otherwise", row)] if isinstance(row, str) else row.items():
                    destination = self.machine.get_state(written.replace(STAY, state)).name  # Refuses a misspelling.
                    for trigger in triggers.split():
                        self.machine.add_transition(trigger, state, destination, conditions=condition)
        self.states = tuple(self.machine.states)
        self.triggers = tuple(sorted(self.machine.events))
        self.choices = {
            (state, trigger): {str(move.conditions[0].func): str(move.dest) for move in moves}
            for trigger, event in self.machine.events.items()
            for state, moves in event.transitions.items()
        }
        self.table = {pair: tuple(choices.values()) for pair, choices in self.choices.items()}
        self.edges = frozenset(
            (state, destination, named)
            for (state, trigger), destinations in self.table.items()
            for destination in destinations
            for named in (trigger, None)
        )
        for olds, news in (retired or {}).items():
            self.edges |= {(old, new, None) for old in olds.split() for new in news.split()}
        self.stated = frozenset(state for edge in self.edges for state in edge[:2]) - _OURS

    def allows(self, old: str, new: str, trigger: str | None = None) -> bool:
        """Without a trigger, any edge between the two states will do."""
        return (old, new, trigger) in self.edges

    def next_state(self, state: str, trigger: str, conditions: Collection[Condition] = ()) -> str:
        """Where the trigger leads while these conditions hold. Raises MachineError if it is refused."""
        choices = self.choices.get((state, trigger))
        if choices is None:
            raise MachineError(f"no {self.kind} takes {trigger} while {state}")
        for condition, destination in choices.items() if conditions else ():
            if condition in conditions:
                return destination
        return choices["otherwise"]
