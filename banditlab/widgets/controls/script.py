"""The script that reproduces what was done in the lab."""

import html
from urllib.parse import quote

import ipywidgets as ipw

from banditlab.widgets.controls.control import Control, InputErrorLabel
from banditlab.widgets.elements import row
from banditlab.widgets.frame import Frame
from banditlab.widgets.text import span


class Script(Control):
    """Shows `sim.to_script()`, to copy or download."""

    title = "Script"

    def build(self) -> list[ipw.Widget]:
        errors = InputErrorLabel()
        self._note, self._code = ipw.HTML(layout={"margin": "2px 8px"}), ipw.HTML()
        self._written: tuple[object, ...] | None = None
        self._link = ""
        write = self.action("Write script", "sim.to_script()", self._write, errors)
        return [row(write, self._note), errors, self._code]

    def draw(self, frame: Frame) -> None:
        if self._written is None:
            self._note.value = span("Python that plays this run again, bit for bit.", "bl-quiet")
        elif self._written == self._run():
            self._note.value = self._link + span(" · or click the code to select it", "bl-quiet")
        else:
            self._note.value = self._link + span(" · the run has changed since", "bl-error")

    def _run(self) -> tuple[object, ...]:
        return self.sim.t, self.sim.events, self.sim.settings, self.session.regret_kind

    def _write(self) -> None:
        script = self.sim.to_script(self.session.known_regret_kind())
        self._written = self._run()
        self._code.value = f'<pre class="bl-script">{html.escape(script)}</pre>'
        address = f"data:text/x-python;charset=utf-8,{quote(script)}"
        self._link = f'<a class="bl-link" download="experiment.py" href="{address}">Download</a>'
