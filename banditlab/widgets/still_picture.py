"""What a lab's cell holds for readers without widgets, as on GitHub or Colab."""

import base64
import io
import sys
import warnings
from typing import Any

from PIL import Image

from banditlab.widgets.lab_widget import LabWidget
from banditlab.widgets.notices import explain

_ON_COLAB = (
    "The lab's widgets don't work on Colab, so this is a still picture. To watch the run, "
    "step it with `lab.sim.step(1000)` and call `lab.sim.result().animate()`."
)


def still_picture(lab: LabWidget) -> str:
    """A PNG of the lab's panels, in base 64."""
    from banditlab.figures.artists import PIXELS_PER_INCH
    from banditlab.figures.sheet import draw_sheet, write_figure
    from banditlab.widgets.screen import screen_sheet

    drawn, small = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        sheet = screen_sheet(lab.session, [lab])._replace(patterns=False)
        write_figure(drawn, draw_sheet(sheet), "png", dpi=PIXELS_PER_INCH)
    picture = Image.open(drawn).convert("RGB")
    picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png")  # a third of the size
    return base64.b64encode(small.getvalue()).decode()


def with_still_picture(lab: LabWidget, output: dict[str, Any]) -> dict[str, Any]:
    """Add it to a widget's output. A front end shows the widget if it can, or else the picture."""
    try:
        picture = still_picture(lab)
    except Exception as error:  # the live lab matters more
        lab.session.notices.add(f"The still picture could not be drawn. {explain(error)}", "error")
        return output
    if "google.colab" not in sys.modules:
        return output | {"image/png": picture}
    image = f"![The lab](data:image/png;base64,{picture})"
    return {"text/plain": _ON_COLAB, "text/markdown": f"{_ON_COLAB}\n\n{image}"}
