"""Opening and comparing what a release stored."""

import json
import pickle
from pathlib import Path

import numpy as np


class Release:
    def __init__(self, name):
        self.folder = Path(__file__).with_name(name)

    def read(self, name):
        return json.loads((self.folder / f"{name}.json").read_text("utf-8"))

    def unpickled(self, name):
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())


def assert_close(new, old, what=""):
    """Up to rounding, which differs between platforms."""
    np.testing.assert_allclose(new, old, rtol=1e-7, atol=1e-9, err_msg=what)
