"""The one place that touches the transitions library.

A lifecycle is declared as `{state: {triggers: destinations}}`, with names separated by spaces. A trigger that leads
back to its own state is tolerated, and one that is not listed is refused. Where Hadoop picks the destination from
context, the caller names its goal. The fold reads a table out of the machine, which is a hundred times faster than
firing triggers. `retired` lists the moves of older releases, whose logs name no trigger.
"""

from collections import defaultdict
from functools import partial
from operator import eq
from types import SimpleNamespace

from transitions import Machine, MachineError

STAY = "="
_OURS = {"FORGOTTEN", "UNRESERVED"}  # Every other state is one that a log can state.


class Lifecycle:
    def __init__(
        self, kind: str, declared: dict[str, dict[str, str]], final: str, retired: dict[str, str] | None = None
    ) -> None:
        self.kind = kind
        self.final = frozenset(final.split())
        self.machine = Machine(model=None, states=list(declared), initial="NEW", auto_transitions=False)
        for state, rows in declared.items():
            for triggers, destinations in rows.items():
                for destination in destinations.replace(STAY, state).split():
                    self.machine.get_state(destination)  # The library accepts a misspelt destination.
                    for trigger in triggers.split():
                        self.machine.add_transition(trigger, state, destination, conditions=partial(eq, destination))
        self.states = tuple(self.machine.states)
        self.triggers = tuple(sorted(self.machine.events))
        self.table = self._read_table()
        self.edges = frozenset(
            (state, destination, named)
            for (state, trigger), destinations in self.table.items()
            for destination in destinations
            for named in (trigger, None)
        )
        for olds, news in (retired or {}).items():
            self.edges |= {(old, new, None) for old in olds.split() for new in news.split()}
        self.stated = frozenset(state for edge in self.edges for state in edge[:2]) - _OURS

    def _read_table(self) -> dict[tuple[str, str], tuple[str, ...]]:
        table: defaultdict[tuple[str, str], tuple[str, ...]] = defaultdict(tuple)
        for trigger, event in self.machine.events.items():
            for state, transitions in event.transitions.items():
                table[state, trigger] += tuple(str(transition.dest) for transition in transitions)
        return dict(table)

    def destinations(self, state: str, trigger: str) -> tuple[str, ...]:
        """Where the trigger can lead; nowhere if it is refused."""
        return self.table.get((state, trigger), ())

    def allows(self, old: str, new: str, trigger: str | None = None) -> bool:
        """Without a trigger, any edge between the two states will do."""
        return (old, new, trigger) in self.edges

    def fire(self, state: str, trigger: str, goal: str) -> bool:
        """Runs the machine itself, and tells whether it reached the goal."""
        model = SimpleNamespace()
        self.machine.add_model(model, initial=state)
        try:
            return bool(model.trigger(trigger, goal)) and model.state == goal
        except MachineError:
            return False
        finally:
            self.machine.remove_model(model)
