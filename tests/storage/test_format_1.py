"""Files that the first release wrote. Every later one must open them, so never write them anew."""

import json
from pathlib import Path

import numpy as np
import pytest

import banditlab as bl
from banditlab.results.files import describe, tabulate
from banditlab.storage.codec import Encoder, decode, encode
from tests.storage.test_files import Cycle, MyArms, Stubborn, wave

pytestmark = pytest.mark.filterwarnings("error", "ignore::banditlab.AssumptionWarning")
FOLDER = Path(__file__).with_name("format_1")


def assert_starts_with(old, new):
    if isinstance(old, tuple):
        for pair in zip(old, new[: len(old)], strict=True):
            assert_starts_with(*pair)
    else:
        np.testing.assert_array_equal(old, new)


def assert_within(old, new):
    """All that `old` holds is in `new`, to which a later release may have added."""
    if isinstance(old, dict):
        if old.get("feature_map"):  # a record, to which fields are added at the end
            assert_starts_with(decode(old["feature_map"]), decode(new["feature_map"]))
        for key in old.keys() - {"feature_map"}:
            if old[key] is None and key in ("bounds", "prior", "policies"):
                continue  # a default, whose old value is now written out
            if key == "sigma" and old[key] == 1 and new.get("prior") == "beta":
                continue  # a default that the Beta prior never read
            assert_within(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_within(*pair)
    else:
        assert old == new


def assert_nothing_is_lost(path):
    with np.load(path) as members:

        def inline(part):
            return encode(members[part["stored"]]) if "stored" in part else part

        document = json.loads(members["banditlab.json"], object_hook=inline)
    result, encoder = bl.load(path, resume=False), Encoder()
    assert_within(document["run"], describe(result, encoder))
    assert_within(document["results"], tabulate(result, encoder))
    assert len(result.summary()) == len(result.labels)


@pytest.mark.parametrize("name", ["simulation", "result", "own_code"])
def test_nothing_in_a_file_is_lost(name):
    assert_nothing_is_lost(FOLDER / f"{name}.npz")


def test_every_description_keeps_its_name_and_arguments():
    for line in (FOLDER / "descriptions.jsonl").read_text().splitlines():
        assert_within(json.loads(line), encode(decode(json.loads(line))))


def test_saved_runs_are_played_again_to_the_same_regret_and_go_on():
    own = {"env": MyArms([0.2, 0.8, 0.5]), "policies": [Cycle(2), Stubborn()], "functions": wave}
    for name, code in (("simulation", {}), ("own_code", own)):
        saved = bl.load(FOLDER / f"{name}.npz", resume=False)
        sim = bl.load(FOLDER / f"{name}.npz", replay=True, **code)
        for label in saved.labels:
            np.testing.assert_allclose(sim.result().final(label), saved.final(label))
        assert sim.step(50) == 50
