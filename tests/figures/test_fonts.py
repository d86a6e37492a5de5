import io

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import banditlab as bl
from banditlab.figures import fonts

LABEL = "漢字 UCB"


@pytest.fixture
def chinese_font(tmp_path, monkeypatch):
    """A font with the label's two letters, installed after matplotlib made its list."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000, isTTF=True)
    pen.moveTo((0, 0))
    for corner in ((0, 700), (700, 0)):
        pen.lineTo(corner)
    pen.closePath()
    names, glyph = [".notdef", "letter"], pen.glyph()
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, LABEL[:2]), "letter"))
    builder.setupGlyf(dict.fromkeys(names, glyph))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Sample Han", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path := str(tmp_path / "han.ttf"))
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [path])
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    monkeypatch.setattr(fonts, "_helpful", {})
    for cached in (caches := (fonts._installed, fonts._family_with)):
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_labels_take_an_installed_font_that_has_them(chinese_font, tmp_path):
    result = bl.run(bl.envs.MultiArmed([0.2, 0.7]), {LABEL: bl.policies.UCB()}, 2)
    result.plot().figure.savefig(io.BytesIO(), format="png")
    result.animate(save=tmp_path / "run.gif", seconds=1)
