"""Weka's ARFF format, by the rules of Weka's own reader."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditlab.base.checks import shown
from banditlab.data import limits
from banditlab.data.messages import listing
from banditlab.data.reading.delimited import text_lines

ROWS_PER_CHUNK = 1000
# Commas and spaces both part tokens. Nothing here backtracks, so a line takes linear time.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\0- ,{}%'"]++|['"].*""")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The letters of Java's SimpleDateFormat, by how often they are repeated, as codes of strptime.
_DATE_CODES = {
    **{"y": "YyYY", "M": "mmbB", "d": "d", "D": "j", "E": "aaaA", "H": "H", "h": "I", "a": "p"},
    **{"m": "M", "s": "S", "S": "f", "z": "Z", "Z": "z", "X": "z"},
}
Line = tuple[int, list[str]]  # its number, and its tokens with their quotation marks


class Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    omitted: str  # the token that a sparse row leaves out
    values: frozenset[str] = frozenset()
    date_format: str | None = None


class Arff(NamedTuple):
    frame: pd.DataFrame  # numeric attributes as floats, nominal ones as categories, others as text
    date_formats: dict[int, str]  # by column
    weights: list[float]  # of the rows


def read_arff(data: bytes) -> Arff:
    lines = _lines(data)
    attributes = _header(lines)
    filled = sum(line.lstrip()[:1] not in "%@" for line in text_lines(data))
    limits.check_shape(filled, len(attributes))  # sparse rows grow when they are read

    weights: list[float] = []
    pieces: list[list[NDArray[Any]]] = [[] for _ in attributes]
    omitted = [attribute.omitted for attribute in attributes]
    while chunk := list(islice(lines, ROWS_PER_CHUNK)):
        weights += map(_pop_weight, chunk)
        rows, numbers = [_row(line, omitted) for line in chunk], [number for number, _ in chunk]
        for own, attribute, tokens in zip(pieces, attributes, zip(*rows, strict=True), strict=True):
            own.append(_values(attribute, tokens, numbers))
    if not weights:
        raise ValueError("The ARFF file has no rows below @data.")
    columns = map(_column, attributes, map(np.concatenate, pieces))
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis([a.name for a in attributes], axis=1)
    formats = {j: a.date_format for j, a in enumerate(attributes) if a.date_format}
    return Arff(frame, formats, weights)


def _fault(number: int, problem: str) -> ValueError:
    return ValueError(f"The ARFF file can't be read at line {number}: {problem}")


def _lines(data: bytes) -> Iterator[Line]:
    for number, line in enumerate(text_lines(data), 1):
        tokens = _TOKEN.findall(line.rstrip("\r\n"))
        if tokens and tokens[-1][0] == "%":
            tokens.pop()
        if not tokens:
            continue
        if tokens[-1][0] in "'\"" and not _QUOTED.fullmatch(tokens[-1]):
            raise _fault(number, "a quotation mark is not closed. Inside quotes, write one as \\'.")
        yield number, tokens


def _text(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Iterator[Line]) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == "@data" and attributes and len(tokens) == 1:
            return attributes
        if keyword == "@attribute" and len(tokens) > 2:
            attributes.append(_attribute(number, _text(tokens[1]), tokens[2].lower(), tokens[3:]))
            limits.check_shape(1, len(attributes))
        elif keyword != "@relation":
            raise _fault(number, "write '@attribute name type' for each column, and then '@data'.")
    raise ValueError("The ARFF file has no line @data. Put one above its rows.")


def _attribute(number: int, name: str, kind: str, rest: list[str]) -> Attribute:
    if kind in ("numeric", "real", "integer"):  # Weka keeps the fraction of an "integer"
        return Attribute(name, "numeric", "0")
    if kind == "string" or (kind == "date" and not rest):  # the default format is ISO's
        return Attribute(name, kind, "?" if kind == "string" else "1970-01-01T00:00:00")
    if kind == "date":
        form = _date_format(number, _text(rest[0]))
        return Attribute(name, kind, f'"{datetime.fromtimestamp(0, UTC):{form}}"', date_format=form)
    if kind == "{" and rest[-1:] == ["}"]:
        return Attribute(name, "nominal", [*rest[:-1], "?"][0], frozenset(map(_text, rest[:-1])))
    if kind == "relational":
        raise _fault(number, f"{shown(name)} holds a table in each cell. Flatten it in Weka.")
    raise _fault(
        number,
        f"the type of {shown(name)} must be numeric, string, date or a list such as {{a, b}}. "
        "Put quotation marks around a name that has spaces.",
    )


def _date_format(number: int, java: str) -> str:
    def translated(part: re.Match[str]) -> str:
        if not part[1]:
            return (part[0].strip("'") or "'").replace("%", "%%")
        if not (codes := _DATE_CODES.get(part[1])):
            problem = f"{shown(part[0])} in a date's format is not read here."
            raise _fault(number, f"{problem} Write the dates as yyyy-MM-dd.")
        return "%" + codes[min(len(part[0]), len(codes)) - 1]

    return re.sub(r"([A-Za-z])\1*+|'[^']*+'|%", translated, java)


def _pop_weight(line: Line) -> float:
    number, tokens = line
    if len(tokens) < 4 or tokens[-1] != "}" or tokens[-3] != "{":
        return 1.0
    weight = tokens[-2]
    del tokens[-3:]
    try:
        return float(weight)
    except ValueError:
        raise _fault(number, f"the row's weight, {shown(weight)}, is not a number.") from None


def _row(line: Line, omitted: list[str]) -> list[str]:
    number, tokens = line
    if tokens[0] != "{":
        if len(tokens) != len(omitted):
            raise _fault(
                number,
                f"it has {len(tokens)} values for {len(omitted)} attributes. Write ? for a missing "
                "one, and put quotation marks around one that has spaces, commas or a %.",
            )
        return tokens
    if tokens[-1] != "}" or len(tokens) % 2:
        raise _fault(number, "write a sparse row as {index value, index value}.")
    row, last = omitted.copy(), -1
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not (index.isdecimal() and len(index) < 10 and last < int(index) < len(row)):
            raise _fault(number, f"indices must rise from 0 to at most {len(row) - 1}.")
        row[last := int(index)] = token
    return row


def _values(attribute: Attribute, tokens: tuple[str, ...], numbers: list[int]) -> NDArray[Any]:
    known: dict[str, Any] = {"?": math.nan if attribute.kind == "numeric" else None}
    for number, token in zip(numbers, tokens, strict=True):
        if token not in known:
            known[token] = _value(attribute, token, number)
    return np.array([known[t] for t in tokens], float if attribute.kind == "numeric" else object)


def _value(attribute: Attribute, token: str, number: int) -> str | float:
    text = _text(token)
    if attribute.kind == "numeric":
        try:
            return float(text.replace("_", " "))  # Python reads 1_0 as 10
        except ValueError:
            expected = "a number"
    elif attribute.kind == "nominal" and text not in attribute.values:
        expected = f"one of {listing(sorted(attribute.values), 6)}"
    elif token in ("{", "}"):
        expected = "a value"
    else:
        return text
    raise _fault(number, f"{shown(attribute.name)} is {shown(text)}, not {expected}. Correct it.")


def _column(attribute: Attribute, values: NDArray[Any]) -> "pd.Series[Any]":
    column = pd.Series(values)
    if attribute.kind != "nominal":
        return column
    numbered = all(re.fullmatch(r"0|-?[1-9]\d{0,14}", value) for value in attribute.values)
    column = column.astype("category")
    return column.cat.rename_categories(int) if numbered else column
