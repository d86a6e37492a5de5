"""The Perturb tab's "Find the worst": a search, on its own thread, for the most harmful attack."""

import threading
from collections.abc import Callable

import ipywidgets as ipw

from banditlab.base.checks import counted
from banditlab.envs.events import Event
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import field, group, set_options, show, styled
from banditlab.widgets.frame import Frame
from banditlab.widgets.runner import REPLAYING
from banditlab.widgets.text import parse_rounds, span

_FIND, _STOP = "Find the worst", "Stop"
_MOST_SUGGESTED_ROUNDS, _ROUNDS_WITHOUT_HORIZON = 20_000, 10_000


class FindWorst:
    """`widget` holds the button and its fields. `note` shows the progress, and then the outcome."""

    def __init__(self, tab: Control, budget: Callable[[], float], errors: InputErrorLabel) -> None:
        self._session, self._sim, self._budget, self._errors = tab.session, tab.sim, budget, errors
        tooltip = "Search for the attack with budget C that most raises this policy's regret"
        self._button = tab.action(_FIND, tooltip, self._start_or_stop, errors)
        self._button.layout.width = "116px"
        self._policy = ipw.Dropdown(description="against", layout={"width": "180px"})
        rounds = min(tab.sim.horizon or _ROUNDS_WITHOUT_HORIZON, _MOST_SUGGESTED_ROUNDS)
        self._rounds = field("ahead", f"{rounds:,}", 120, "The regret this many rounds on counts")
        self._family = ipw.Dropdown(
            options=["oblivious", "reactive"],
            tooltip="Attacks fixed in advance, or also those that follow what the policy does",
            layout={"width": "96px"},
        )
        self.widget = group(self._button, self._family, self._policy, self._rounds)
        self.note = styled(ipw.HTML(layout={"display": "none"}), "bl-small")
        self._stop: threading.Event | None = None  # of the search under way
        self._outcome_of: tuple[Event, ...] | None = None
        self._unsubscribe: Callable[[], None] = lambda: None
        self._session.observe(lambda _: self._session.call(self.abandon), "views_lost")

    def draw(self, frame: Frame) -> None:
        set_options(self._policy, list(frame.sim.policies))
        if self._stop is None and self._outcome_of != frame.sim.events:
            self._write("")

    def abandon(self) -> None:
        if self._stop is not None:
            self._stop.set()
            self._end("The search was ended, because the run changed or left the screen.")

    def _start_or_stop(self) -> None:
        if self._stop is not None:
            self._stop.set()
            return
        session, label, stop = self._session, self._policy.value, threading.Event()
        budget, rounds = self._budget(), parse_rounds(self._rounds.value, "ahead")
        family = self._family.value
        session.playback.pause()
        sim, kind, searched = self._sim.fork(), session.regret_kind, self._run()

        def notice_change() -> None:
            """Playing on leaves the search as good as it was. Anything else outdates it."""
            if self._run() != searched or self._sim.t < sim.t:
                session.call(self.abandon)

        def progress(done: int, total: int) -> None:
            session.call(lambda: self._show_progress(100 * done // total))

        def search() -> None:
            found: tuple[Event, ...] | Exception
            try:
                # Here, as SciPy's optimisers would slow the opening of every lab.
                from banditlab.experiments.attacks.ahead import worst_ahead

                found = worst_ahead(
                    sim,
                    label,
                    budget,
                    rounds,
                    kind=kind,
                    family=family,
                    progress=progress,
                    stop=stop,
                )
            except Exception as error:
                found = error
            session.call(lambda: finish(found))

        def finish(found: tuple[Event, ...] | Exception) -> None:
            if self._stop is stop:
                session.perform(
                    lambda: self._finish(found, label),
                    busy=REPLAYING,
                    show_error=self._errors.write,
                )

        self._stop, self._button.description = stop, _STOP
        self._unsubscribe = self._sim.subscribe(notice_change)
        self._show_progress(0)
        if session.loop is None:  # outside a kernel there is no page to keep responsive
            search()
        else:
            threading.Thread(target=search, daemon=True).start()

    def _run(self) -> tuple[object, ...]:
        """Changes with the events, the policies or the delay, and at a Reset."""
        schedule = self._sim.timeline.schedule
        return schedule, schedule.changes

    def _end(self, words: str) -> None:
        self._unsubscribe()
        self._stop, self._outcome_of, self._button.description = None, self._sim.events, _FIND
        self._write(span(words))

    def _finish(self, found: tuple[Event, ...] | Exception, label: str) -> None:
        stopped = self._stop is not None and self._stop.is_set()
        self._end("")
        if isinstance(found, Exception):
            raise found
        for event in found:
            self._session.perturb(event)
        words = f"No attack was found that harms {label}."
        if found:
            self._session.attacks.append(found)
            words = f"Added the worst attack found on {label}, as {counted(len(found), 'event')}."
        self._end("Stopped early. " * stopped + words)

    def _show_progress(self, percent: int) -> None:
        if self._stop is not None:
            words = span(f" Searching: {percent}%. Stop keeps the best so far.", "bl-busy")
            self._write(f'<progress max="100" value="{percent}"></progress>{words}')

    def _write(self, markup: str) -> None:
        self.note.value = markup
        show(self.note, bool(markup))
