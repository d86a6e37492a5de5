"""An animation's frames as a GIF, or as a page that needs no other file.

matplotlib's page loads a font from the network, so ours is player.html.
"""

import base64
import html
import io
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from string import Template
from typing import IO

from PIL import Image

from banditlab.figures import palette

FRAMES_PER_SECOND = 12.5  # a GIF counts in hundredths of a second
_LAST_FRAME_MILLISECONDS = 2000


def write_gif(file: IO[bytes], frames: Sequence[Image.Image], seconds: float) -> None:
    each = 10 * round(100 * seconds / len(frames))
    durations = [*[each] * (len(frames) - 1), _LAST_FRAME_MILLISECONDS]
    frames[0].save(
        file,
        "gif",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
        optimize=False,
    )


def page(
    frames: Sequence[Image.Image],
    rounds: Sequence[int],
    seconds: float,
    *,
    regrets: Mapping[str, tuple[int, Sequence[float]]],
    events: Sequence[tuple[str, int]],
    caption: str,
) -> str:
    """`regrets` has each label's place in the palette and its regret in every frame.

    `events` are names with their frames, and are marked over the timeline.
    """
    legend = "".join(
        f'<li><i style="background: {palette.color(style)}"></i>'
        f"<bdi>{html.escape(label)}</bdi> <output></output></li>"
        for label, (style, _) in regrets.items()
    )
    marks = "".join(
        f'<span style="left: {frame / max(len(frames) - 1, 1):.2%}" '
        f'title="{html.escape(name)}">▼</span>'
        for name, frame in events
    )
    run = {
        "milliseconds": 1000 * seconds / len(frames),
        "rounds": [f"Round {t:,}" for t in rounds],
        "regrets": [[f"{value:,.1f}" for value in values] for _, values in regrets.values()],
        "frames": [_address(frame) for frame in frames],
    }
    player = resources.files(__package__).joinpath("player.html").read_text(encoding="utf-8")
    return Template(player).substitute(
        legend=legend,
        marks=marks,
        caption=html.escape(caption),
        last=len(frames) - 1,
        run=json.dumps(run),  # holds no text of the user's
    )


def _address(frame: Image.Image) -> str:
    frame.save(file := io.BytesIO(), "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
