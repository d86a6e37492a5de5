"""Reading one column's cells as numbers, truth values or text, as people write them."""

import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.checks import shown
from banditlab.data.reading.delimited import unescape_formula

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"})
TRUTH = {"true": True, "false": False}
LEADING_ZERO = re.compile(r"0\d+")
# 1,234 and 1.234 are each a fraction in one country and a thousand in another.
AMBIGUOUS_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:e[+-]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )
    for point, group in (".,", ",.")
}
TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


class CellError(ValueError):
    """A fault at one position of a column. The table adds the column's name and the row."""

    def __init__(self, position: int, problem: str, is_word: bool) -> None:
        super().__init__(problem)
        self.position, self.is_word = position, is_word


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def _spelling(text: str) -> str:
    """Full-width digits, no-break spaces and the typographic minus, as plain characters."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("−", "-")


def is_number(text: str) -> bool:
    text = _spelling(text)
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def decimal_marks(cells: Iterable[Any]) -> dict[str, int]:
    """For each decimal mark, the position of the first cell that can be read with it alone."""
    found: dict[str, int] = {}
    for position, cell in enumerate(cells):
        if isinstance(cell, str) and ("." in cell or "," in cell):
            text = _spelling(cell.strip())
            point, comma = NUMBER["."].fullmatch(text), NUMBER[","].fullmatch(text)
            if bool(point) != bool(comma):
                found.setdefault("." if point else ",", position)
    return found


def plain_numbers(cells: NDArray[Any]) -> NDArray[Any] | None:
    """Parse a column quickly if all its cells are plain numbers, such as -1.5; else None."""
    try:
        values = cells.astype(np.float64)
    except ValueError:
        return None
    if (np.strings.find(cells, "_") >= 0).any():  # Python reads 1_0 as 10
        return None
    if (values != np.round(values)).any() and np.abs(values).max() < 2**53:
        return values
    digits = np.strings.strip(cells)
    whole = np.strings.isdecimal(np.strings.lstrip(digits, "+-"))
    padded = whole & np.strings.startswith(digits, "0") & (np.strings.str_len(digits) > 1)
    if padded.any() or (np.abs(values[whole]) >= 2**53).any():
        return None
    return values.astype(np.int64) if whole.all() else values


class TextColumn:
    """A column of text, perhaps mixed with numbers. Each distinct cell is read once."""

    def __init__(self, cells: NDArray[Any], *, from_text_file: bool) -> None:
        self._codes, distinct = pd.factorize(cells.astype(object))
        self._words = [_word(cell, from_text_file) for cell in distinct] + [""]  # code −1: missing

    def text(self) -> NDArray[Any]:
        return self._by_row([str(word) or None for word in self._words], object)

    def read(
        self, decimal: str | None, guess: Callable[[str], str | None], *, role: str
    ) -> NDArray[Any]:
        """The column in the type of its cells.

        `guess(mark)` gives the decimal mark if the column's own cells leave it open. The `role`
        "number" allows no text; "label" allows words among numbers, if each of them recurs.
        """
        words = self._words
        missing = np.array([isinstance(w, str) and w.lower() in MISSING for w in words])
        truth = [TRUTH.get(word.lower()) if isinstance(word, str) else None for word in words]
        is_truth = np.array([value is not None for value in truth])
        if is_truth.any() and (is_truth | missing).all():
            complete = not missing[self._codes].any()
            return self._by_row(truth, bool if complete else float if role == "number" else object)

        numeric = np.array([not isinstance(w, str) or is_number(w) for w in words])
        counts = np.bincount(self._codes % len(words), minlength=len(words))
        other = ~numeric & ~missing
        if role != "number":
            if not numeric.any() and any(words):
                return self.text()
            recurring = role == "label" and (counts[other] > 1).all()
            if other.any() and (recurring or counts[other].sum() > counts[numeric].sum()):
                return self.text()
            if any(map(_is_code, words)):
                return self.text()
        if other.any():
            first = int(np.argmax(other))
            remedy = "" if role == "number" else ", or list the column in text= if it holds names"
            problem = "is not a number. Correct it, or name it in missing= if it stands for none"
            raise self._error(first, f"{problem}{remedy}.")

        point = decimal or self._decimal_mark(guess)
        values = [math.nan if missing[i] else self._number(i, point) for i in range(len(words))]
        whole = all(isinstance(v, int) for v, count in zip(values, counts, strict=True) if count)
        if whole and all(abs(value) < 2**63 for value in values[:-1]):
            return self._by_row([*values[:-1], 0], np.int64)
        if role != "number" and any(isinstance(v, int) and abs(v) > 2**53 for v in values):
            return self.text()  # identifiers, whose last digits a float would lose
        return self._by_row(values, np.float64)

    def _decimal_mark(self, guess: Callable[[str], str | None]) -> str:
        marks = decimal_marks(self._words)
        if len(marks) == 2:
            first, second = sorted(marks.values())
            example = shown(self._words[first])
            raise self._error(second, f"and {example} have different decimal marks. Use one.")
        if marks:
            return next(iter(marks))
        for i, word in enumerate(self._words):
            if isinstance(word, str) and AMBIGUOUS_MARK.fullmatch(text := _spelling(word)):
                if point := guess(text[-4]):
                    return point
                raise self._error(
                    i, "could be a fraction or thousands. Pass decimal=',' or decimal='.'."
                )
        return "."

    def _number(self, i: int, point: str) -> float:
        word = self._words[i]
        if not isinstance(word, str):
            return word
        text = _spelling(word)
        if not NUMBER[point].fullmatch(text):
            raise self._error(i, f"is not a number with decimal={point!r}. Correct one of them.")
        text = text.translate(TO_PYTHON[point])
        return int(text) if len(text) < 300 and text.lstrip("+-").isdecimal() else float(text)

    def _by_row(self, values: list[Any], dtype: Any) -> NDArray[Any]:
        """From a value for each distinct cell to a value for each row."""
        return np.array(values, dtype=dtype).take(self._codes)

    def _error(self, i: int, problem: str) -> CellError:
        word, position = self._words[i], int(np.argmax(self._codes == i))
        return CellError(position, f"{shown(word)} {problem}", not is_number(str(word)))


def _word(cell: Any, from_text_file: bool) -> str | float:
    if isinstance(cell, str):
        return unescape_formula(tidy(cell)) if from_text_file else tidy(cell)
    if isinstance(cell, bool | np.bool_) or not isinstance(cell, numbers.Real | Decimal):
        return str(cell)
    return int(cell) if isinstance(cell, numbers.Integral) else float(cell)


def _is_code(word: str | float) -> bool:
    """Postcodes and the like, which would lose their zeros as numbers."""
    return isinstance(word, str) and bool(LEADING_ZERO.fullmatch(word))
