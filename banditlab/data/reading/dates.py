"""Dates as people spell them, rewritten like 2024-01-31."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.checks import shown
from banditlab.data.reading.column_types import MISSING, CellError

ORDERS = ("dmy", "mdy", "ymd")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d.*)?")
NEVER = ("0001-01-01", "9999-12-31")  # databases write these for no date
FIRST_YEAR = 1950  # of the century in which a year of two digits lies

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH = {name[:n]: str(i) for i, name in enumerate(_MONTHS, 1) for n in (3, 4, len(name))}
_PART, _GAP = r"(\d{1,4}|[^\W\d_]{3,10})(?:st|nd|rd|th)?", r"(?:[-/年月]|[.,] ?| )"
_SPELLED = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?{_PART}{_GAP}{_PART}(?:{_GAP}{_PART})?[.日]?"
    r"(?:(?:,? |t| at )(\d\d?:\d\d.*))?"
)
_JOINED = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)()|(\d\d)([a-z]{3})(\d\d|\d{4})()")
_SHORT_MONTH = re.compile(rf"({'|'.join(_MONTH)})(?:[-/]| ?['’])(\d\d)")  # Jan-23, as in Excel
_TIME = re.compile(
    r"(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:([ap])\.?m\.?)? ?(?:z|utc|gmt)?([+-]\d\d:?\d\d)?"
)
Parts = tuple[str, str, str | None, str | None]  # up to three of the date, and the time


def is_date(text: str) -> bool:
    parts = _parts(text)
    return parts is not None and any(_read(parts, order) for order in ORDERS)


def as_dates(
    cells: "pd.Series[Any]", order: str | None, likely: str | None, *, required: bool = False
) -> tuple[NDArray[Any], str | None] | None:
    """The cells as ISO dates, and the order of day and month if it mattered; None for other text.

    Most cells must be dates, unless they are `required` to be. The `likely` order is taken if it
    fits, whereas `order` must.
    """
    codes, texts = _distinct(cells)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts)) * [bool(text) for text in texts]
    if all(ISO_DATE.fullmatch(text) for text in texts if text) and _all_valid(texts):
        return (_by_row(texts, codes), None) if required or counts.any() else None
    parts = [_parts(text) for text in texts]
    if not required and 2 * (counts @ [part is not None for part in parts]) <= counts.sum():
        return None
    readings = {
        own: [part and _read(part, own) for part in parts] for own in ([order] if order else ORDERS)
    }
    faults = {
        own: [i for i, date in enumerate(dates) if texts[i] and not date]
        for own, dates in readings.items()
    }
    if not (fitting := [own for own in readings if not faults[own]]):
        wrong = min(faults.values(), key=len)
        if not required and not _surely_dates(texts, parts, counts):
            return None
        raise _error(
            texts,
            codes,
            wrong[0],
            f"is no date{f' in the order {order!r}' if order else ' like the others'}. Write it "
            "like 2024-01-31, name it in missing= if it stands for none, or list the column in "
            "text= if it holds names.",
        )
    fitting = [likely] if likely in fitting else fitting
    dates = readings[fitting[0]]
    for other in fitting[1:]:
        if differing := [i for i, date in enumerate(readings[other]) if date != dates[i]]:
            i = differing[0]
            choices = " or ".join(f"date_order={own!r}" for own in fitting)
            problem = f"could be {dates[i]} or {readings[other][i]}. Pass {choices}"
            raise _error(texts, codes, i, f"{problem}, or list the column in text=.")
    _check_century(texts, codes, dates)
    _check_short_months(texts, codes)
    mattered = any(reading != dates for reading in readings.values())
    return _by_row(dates, codes), order or (fitting[0] if mattered else None)


def in_format(cells: "pd.Series[Any]", form: str) -> NDArray[Any]:
    """Cells whose format is declared, in the codes of `strptime`, as ISO dates."""
    codes, texts = _distinct(cells)
    dates = []
    for i, text in enumerate(texts):
        try:
            dates.append(text and str(datetime.strptime(text, form)).removesuffix(" 00:00:00"))
        except (ValueError, re.error):
            raise _error(texts, codes, i, "is no date in the declared format.") from None
    return _by_row(dates, codes)


def _distinct(cells: "pd.Series[Any]") -> tuple[NDArray[Any], list[str]]:
    codes, found = pd.factorize(cells)
    spell: Callable[[Any], str] = "{:.15g}".format if cells.dtype.kind == "f" else str
    texts = map(spell, found.tolist())
    return codes, ["" if text.lower() in MISSING else text for text in texts]


def _by_row(dates: list[Any], codes: NDArray[Any]) -> NDArray[Any]:
    known = [date if date and not date.startswith(NEVER) else None for date in dates]
    return np.array([*known, None], dtype=object).take(codes)


def _error(texts: list[str], codes: NDArray[Any], i: int, problem: str) -> CellError:
    return CellError(int(np.argmax(codes == i)), f"{shown(texts[i])} {problem}", is_word=False)


def _all_valid(texts: list[str]) -> bool:
    filled = [text for text in texts if text and not text.startswith(NEVER)]
    return bool(pd.to_datetime(filled, format="ISO8601", utc=True, errors="coerce").notna().all())


def _parts(text: str) -> Parts | None:
    text = " ".join(text.lower().split())
    if joined := _JOINED.fullmatch(text):
        a, b, c, _ = (part for part in joined.groups() if part is not None)
        return a, b, c, None
    if short := _SHORT_MONTH.fullmatch(text):
        return short[1], "1", short[2], None
    spelled = _SPELLED.fullmatch(text)
    return (spelled[1], spelled[2], spelled[3], spelled[4]) if spelled else None


def _is_year(part: str) -> bool:
    return len(part) == 4 and part.isdecimal() and "1678" <= part < "2262"  # as pandas can hold


def _read(parts: Parts, order: str) -> str | None:
    """The date, or None if there is none such. `order` decides what the spelling leaves open."""
    a, b, c, time = parts
    if c is None:  # a month, as in 2024-01 or Jan 2024
        year, month, day = (a, b, "1") if _is_year(a) else (b, a, "1")
        if not _is_year(year) or len(month) < 2:
            return None
    elif len(a) == 4 and a.isdecimal():
        year, month, day = a, b, c
    elif a in _MONTH or (order == "mdy" and b not in _MONTH):
        month, day, year = a, b, c
    elif order == "ymd" and b not in _MONTH:
        year, month, day = a, b, c
    else:
        day, month, year = a, b, c
    try:
        if len(year) == 2:
            year = str(FIRST_YEAR + (int(year) - FIRST_YEAR) % 100)
        date = f"{year}-{int(_MONTH.get(month, month)):02}-{int(day):02}"
        text = date if time is None else f"{date} {_clock(time)}"
        datetime.fromisoformat(text)
    except ValueError:
        return None
    return text if _is_year(year) or date in NEVER else None


def _clock(time: str) -> str:
    if not (found := _TIME.fullmatch(time)):
        raise ValueError(time)
    hour, rest, half, offset = found.groups("")
    return f"{int(hour) % 12 + 12 * (half == 'p') if half else int(hour):02}{rest}{offset}"


def _surely_dates(texts: list[str], parts: list[Parts | None], counts: NDArray[Any]) -> bool:
    """Whether cells that can't all be read are dates even so, and no codes such as 12-34-56."""

    def is_sure(text: str, part: Parts | None) -> bool:
        if part is None or part[2] is None or text.isdecimal():
            return False
        foreign = part[0].isdecimal() and part[1].isalpha() and _is_year(part[2])
        return foreign or any(_read((*part[:3], None), order) for order in ORDERS)

    return bool(2 * (counts @ list(map(is_sure, texts, parts))) > counts.sum())


def _check_century(texts: list[str], codes: NDArray[Any], dates: list[Any]) -> None:
    """Years of two digits on both sides of the century's edge are probably neighbours."""
    decades = {date[:3]: i for i, date in enumerate(dates) if date and date[:4] not in texts[i]}
    if {"195", "204"} <= decades.keys():
        raise _error(texts, codes, decades["204"], "has no century. Write years with four digits.")


def _check_short_months(texts: list[str], codes: NDArray[Any]) -> None:
    """Jan-23 is a month of 2023, but among Jan-22 and Jan-24 it may be a day without its year."""
    found = {
        i: hit for i, text in enumerate(texts) if (hit := _SHORT_MONTH.fullmatch(text.lower()))
    }
    months, numbers = ({hit[part] for hit in found.values()} for part in (1, 2))
    if len(numbers) > len(months) and all("01" <= number <= "31" for number in numbers):
        problem = "could be a month or a day. Write years with four digits"
        raise _error(texts, codes, min(found), f"{problem}, or list the column in text=.")
