"""Small ipywidgets, made the same way throughout the lab."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import ipywidgets as ipw

_TEXT_SECONDS = 0.3  # after Enter, in which a field's text comes if it has changed


def styled(widget: ipw.DOMWidget, *css_classes: str) -> Any:
    for css_class in css_classes:
        widget.add_class(css_class)
    return widget


def row(*children: ipw.Widget) -> Any:
    """A line of widgets that wraps when the notebook is narrow."""
    return styled(ipw.HBox(children), "bl-row")


def group(*children: ipw.Widget) -> Any:
    """Widgets that stay together when their row wraps."""
    return styled(row(*children), "bl-group")


class SingleClickButton(ipw.Button):  # type: ignore[misc]
    """Takes a double click in the browser for one click."""

    double_click_seconds = 0.5
    _clicked: datetime | None = None

    def _handle_msg(self, msg: dict[str, Any]) -> None:
        # By the browser's clock: the kernel may be long in coming to the second click.
        if msg["content"]["data"]["method"] == "custom":
            sent, before = msg["header"]["date"], self._clicked
            if before and abs(sent - before).total_seconds() < self.double_click_seconds:
                return
            self._clicked = sent
        super()._handle_msg(msg)


def button(
    description: str, tooltip: str, on_click: Callable[[], object], *, repeats: bool = False
) -> Any:
    """With `repeats` every click counts, however soon it follows the last."""
    widget = (ipw.Button if repeats else SingleClickButton)(
        description=description, tooltip=tooltip
    )
    widget.on_click(lambda _: on_click())
    return widget


def field(description: str, value: str, width: int, tooltip: str = "") -> Any:
    # Sent whole, on Enter or on leaving the field: keystrokes sent one by one queue up behind a
    # busy kernel, and a click on the button beside them would overtake the last ones.
    return ipw.Text(
        value,
        description=description,
        tooltip=tooltip or None,
        continuous_update=False,
        layout={"width": f"{width}px"},
    )


def on_enter(
    text: ipw.Text, loop: asyncio.AbstractEventLoop | None, act: Callable[[], None]
) -> None:
    """Call `act` when Enter is pressed in a field. The browser sends that before the new text."""
    waiting: list[asyncio.TimerHandle] = []

    def fire(*_: object) -> None:
        if waiting:
            waiting.pop().cancel()
            act()

    def wait_for_text(loop: asyncio.AbstractEventLoop) -> None:
        if not waiting:
            waiting.append(loop.call_later(_TEXT_SECONDS, fire))

    def receive(_: object, content: dict[str, Any], buffers: object) -> None:
        if content.get("event") == "submit":
            loop.call_soon_threadsafe(wait_for_text, loop) if loop else act()

    text.on_msg(receive)
    text.observe(lambda _: loop and loop.call_soon_threadsafe(fire), "value")


def show(widget: ipw.DOMWidget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def set_options(dropdown: ipw.Dropdown, options: list[Any]) -> None:
    """Replace a menu's entries, and keep its choice if that is still among them."""
    if tuple(options) != dropdown.options:
        chosen = dropdown.value
        dropdown.options = options
        dropdown.value = chosen if chosen in options else next(iter(options), None)


def close_tree(widget: ipw.Widget) -> None:
    """Close a widget and those it is made of: ipywidgets keeps each alive until it is closed."""
    if widget.comm is None:
        return
    members = list(_widgets_in([getattr(widget, name) for name in widget.keys]))
    widget.close()
    for member in members:
        close_tree(member)


def _widgets_in(value: object) -> Iterator[ipw.Widget]:
    if isinstance(value, ipw.Widget):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _widgets_in(item)
