"""Opening and comparing what a release stored."""

import contextlib
import functools
import json
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import banditlab as bl


def _as_before(kind, defined, **given):
    """The changelog's upgrade step: a script passes the values that were its defaults."""
    old = {"sigma": 1, "reg": 1, "theta_bound": 1, "action_bound": 1}
    old["bounds"] = defined["env"].bounds
    old |= {
        "UCB": {"alpha": 2},
        "SquareCB": {"gamma": 10},
        "LogisticUCB": {"bounds": (0, 1)},
        "BanditOverBandit": {"scale": 1},
        "ThompsonSampling": {"bounds": None},
    }.get(kind.__name__, {})
    return kind(**{k: v for k, v in old.items() if k in kind.__dataclass_fields__} | given)


HOLDS_TEXT_OF_PANDAS_3 = pytest.mark.xfail(
    pd.__version__.startswith("2.2."),
    reason="pandas 2.2 can't open the text columns that pandas 3 pickled",
    raises=TypeError,
)


class Release:
    def __init__(self, name):
        self.folder = Path(__file__).with_name(name)

    def read(self, name):
        return json.loads((self.folder / f"{name}.json").read_text("utf-8"))

    def unpickled(self, name):
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

    def played_script(self, name, upgraded):
        defined = {}
        kinds = {name: getattr(bl.policies, name) for name in bl.policies.__all__}
        makers = {name: functools.partial(_as_before, kinds[name], defined) for name in kinds}
        with mock.patch.multiple(bl.policies, **makers) if upgraded else contextlib.nullcontext():
            exec((self.folder / f"{name}.script.txt").read_text("utf-8"), defined)
        return defined["sim"]


def assert_close(new, old, what=""):
    """Up to rounding, which differs between platforms."""
    np.testing.assert_allclose(new, old, rtol=1e-7, atol=1e-9, err_msg=what)
