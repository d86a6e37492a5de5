"""Fonts for the letters that a figure's own font lacks, such as Chinese ones."""

import contextlib
import functools
from collections.abc import Iterable

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


def add_missing_fonts(texts: Iterable[Text]) -> None:
    """Let each text fall back on installed fonts that have its other letters."""
    for text in texts:
        if (words := text.get_text()).isascii():
            continue
        own = _letters(str(font_manager.findfont(text.get_fontproperties())))
        missing = (letter for letter in words if letter.isprintable() and ord(letter) not in own)
        known = list(text.get_fontfamily())
        found = {_family_with(letter): None for letter in missing}
        text.set_fontfamily([*known, *(name for name in found if name and name not in known)])


@functools.lru_cache(maxsize=16)
def _letters(path: str) -> frozenset[int]:
    return frozenset(FT2Font(path).get_charmap())


_helpful: dict[str, str] = {}  # the families that have served, with their files


@functools.cache
def _family_with(letter: str) -> str | None:
    for name, path in _helpful.items():  # so that a word stays in one font
        if ord(letter) in _letters(path):
            return name
    for font in _installed():
        with contextlib.suppress(OSError, RuntimeError):  # a file that is gone or broken
            if FT2Font(font.fname).get_char_index(ord(letter)):
                _helpful[font.name] = font.fname
                return font.name
    return None


@functools.cache
def _installed() -> list[font_manager.FontEntry]:
    """Upright fonts, with those of normal weight and without serifs first."""
    manager = font_manager.fontManager
    # matplotlib keeps its list on disk, and doesn't notice fonts that are installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    fonts = (f for f in manager.ttflist if f.style == "normal" and "Last Resort" not in f.name)
    return sorted(fonts, key=lambda f: (f.weight != 400, "Sans" not in f.name, f.name))
