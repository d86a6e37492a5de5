"""Running what a click asks for: on the kernel's thread, with its errors shown in the lab."""

import asyncio
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import traitlets

from banditlab.base.checks import AssumptionWarning
from banditlab.compiler.interrupts import hearing_ctrl_c
from banditlab.engine.timeline import SEGMENT_GROWTH
from banditlab.experiments.random_scenario import RandomScenario
from banditlab.experiments.scenario import Scenario
from banditlab.simulation.simulation import Simulation
from banditlab.widgets.notices import Notices, explain

COMPILING = "Compiling… later runs start at once"
REPLAYING = "Playing the history again…"
SCENARIO_REPLICATES = 20
"""One run can be a lucky one: a scenario opens with enough to show what is typical."""


class ActionRunner(traitlets.HasTraits):
    """Changes a simulation on behalf of widgets. `LabSession` adds the drawing."""

    busy = traitlets.Unicode("", help="What the kernel is doing, while that may take long.")

    def __init__(self, source: Simulation | Scenario) -> None:
        super().__init__()
        with warnings.catch_warnings(record=True) as caught:
            self.sim = _simulation(source)
        self.notices = Notices()
        self._report(caught)
        self.loop = _running_loop()
        self._changing = False
        self._shows_error: Callable[[str], None] | None = None

    def redraw(self) -> None:
        raise NotImplementedError

    def fail(self, error: Exception) -> None:
        self.notices.add(explain(error), "error")

    def call(self, action: Callable[[], object]) -> None:
        """Run `action` on the kernel's main thread: some JupyterLabs call back on another."""
        if self.loop is None or self.loop is _running_loop() or self.loop.is_closed():
            action()
        else:
            self.loop.call_soon_threadsafe(self.interruptibly, action)

    def interruptibly(self, action: Callable[[], object]) -> bool:
        """Run `action` in the event loop, which an interrupt must not end. False if one came."""
        try:
            with hearing_ctrl_c():
                action()
        except KeyboardInterrupt:
            self.notices.add(f"Stopped at round {self.sim.t:,}.", "quiet")
            return False
        return True

    def perform(
        self,
        action: Callable[[], object],
        *,
        busy: str = "",
        show_error: Callable[[str], None] | None = None,
    ) -> None:
        """Do what a click asked for, then redraw. Errors are shown, never raised.

        `show_error` is handed the message for bad input, and "" when the next click comes.
        """

        def attempt() -> None:
            self.forget_bad_input()
            try:
                with self.changing(busy):
                    action()
            except Exception as error:
                # One with a note was raised in a run, by the user's code.
                refusal = isinstance(error, ValueError | TypeError) and "__notes__" not in vars(
                    error
                )
                if show_error is not None and refusal:
                    show_error(str(error))
                    self._shows_error = show_error
                else:
                    self.fail(error)

        self.call(attempt)

    def forget_bad_input(self) -> None:
        if self._shows_error is not None:
            self._shows_error("")
            self._shows_error = None

    @contextmanager
    def showing_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fail(error)

    @contextmanager
    def changing(self, busy: str = "") -> Iterator[None]:
        """Show the warnings of the block in the lab, and redraw once, at its end."""
        if self._changing:
            yield
            return
        self._changing, self.busy = True, busy
        try:
            with warnings.catch_warnings(record=True) as caught:
                yield
        finally:
            self._changing = False
            self._report(caught)
            self.redraw()
            self.busy = ""

    def step(self, rounds: int, seconds: float | None = None) -> None:
        """Play rounds, saying so if they must be compiled first. Use it inside `changing`."""
        if not self.sim.compiled and rounds > 1:
            self.step(1)  # so that compiling does not use up `seconds`
            rounds -= 1
        if not self.sim.compiled:
            self.busy = COMPILING
        if self.sim.horizon is not None:
            rounds = min(rounds, self.sim.horizon - self.sim.t)
        step_up_to_failure(self.sim, rounds, seconds)
        self.busy = ""

    def _report(self, caught: list[warnings.WarningMessage]) -> None:
        for warning in caught:
            text = str(warning.message)
            # A line for each broken assumption, which goes when it stops being true.
            for part in text.splitlines() if warning.category is AssumptionWarning else [text]:
                self.notices.add(part, "warning")


def step_up_to_failure(sim: Simulation, rounds: int, seconds: float | None = None) -> None:
    """Step. An error takes back a whole segment, so play on to the round before it, then raise."""
    goal = sim.t + rounds
    try:
        sim.step(rounds, seconds=seconds)
        return
    except Exception as error:
        failure = error
    failing = min(goal, sim.t + SEGMENT_GROWTH * sim.timeline.last_segment)
    while sim.compiled and failing - sim.t > 1:
        middle = (sim.t + failing) // 2
        try:
            sim.step(middle - sim.t)
        except Exception as error:
            failure, failing = error, middle
    raise failure


def _simulation(source: Simulation | Scenario) -> Simulation:
    if isinstance(source, Simulation):
        return source
    if isinstance(source, Scenario):
        return source.simulation(replicates=SCENARIO_REPLICATES)
    if isinstance(source, RandomScenario):
        raise TypeError(
            "a lab shows one replicate of a RandomScenario: run it, and choose one, "
            "as in bl.Lab(family.run(replicates=20), replicate=7)."
        )
    raise TypeError(
        f"sim must be a Simulation or a Scenario, not {type(source).__name__}: "
        "pass bl.Simulation(env, policies)."
    )


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
