"""A new tip needs a new test."""

import re
from pathlib import Path

import pytest

from tests.widgets.tips.tutorial import NOTEBOOKS, Tutorial

# Beside the tests of the tour, of attacks and of data. The scorecard's tutorial has no tips.
TESTED_ELSEWHERE = {"01", "06", "10", "12"}
NUMBERS = sorted({path.name[:2] for path in NOTEBOOKS.glob("*.ipynb")} - TESTED_ELSEWHERE)


@pytest.mark.parametrize("number", NUMBERS)
def test_every_tip_has_a_test(number):
    (tests,) = Path(__file__).parent.glob(f"test_{number}_*.py")
    tested = set(re.findall(r"def test_tip_(\d+)_", tests.read_text("utf-8")))
    assert tested == {tip.partition(".")[0] for tip in Tutorial(number).tips}
