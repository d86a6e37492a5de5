"""Errors and warnings, shown as text: a widget's callback has no cell to print them in."""

import traceback
from collections.abc import Iterable
from typing import Literal

import ipywidgets as ipw

from banditlab.compiler.digest import release
from banditlab.compiler.errors import place
from banditlab.widgets.elements import button, row, show, styled
from banditlab.widgets.text import shorten, span

Level = Literal["error", "warning", "quiet"]
_KEPT, _LONGEST = 4, 2000


class Notices:
    """They stand under the lab. With an error among them they float over it, to be seen."""

    def __init__(self) -> None:
        self.shown: dict[str, Level] = {}
        self._refusal = ""
        self._html = styled(ipw.HTML(), "bl-grow")
        dismiss = button("Dismiss", "Clear these messages", self.clear)
        self.widget = styled(row(self._html, dismiss), "bl-notices")
        self._send()

    def add(self, text: str, level: Level) -> None:
        self.shown = dict([*self.shown.items(), (shorten(text, _LONGEST), level)][-_KEPT:])
        self._send()

    def remove(self, texts: Iterable[str]) -> None:
        gone = {shorten(text, _LONGEST) for text in texts}
        self.shown = {text: level for text, level in self.shown.items() if text not in gone}
        self._send()

    def refuse(self, text: str) -> None:
        """Say why input was refused, in place of the last such message. "" takes that away."""
        self.remove([self._refusal])
        self._refusal = text
        if text:
            self.add(text, "error")

    def forget_errors(self) -> None:
        self.remove(text for text, level in self.shown.items() if level == "error")

    def clear(self, *, keep_warnings: bool = False) -> None:
        self.remove(k for k, level in self.shown.items() if level != "warning" or not keep_warnings)

    def _send(self) -> None:
        lines = (span(text, f"bl-notice bl-{level}") for text, level in self.shown.items())
        self._html.value = "".join(lines)
        show(self.widget, bool(self.shown))


def explain(error: BaseException) -> str:
    """What a traceback would tell: the error, its notes and the last line of the user's."""
    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
    frames = traceback.walk_tb(error.__traceback__)
    own = [(f.f_code, line) for f, line in frames if release(f.f_globals.get("__name__")) is None]
    generated = "<string>", "__init__"  # by a dataclass
    for code, line in [x for x in own if (x[0].co_filename, x[0].co_name) != generated][-1:]:
        lines.append(f"See {place(code.co_filename, line, code.co_qualname)}")
    return "\n".join(lines)
