import base64
import io
import re
import sys
from xml.etree import ElementTree

import bqplot as bq
import ipywidgets as ipw
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import banditlab as bl
from banditlab.figures.palette import color
from banditlab.figures.sheet import draw_sheet
from banditlab.widgets.cell_output import WIDGET_VIEW
from banditlab.widgets.controls import export
from banditlab.widgets.panels import PANELS
from banditlab.widgets.screen import replayed_sheets, screen_sheet
from tests.widgets.driver import click, contextual, find, linear, open_tab, text_of, walk

LABELS = ["=1+1", '<b>$\\nope{$ θ, "é"', "1/2", "_hidden"]


def download(lab, button):
    click(tab := open_tab(lab, "Export"), button)
    markup = " ".join(widget.value for widget in walk(tab) if isinstance(widget, ipw.HTML))
    return base64.b64decode(re.search('base64,(.*?)"', markup)[1])


def words_in(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.fixture
def lab():
    policies = {label: bl.policies.LinUCB(reg=1 + i) for i, label in enumerate(LABELS)}
    lab = bl.Lab(bl.Simulation(linear().env, policies, replicates=3, seed=0))
    lab.step(60)
    find(lab, ipw.ToggleButton, description="_hidden").value = False
    return lab


def test_the_figure_follows_the_menus_and_the_legend(lab):
    lab.panels = ["regret"]
    lab.panel("regret").axes.label = "log y"
    lab.panel("regret").measure.label = "dynamic"
    (ax,) = draw_sheet(screen_sheet(lab.session, [lab])).axes
    ends = [line.get_ydata()[-1] for line in ax.lines if line.get_linewidth() == 1.5]
    means = [lab.sim.result().final(label).mean() for label in LABELS[:3]]
    assert np.allclose(ends, np.log10(means))
    ticks = [float(label.get_text()) for label in ax.get_yticklabels()]
    assert np.allclose(np.log10(ticks), ax.get_yticks())


def test_figures_keep_labels_as_text(lab):
    words = words_in(download(lab, "SVG"))
    assert [word for word in words if word.lstrip("\u200b") in LABELS] == LABELS[:3]
    pdf = download(lab, "PDF")
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert Image.open(io.BytesIO(download(lab, "PNG"))).width > 2000


def test_every_panel_can_be_exported():
    lab = bl.Lab(contextual(), panels=PANELS)
    lab.step(50)
    titles = {lab.panel(name).title for name in lab.session.displayed_panels}
    assert len(titles) > 4 and titles | {"1/η", "ln K"} <= set(words_in(download(lab, "SVG")))


def test_the_numbers_are_exact_and_no_label_is_a_formula(lab):
    table = pd.read_csv(io.BytesIO(download(lab, "CSV")), converters={"regret": float})
    assert list(table["policy"].unique()) == [f"'{label}" for label in LABELS[:3]]
    last = table[(table["policy"] == "'1/2") & (table["round"] == 60)]
    assert last["regret"].tolist() == lab.sim.result().final("1/2").tolist()


def test_the_numbers_include_the_learning_rate():
    lab = bl.Lab(contextual())
    lab.step(20)
    rates = pd.read_csv(io.BytesIO(download(lab, "CSV"))).set_index("policy")["eta"]
    assert np.allclose(rates["FTRL-LC"], lab.sim.result().trace("FTRL-LC", "eta").ravel())
    assert rates["LinUCB"].isna().all()


def test_the_run_resumes_and_its_link_says_when_it_is_old(lab, tmp_path):
    (tmp_path / "run.npz").write_bytes(download(lab, "Run"))
    assert "changed since" not in text_of(lab)
    resumed = bl.load(tmp_path / "run.npz")
    resumed.step(10)
    lab.step(10)
    assert np.array_equal(resumed.result().final("1/2"), lab.sim.result().final("1/2"))
    assert "changed since" in text_of(lab)


def test_the_animation_leaves_hidden_policies_out(lab):
    lab.round = 5
    page = download(lab, "Page").decode()
    assert "=1+1" in page and "_hidden" not in page
    assert Image.open(io.BytesIO(download(lab, "GIF"))).n_frames == 5


def test_the_animation_is_of_the_screen_with_its_colours_menus_replicate_and_what_if():
    lab = bl.Lab(contextual(events=[bl.Shift(20, [[0, 0.5], [0, -0.5]])]))
    lab.step(60)
    click(open_tab(lab, "Policies"), "Drop")  # so LinUCB is first, in the second colour
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True
    lab.panel("regret").axes.label, lab.panel("regret").replicate.value = "log–log", 2
    before = screen_sheet(lab.session, [lab])
    with lab.session.changing():
        early, last = replayed_sheets(lab.session, [lab], [30, 60])
    np.testing.assert_equal(last, before)
    np.testing.assert_equal(screen_sheet(lab.session, [lab]), before)
    (regret,), (plane,) = (panel.drawings for panel in early.panels)
    then = lab.sim.fork()
    then.rewind(30)
    ends = {(s.dash, s.width): 10 ** s.y[-1] for s in regret.strokes if s.color == color(1)}
    assert ends["solid", 1] == pytest.approx(then.result().final("LinUCB")[2])
    assert ends["dashed", 2] != ends["solid", 2]
    assert regret.x == last.panels[0].drawings[0].x
    assert {"arm 0", "arm 1"} <= {text.text for text in plane.texts}
    assert (lab.sim.t, early.policies) == (60, {"LinUCB": 1})


def test_a_figure_names_the_events_and_tells_curves_apart_without_colour():
    lab = bl.Lab(linear(events=[bl.Shift(10, [0, 1]), bl.Corrupt(40, 5)]), panels=["regret"])
    lab.step(60)

    def looks():
        (ax,) = draw_sheet(screen_sheet(lab.session, [lab])).axes
        assert [text.get_text() for text in ax.texts] == ["shift", "corruption"]
        broad = (line for line in ax.lines if line.get_linewidth() == 1.5)
        return [(line.get_linestyle(), line.get_marker()) for line in broad]

    assert looks() == [("-", "None"), ("--", "None")]
    find(open_tab(lab, "Events"), ipw.ToggleButton).value = True  # now dashes mean "what if"
    assert looks() == [("-", "o"), ("--", "None"), ("-", "s"), ("--", "None")]


def test_a_users_own_mark_is_exported():
    class Own(bl.widgets.Panel):
        def setup(self):
            self.chart = self.add_chart("x", "y")
            self.chart.add_mark(bq.Lines(x=[0, 1], y=[0.2, 0.7], **self.chart.mark_options()))

        def draw(self, frame):
            pass

    panel = Own(linear())
    (ax,) = draw_sheet(screen_sheet(panel.session, [panel])).axes
    assert ax.lines[0].get_ydata().tolist() == [0.2, 0.7]


@pytest.mark.parametrize(
    "change",
    [
        lambda lab: setattr(lab.panel("regret").axes, "label", "log y"),
        lambda lab: setattr(lab.panel("regret").chart.x.scale, "max", 30),
        lambda lab: setattr(lab, "panels", ["regret"]),
        lambda lab: lab.session.choose_replicate(1),
    ],
)
def test_a_figures_link_says_when_the_view_has_changed(change):
    lab = bl.Lab(linear())
    lab.step(60)
    download(lab, "SVG")
    assert "changed since" not in text_of(lab)
    change(lab)
    assert "the view has changed since" in text_of(lab)


def test_the_longest_download_is_a_url_that_every_browser_takes():
    assert len("data:application/octet-stream;base64,") + export.LARGEST_DOWNLOAD * 4 / 3 < 2**25


def test_what_cannot_be_exported_is_explained(monkeypatch):
    tab = open_tab(bl.Lab(linear()), "Export")
    click(tab, "GIF")
    assert "press Play first" in text_of(tab)
    monkeypatch.setattr(export, "LARGEST_DOWNLOAD", 10)
    click(tab, "Run")
    assert "too much to download" in text_of(tab) and "Download" not in text_of(tab)


@pytest.mark.filterwarnings("error:Glyph")
def test_the_cell_holds_a_small_picture_beside_the_widget():
    lab = bl.Lab(bl.Simulation(linear().env, {"漢字": bl.policies.LinUCB()}, replicates=20))
    lab.step(500)
    output = lab._repr_mimebundle_()
    assert output[WIDGET_VIEW]["model_id"] == lab.model_id
    assert output["text/plain"] == "<Lab of 漢字>"  # which nbval compares
    assert len(output["image/png"]) < 40_000
    picture = Image.open(io.BytesIO(base64.b64decode(output["image/png"]))).convert("RGB")
    assert (np.abs(np.array(picture)[:290] - [0, 0x72, 0xB2]).max(axis=2) < 20).sum() > 200


def test_on_colab_the_cell_points_to_animate(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.colab", object())
    output = lab._repr_mimebundle_()
    assert WIDGET_VIEW not in output
    assert re.search(r"Colab.*animate\(\).*image/png", output["text/markdown"], re.DOTALL)
