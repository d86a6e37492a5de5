"""The small print under a chart."""

import ipywidgets as ipw

from banditlab.widgets.elements import show
from banditlab.widgets.text import span

KEY_HEIGHT = 18


class SymbolKey(ipw.HTML):  # type: ignore[misc]
    """A line of small print that says what the marks mean."""

    def __init__(self) -> None:
        super().__init__(layout={"margin": "0 4px"})
        self.entries: tuple[str | tuple[str, str, str], ...] = ()

    def write(self, *entries: str | tuple[str, str, str]) -> None:
        """Each entry is a text, or a symbol with its colour and its meaning."""
        self.entries = entries
        items = " &ensp;".join(
            span(entry)
            if isinstance(entry, str)
            else f'<span style="white-space: nowrap"><b style="color: {entry[1]}">'
            f"{span(entry[0])}</b> {span(entry[2])}</span>"
            for entry in entries
        )
        style = f"font-size: 11px; line-height: {KEY_HEIGHT}px; text-align: center"
        self.value = f'<div class="bl-quiet" style="{style}">{items}</div>'
        show(self, bool(entries))
