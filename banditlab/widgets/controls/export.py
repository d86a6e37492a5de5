"""Downloads of what is on screen: a figure, an animation, the numbers and the run."""

import base64
import mimetypes
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ipywidgets as ipw

from banditlab.results.kinds import CURVES
from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import group, row
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import span

LARGEST_DOWNLOAD = 24_000_000
"""In bytes. A download is a data URL a third longer, and some browsers take none over 32 MB."""
_COLUMNS = ("policy", "replicate", "round", *CURVES)
_SOURCES = {".npz": ("run",), ".csv": ("run", "legend")}


class Export(Control):
    """Makes a file for the browser to download. Nothing is left on the kernel's machine."""

    title = "Export"

    def build(self) -> list[ipw.Widget]:
        errors = InputErrorLabel()
        self._link, self._note = ipw.HTML(), ipw.HTML()
        self._exported: dict[str, object] | None = None

        def offer(text: str, tooltip: str, name: str, write: Callable[[Path], None]) -> ipw.Button:
            make = partial(self._make, name, write)
            return self.action(text, tooltip, make, errors, busy=f"Writing {name}…")

        figures = [
            offer(kind.upper(), "The panels as they are now", f"figure.{kind}", self._figure)
            for kind in ("pdf", "svg", "png")
        ]
        gif = offer("GIF", "The panels, from round 0 to now", "run.gif", self._animation)
        page = offer("Page", "With play, pause and a timeline", "run.html", self._animation)
        table = offer("CSV", "Each replicate at the rounds drawn", "numbers.csv", self._numbers)
        run = offer("Run", "sim.save(...), which bl.load resumes", "run.npz", self.sim.save)
        buttons = row(
            group(ipw.Label("figure"), *figures),
            group(ipw.Label("animation"), gif, page),
            group(ipw.Label("data"), table, run),
        )
        return [buttons, row(self._link, self._note), errors]

    def draw(self, frame: Frame) -> None:
        if self._exported is None:
            self._note.value = span("Choose a file, and then download it here.", "bl-quiet")
            return
        changed = [name for name, state in self._exported.items() if state != self._state(name)]
        self._note.value = span(
            f"· the {changed[0]} has changed since" if changed else "", "bl-error"
        )

    def _state(self, name: str) -> object:
        """Of something that a file depends on."""
        from banditlab.widgets.screen import screen_choices

        if name == "run":
            return self.sim.t, self.sim.events, self.sim.settings
        if name == "legend":
            return self.session.hidden
        return screen_choices(self.session, self._displayed())

    def _displayed(self) -> list[ipw.Widget]:
        return [widget for widget in self.session.widgets if widget.on_display]

    def _make(self, name: str, write: Callable[[Path], None]) -> None:
        self._link.value, self._exported = "", None
        with tempfile.TemporaryDirectory() as folder:
            write(file := Path(folder, name))
            size = file.stat().st_size
            if size > LARGEST_DOWNLOAD:
                raise ValueError(
                    f"{name} would be {size / 1e6:,.0f} MB, too much to download from a lab. "
                    'Save it from a cell, as with lab.sim.save("run.npz").'
                )
            content = base64.b64encode(file.read_bytes()).decode()
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        link = f'<a class="bl-link" download="{name}" href="data:{kind};base64,{content}">'
        self._link.value = f"{link}Download {name}</a> ({size / 1000:,.0f} kB)"
        sources = _SOURCES.get(file.suffix, ("run", "legend", "view"))
        self._exported = {source: self._state(source) for source in sources}

    def _figure(self, file: Path) -> None:
        from banditlab.figures.sheet import draw_sheet, write_figure
        from banditlab.widgets.screen import screen_sheet

        figure = draw_sheet(screen_sheet(self.session, self._displayed()))
        with file.open("wb") as opened:
            write_figure(opened, figure, file.suffix[1:])

    def _animation(self, file: Path) -> None:
        from banditlab.results.animation import stops, write_animation
        from banditlab.widgets.screen import replayed_sheets

        self._frame()
        result = self.sim.result()
        rounds = result.rounds[stops(result)].tolist()
        sheets = replayed_sheets(self.session, self._displayed(), rounds)
        with file.open("wb") as opened:
            write_animation(opened, file.suffix, sheets, result, self.session.known_regret_kind())

    def _numbers(self, file: Path) -> None:
        frame = self._frame()
        result, table = frame.result, frame.result.to_frame()
        for label in frame.labels:
            for name in result.traces(label):
                if (values := result.trace(label, name)).ndim == 2:
                    column = f"trace {name}" if name in _COLUMNS else _as_text(name)
                    table.loc[table["policy"] == label, column] = values.ravel().astype(float)
        table = table[table["policy"].isin(frame.labels)]
        table = table.assign(policy=table["policy"].map(_as_text))
        table.to_csv(file, index=False, encoding="utf-8-sig")  # Excel needs the mark to read θ

    def _frame(self) -> Frame:
        frame = self.session.frame()
        if not self.sim.t:
            raise ValueError("No round has been played yet: press Play first.")
        if not frame.labels:
            raise ValueError("Every policy is hidden: click one in the legend.")
        return frame


def _as_text(label: str) -> str:
    """A spreadsheet takes what starts with no letter for a formula, a number or a date."""
    return label if label[:1].isalpha() else f"'{label}"
