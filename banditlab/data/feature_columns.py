"""Which columns of a table are features, and whether each can be taken as it stands."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from banditlab.base.checks import shown
from banditlab.data.messages import listing
from banditlab.data.reading.column_types import is_number
from banditlab.data.reading.table import Names, Table, is_text, lookalikes

IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(u?u?id|idx|no|nr)\.?|id[\W_].*|#|index|level_0|unnamed: [\d.]+"
    r"|(row|record|case|obs|serial)[\W_]?(id|num|number|names?)?)|.*[a-z](Id|ID)"
)
# These may well take each whole value once, and are features even so.
QUANTITY = re.compile(r"(?i:(.*[\W_])?(rank(ing)?|age|year|month|week|day|time)s?([\W_].*)?)")
AMOUNT = re.compile(r"[+-]?[$€£¥] ?[+-]?\d[\d., ]*|[+-]?\d[\d., ]*(?:[%$€£¥]| [^\W\d]{1,4})")
MANY = 20  # different values, from which a pattern among them is no accident


def feature_columns(table: Table, outcomes: list[int], features: Names, role: str) -> list[int]:
    """The columns that `features` asks for; by default all but `outcomes` and the rows' names."""
    if features is not None:
        chosen = table.find_all(features, "features")
        if both := [j for j in chosen if j in outcomes]:
            raise ValueError(f"features includes {role}, {shown(table.names[both[0]])}. Remove it.")
        return chosen
    chosen = [j for j in range(len(table.names)) if j not in outcomes]
    # In a table sorted by class, the rows' numbers would give the label away.
    if 0 not in outcomes and table.names[0] == "Unnamed: 0":
        table.notes.append("Left out the unnamed first column, taken for the rows' names.")
        chosen = chosen[1:]
    return [j for j in chosen if not _names_rows(table, j, alone=len(chosen) == 1)]


def _names_rows(table: Table, j: int, alone: bool) -> bool:
    if j in table.text:
        return False
    name, column = table.names[j], table.feature(j).dropna()
    whole = column.dtype.kind in "iu" or (column.dtype.kind == "f" and (column % 1 == 0).all())
    n, distinct = len(column), column.nunique()
    if n < 2 or (column.dtype.kind in "bf" and not whole):
        return False
    # Some rows may have been entered twice. A word like "id" also ends the names of categories.
    if not (IDENTIFIER.fullmatch(str(name)) and distinct >= 0.9 * n):
        if alone or not whole or distinct < max(n, MANY) or QUANTITY.fullmatch(str(name)):
            return False
        first, last = float(column.min()), float(column.max())
        if last - first >= 2 * n or np.abs([first, last]).max() > 2**53:
            return False
        if first not in (0, 1) or not column.is_monotonic_increasing:  # it may be a rank
            raise ValueError(
                f"Column {shown(name)} has another whole number in each row, from {first:.0f} to "
                f"{last:.0f}. If it numbers the rows, it can give the outcome away. List the "
                "columns to use in features=, with it or without."
            )
    table.notes.append(f"Left out {shown(name)}, which numbers or names the rows; see features=.")
    return True


def feature_frame(table: Table, chosen: list[int]) -> pd.DataFrame:
    """The chosen columns: numbers that are finite or missing, ISO dates, and categories."""
    columns: dict[Hashable, pd.Series[Any]] = {}
    for j in chosen:
        table.find(table.names[j], "features")  # refuses a name that is used twice
        column = table.feature(j)
        if j in table.text:
            column = column.astype("category")
        elif column.dtype.kind == "f":
            table.refuse_infinite(j, column.to_numpy(np.float64, na_value=np.nan))
        elif is_text(column) and j not in table.date_orders:
            _check_categories(table.names[j], column)
        columns[table.names[j]] = column
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(table.rows)))
    if literal := [table.names[j] for j in chosen if table.missing.get(j) == ()]:
        frame.attrs["literal"] = literal  # the user vouches for all their values
    return frame


def _check_categories(name: Hashable, column: "pd.Series[Any]") -> None:
    """Refuse text whose values would each become a feature, though they are no categories."""
    texts = sorted(map(str, column.dropna().unique()))
    words = [text for text in texts if not is_number(text)]
    if len(texts) > 10 and 1 <= len(words) <= 3:
        doubt = f"holds numbers and {listing(words)}"
        remedy = "If the words stand for none, name them in missing="
    elif len(texts) > 10 and all(map(AMOUNT.fullmatch, words)) and words:
        doubt, remedy = f"seems to hold amounts ({listing(words, 3)})", "Remove their units"
    elif len(texts) > max(MANY, len(column) / 2) or len(texts) == len(column) > 5:
        doubt = f"has {len(texts):,} different texts in {len(column):,} rows ({listing(texts, 3)})"
        remedy = "If they are identifiers, leave the column out with features="
    elif pair := lookalikes(texts):
        doubt, remedy = f"has both {listing(pair)}", "Spell them alike"
    else:
        return
    raise ValueError(
        f"Column {shown(name)} {doubt}, and each would become a category. {remedy}; if they are "
        "categories, list the column in text=."
    )
