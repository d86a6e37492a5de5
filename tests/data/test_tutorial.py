"""The things to try in the tutorial on real data, each on the tutorial's own cells."""

from pathlib import Path

import nbformat
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import banditlab as bl

NOTEBOOK = nbformat.read(Path(__file__).parents[2] / "notebooks/10-real-data.ipynb", as_version=4)


def run_cells(old="", new=""):
    """The variables after the cells on the wines, with one edit made. Nothing is drawn."""
    cells = [cell.source for cell in NOTEBOOK.cells if cell.cell_type == "code"]
    skipped = ("(digits,", "digits =", ".plot(", "bl.Lab(")
    code = "\n".join(cell for cell in cells if not any(word in cell for word in skipped))
    assert old in code
    exec(code.replace(old, new), variables := {})
    return variables


@pytest.fixture(scope="module")
def tutorial():
    return run_cells()


def error_rates(sim, rounds):
    before = sim.result().summary()["mean"]
    sim.step(rounds)
    return (sim.result().summary()["mean"] - before) / rounds


def under_attack(tutorial, budget, strategy):
    sim = tutorial["sim"].fork()
    sim.corrupt(budget, strategy)
    return error_rates(sim, budget)


def test_d_linucb_recovers_first_when_the_labels_shift_back(tutorial):
    sim = tutorial["sim"].fork()
    sim.shift([0, 1, 2])
    sim.step(100)
    rates = error_rates(sim, 100)
    assert rates["D-LinUCB"] < 0.2 < 0.7 < min(rates["LinUCB"], rates["FTRL-LC"])


def test_the_corruption_costs_d_linucb_most_though_its_total_stays_lowest(tutorial):
    (sim := tutorial["sim"].fork()).rewind(2500)
    rates = error_rates(sim, 1000)
    assert rates["D-LinUCB"] / rates["LinUCB"] == pytest.approx(5, abs=0.5)
    assert sim.result().summary()["mean"].idxmin() == "D-LinUCB"


def test_only_a_long_lie_fools_linucb_and_suppressing_hurts_less(tutorial):
    short, long = (under_attack(tutorial, budget, "flip") for budget in (50, 2000))
    assert short["LinUCB"] < 0.1 < 0.6 < long["LinUCB"]
    assert (under_attack(tutorial, 2000, "suppress") < long).all()


def test_more_dimensions_help_linucb_and_hinder_ftrl_lc(tutorial):
    with pytest.warns(bl.AssumptionWarning, match="use fewer dimensions"):
        wider = run_cells("dim=4", "dim=8")
    assert wider["wine"].min_eigenvalue < tutorial["wine"].min_eigenvalue
    change = wider["sim"].result().summary()["mean"] - tutorial["sim"].result().summary()["mean"]
    assert change["LinUCB"] < 0 < change["FTRL-LC"]


def test_a_single_arm_has_a_smaller_effective_sample(tutorial):
    log, target = tutorial["log"], tutorial["target"]
    assert (
        bl.data.evaluate(log, [1, 0, 0]).attrs["ess"]
        < 0.3 * (bl.data.evaluate(log, target).attrs["ess"])
    )


def test_boosting_brings_dm_closer_to_the_truth(tutorial):
    truth = 1 - tutorial["right"].mean()
    ridge, boosting = (
        bl.data.evaluate(tutorial["log"], tutorial["target"], model).value["dm"]
        for model in (tutorial["Ridge"](), GradientBoostingRegressor(random_state=0))
    )
    assert abs(boosting - truth) < abs(ridge - truth) / 3


@pytest.mark.filterwarnings("ignore:The effective sample size")
def test_a_logger_that_explores_less_leaves_few_rounds():
    with pytest.warns(bl.data.DataWarning, match="gave only"):
        assert (run_cells("c_alpha=0.3", "c_alpha=0.01")["table"].rounds < 100).all()
