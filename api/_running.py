"""Driving the built-in ResourceManager."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from clew._base import AnyPath, Paths, StoreBase, listed

if TYPE_CHECKING:
    from clew.simulate.deciding import Outcome as Outcome
    from clew.simulate.scenario.reading import Scenario

_Reply = dict[str, Any]


class Running(StoreBase):
    def run(self, scenario: AnyPath | Iterable[Mapping[str, Any]], *, conf: Paths = ()) -> list[_Reply]:
        """Runs a scenario's file, or a list of commands, and returns one reply for each command.

        `conf` names files of settings for `start`. A setting that is not modelled gives a UserWarning.
        """
        from clew.simulate.scenario.reading import scenario_of

        return self._replies(
            scenario if isinstance(scenario, str | PathLike) else scenario_of(scenario, "commands"), conf
        )

    def send(self, op: str, **fields: Any) -> _Reply:
        """Runs one command, stores it with all that follows from it, and returns its reply.

        A command that Hadoop would refuse gets a reply with `error`; a malformed one raises ClewError.
        """
        from clew.simulate.scenario.reading import scenario_of

        return self._replies(scenario_of([{"op": op, **fields}]), ())[0]

    def _replies(self, scenario: "AnyPath | Scenario", conf: Paths) -> list[_Reply]:
        replies: list[_Reply] = []
        found: list[str] = []
        self._run(scenario, conf, lambda done: replies.extend(one.reply for one in done if one.line), found.append)
        for warning in found:
            warnings.warn(warning, stacklevel=3)
        return replies

    def _run(
        self,
        scenario: "AnyPath | Scenario",
        conf: Paths,
        outcomes: "Callable[[list[Outcome]], None]",
        warning: Callable[[str], None],
        note: Callable[[str], None] = lambda _: None,
        from_the_top: bool = True,
    ) -> None:
        from clew.ingest.conf.files import read_settings
        from clew.simulate.run import Listener, run_scenario
        from clew.simulate.scenario.reading import Scenario, read_scenario

        self._refuse_other_files()
        settings = read_settings(listed(conf))
        checked = scenario if isinstance(scenario, Scenario) else read_scenario(scenario)
        run_scenario(self.path, checked, settings, Listener(outcomes, warning, note, from_the_top))
