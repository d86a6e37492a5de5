"""Animations: sheets of panels as a GIF or a page, and the sheets of a `Result`."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from banditlab.base.arrays import Integers
from banditlab.base.atomic_write import PathLike, file_path, replacing
from banditlab.base.checks import Range, counted
from banditlab.figures import animation_files, canvas
from banditlab.figures.frames import frames
from banditlab.figures.picture import PANEL_HEIGHT, Picture
from banditlab.figures.sheet import DrawnPanel, Sheet
from banditlab.results.kinds import NAMES, RegretKind, checked_kind
from banditlab.results.pictures.learning_rate import RATE_HEIGHT, draw_driver, draw_rate
from banditlab.results.pictures.parameters import draw_parameters, estimate_names, parameter_shape
from banditlab.results.pictures.regret import draw_regret
from banditlab.results.pictures.replay import Excerpt, Moment, Thinned

SECONDS = 8
_GIF_WIDTH, _PAGE_WIDTH = 1440, 1200  # pixels; the GIF's fill a slide
_MOST_FRAMES = 200  # a longer animation shows each for longer
_POINTS = 300  # on a curve, besides the frames' own rounds


class Player:
    """An animation that plays in a notebook's cell, without widgets."""

    def __init__(self, page: str) -> None:
        self._page = page

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 480px; border: none"
        page = html.escape(self._page)
        return f'<iframe title="Animation" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return '<An animation. Outside a notebook, pass save="run.html" or save="run.gif">'


def animate(
    result: Any,  # a `Result`, whose module imports this one
    save: PathLike | None,
    policies: str | Sequence[str] | None,
    kind: RegretKind,
    seconds: float,
) -> Player | None:
    checked_kind(kind)
    seconds = Range(1, 120)("seconds", seconds)
    styles = canvas.chosen(result.labels, policies)
    if not result.t:
        raise ValueError("there is nothing to replay before the first round: step the simulation")
    if save is None:
        return Player(_page(_sheets(result, styles, kind, seconds), result, kind, seconds))
    suffix = file_path(save).suffix.lower()
    if suffix not in (".gif", ".html"):
        raise ValueError(f"save must end in .gif or .html, unlike {str(save)!r}")
    with replacing(save) as file:
        write_animation(file, suffix, _sheets(result, styles, kind, seconds), result, kind, seconds)
    return None


def stops(result: Any, seconds: float = SECONDS) -> Integers:
    """The position of each frame among the recorded rounds, as evenly spaced as they allow."""
    return _evenly(result, min(round(seconds * animation_files.FRAMES_PER_SECOND), _MOST_FRAMES))


def write_animation(
    file: IO[bytes],
    suffix: str,
    sheets: Sequence[Sheet],
    result: Any,
    kind: RegretKind,
    seconds: float = SECONDS,
) -> None:
    """As ".gif" or ".html". There is a sheet for each of the result's `stops`."""
    if suffix == ".gif":
        animation_files.write_gif(file, frames(sheets, _GIF_WIDTH), seconds)
    else:
        file.write(_page(sheets, result, kind, seconds).encode(errors="backslashreplace"))


def run_caption(result: Any, replicate: int) -> list[str]:
    """The sentences under a sheet, given the `replicate` that it shows by itself."""
    caption = [f"{counted(result.replicates, 'replicate')}, seed {result.seed}."]
    return caption + [f"Where one run is shown, it is run {replicate}."] * (result.replicates > 1)


def _evenly(result: Any, count: int) -> Integers:
    positions: Integers = np.unique(result.rounds.searchsorted(np.linspace(0, result.t, count)))
    return positions


def _page(sheets: Sequence[Sheet], result: Any, kind: RegretKind, seconds: float) -> str:
    positions, last = stops(result, seconds), sheets[-1]
    rounds, curves = result.rounds[positions], getattr(result, kind)
    return animation_files.page(
        # The page has its legend and its caption as text.
        frames([sheet._replace(legend=False, caption=()) for sheet in sheets], _PAGE_WIDTH),
        rounds.tolist(),
        seconds,
        regrets={k: (i, curves[k][:, positions].mean(axis=0)) for k, i in last.policies.items()},
        events=[
            (f"{type(event).__name__} at round {event.at:,}", rounds.searchsorted(event.at))
            for event in (result.events if result.has("events") else ())
            if event.at < result.t
        ],
        caption=" ".join([f"Beside each policy is its mean {NAMES[kind]}.", *last.caption]),
    )


_Part = tuple[Picture, Thinned, Callable[[Picture, Moment], None]]


def _sheets(
    result: Any, styles: Mapping[str, int], kind: RegretKind, seconds: float
) -> list[Sheet]:
    shown = stops(result, seconds)
    positions = np.union1d(shown, _evenly(result, _POINTS))
    panels = dict(_default_panels(result, positions, styles, kind))
    caption = run_caption(result, 0)

    def sheet(count: int) -> Sheet:
        for picture, record, draw in (part for parts in panels.values() for part in parts):
            with picture.drawing():
                draw(picture, Moment(Excerpt(record, count), styles))
        drawn = [DrawnPanel(title, [part[0].drawn for part in panels[title]]) for title in panels]
        return Sheet(drawn, int(result.rounds[positions[count - 1]]), styles, caption)

    sheet(len(positions))  # the last round decides the axes
    with ExitStack() as fixed:
        for parts in panels.values():
            for picture, _, _ in parts:
                fixed.enter_context(picture.fixed_axes())
        return [sheet(count) for count in positions.searchsorted(shown) + 1]


def _default_panels(
    result: Any, positions: Integers, styles: Mapping[str, int], kind: RegretKind
) -> Iterator[tuple[str, list[_Part]]]:
    """Those of a lab, as far as the result has their traces."""
    record, first = Thinned(result, positions), result.instances[0]  # each has a θ of its own

    def traces(name: str) -> list[Any]:
        return [first.trace(label, name) for label in styles if name in result.traces(label)]

    def is_a_number(name: str) -> bool:
        return {trace.ndim for trace in traces(name)} == {2}

    yield "Regret", [(Picture("round", ""), record, lambda p, view: draw_regret(p, view, kind))]
    if first.env.has_parameter or any(map(traces, estimate_names(first.env))):
        picture = Picture("", "", square=parameter_shape(first.env)[1] > 1)
        yield "Parameters", [(picture, Thinned(first, positions), draw_parameters)]
    rates: list[_Part] = []
    if is_a_number("eta"):
        rates.append((Picture("", "", height=RATE_HEIGHT), record, draw_rate))
    if is_a_number("entropy"):
        rates.append(
            (Picture("", "entropy", height=PANEL_HEIGHT - RATE_HEIGHT), record, draw_driver)
        )
    if rates:
        rates[-1][0].resize(rates[-1][0].height, "round")
        yield "Learning rate", rates
