"""Telling the text formats of benchmark collections apart, and reading LIBSVM."""

import io
import re
from itertools import islice

import pandas as pd

from banditlab.data import limits
from banditlab.data.reading.delimited import text_lines
from banditlab.data.reading.workbook import require

_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_ARFF = re.compile(r"@(relation|attribute)\s", re.IGNORECASE)
_LIBSVM = re.compile(rf"{_NUMBER}(,{_NUMBER})*(\s+qid:\d+)?\s+\d+:[^\s:|,;]+(\s[^|]*)?")
_WEIGHTED = re.compile(rf"{_NUMBER}:{_NUMBER}(\s+qid:\d+)?\s+\d+:{_NUMBER}(\s[^|,;]*)?")
_YAHOO = re.compile(r"\d+\s+\S+\s+[01]\s+\|user\b")
# A bandit's label, as in `2:0.5:0.1 |`; or a plain label or none, and then several features.
_VOWPAL = re.compile(
    rf"shared\s+\||\d+:{_NUMBER}[^|,;]*\s\||({_NUMBER}\s[^|,;]*)?\|\s*[^\s|]+?(:{_NUMBER}| +[^\s|])"
)


def benchmark_format(data: bytes) -> str | None:
    """ "ARFF" or "LIBSVM", judging by the first records; None for delimited text."""
    lines = (line[:2000].strip() for line in text_lines(data))
    head = list(islice((line for line in lines if line and line[0] not in "%#"), 20))
    if any(map(_ARFF.match, head[:3])):
        return "ARFF"
    bare = (line.partition("#")[0].rstrip() for line in head)
    records = [line for line in bare if not re.fullmatch(_NUMBER, line)]  # a row may be all zeros
    if records and _LIBSVM.fullmatch(records[0]):
        return "LIBSVM"
    if records and _WEIGHTED.fullmatch(records[0]):
        raise ValueError(
            "The file seems to be LIBSVM with XGBoost's label:weight, but rows have no weights "
            "here. Remove them. If it is a table, pass separator=."
        )
    for name, pattern in (("a Yahoo R6 click log", _YAHOO), ("Vowpal Wabbit text", _VOWPAL)):
        # A table's header may begin with a bar too, but its rows then begin with their names.
        if head and all("|" in line for line in head) and all(map(pattern.match, head[:2])):
            raise ValueError(
                f"The file seems to be {name}, which is not read here. Convert it to a table with "
                "one decision a row. If it is a table already, pass separator=."
            )
    return None


def read_libsvm(data: bytes) -> pd.DataFrame:
    """Columns `label`, `qid` if there is one, and `x1`, `x2`, … by the file's own indices."""
    datasets = require("sklearn.datasets", "Reading LIBSVM", package="scikit-learn")
    lines = io.BytesIO(data.replace(b"\r", b"\n"))
    try:
        x, label, query = datasets.load_svmlight_file(lines, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"The LIBSVM file can't be read ({str(error)[:200]}). Each row needs one label, and "
            "then index:value pairs in rising order. If it is a table, pass separator=."
        ) from None
    first = 0 if (x.indices == 0).any() else 1
    limits.check_shape(x.shape[0], x.shape[1] - first + 1)
    frame = pd.DataFrame(x[:, first:].toarray(), columns=range(first, x.shape[1])).add_prefix("x")
    if len(query) == len(frame):
        frame.insert(0, "qid", query)
    frame.insert(0, "label", label)
    return frame
