from math import log, sqrt

import numpy as np
import pytest

import banditlab as bl
from banditlab.theory import ftrl_lc_bound, overlays

S1 = bl.scenarios.s1().env


def shapes(env, policy, events=()):
    result = bl.run(env, {"it": policy}, 300, events=events, record=[100, 200, 300])
    found = overlays(result, "it")
    assert all(overlay.up_to_constants for overlay in found)
    return {overlay.name.partition(":")[0]: overlay.values for overlay in found}, result


def test_the_three_formulas():
    T, D = 1000, 2 + log(1000) / 0.5
    R = 2 / 0.5 * D * log(2 * T) * log(T)
    assert ftrl_lc_bound(T, S1, "adversarial") == pytest.approx(sqrt(T * D * 2 * log(2) * log(T)))
    assert ftrl_lc_bound([T], S1, "stochastic") == pytest.approx([R])
    assert ftrl_lc_bound(T, S1, "corrupted", corruption=50) == pytest.approx(R + sqrt(50 * R))


def test_the_contexts_units_do_not_matter():
    scaled = S1.replace(theta=S1.theta / 4, contexts=4 * S1.contexts.points)
    expected = ftrl_lc_bound(500, S1, "corrupted", corruption=40)
    assert ftrl_lc_bound(500, scaled, "corrupted", corruption=10) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], {"adversarial": [1, 1, 1], "stochastic": [1, 1, 1]}),
        ([bl.Shift(0, S1.theta / 2)], {"adversarial": [1, 1, 1]}),
        (
            [bl.Corrupt(100, 20), bl.Shift(200, -S1.theta)],
            {"adversarial": [1, 1, 1], "stochastic": [1, 0, 0], "corrupted": [0, 1, 0]},
        ),
        ([bl.Corrupt(200, 5, "suppress")], {"adversarial": [1, 1, 0], "stochastic": [1, 1, 0]}),
        (
            [bl.Corrupt(200, 5, bl.attackers.Punish())],
            {"adversarial": [1, 1, 1], "stochastic": [1, 1, 0], "corrupted": [0, 0, 1]},
        ),
    ],
)
def test_each_shape_is_drawn_only_in_its_regime(events, expected):
    found, _ = shapes(S1, bl.policies.FTRLLC(), events)
    assert {name: np.isfinite(values).tolist() for name, values in found.items()} == expected


def test_no_gap_has_no_stochastic_shape_and_the_ablation_has_none():
    assert list(shapes(bl.scenarios.ctx().env, bl.policies.FTRLLC())[0]) == ["adversarial"]
    assert not shapes(S1, bl.policies.FTRLLC(frozen=True))[0]


@pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")
@pytest.mark.parametrize(
    ("env", "policy", "names"),
    [
        (S1.replace(noise=1.0), bl.policies.FTRLLC(), []),
        (S1, bl.policies.FTRLLC(bounds=(-0.5, 0.5)), []),
        (S1, bl.policies.MWULC(), []),
        (bl.scenarios.dom().env, bl.policies.MWULC(predictor=False), ["dK√Λ*"]),
        (bl.scenarios.dom(noise=0.25).env, bl.policies.MWULC(), ["dK√Λ*", "dK√Λ̄"]),
    ],
    ids=["unbounded", "out of bounds", "not log-concave", "no predictor", "negative losses"],
)
def test_no_shape_is_offered_where_its_assumption_fails(env, policy, names):
    assert list(shapes(env, policy)[0]) == names


def test_the_data_dependent_shapes_follow_the_traces():
    found, result = shapes(bl.scenarios.sl(0.01).env, bl.policies.BestOfBothWorlds())
    assert found["dK√Λ*"] == pytest.approx(6 * result.trace("it", "prediction_error")[0] ** 0.5)
    assert found["dK√min(L*, Λ̄)"] == pytest.approx(6 * result.trace("it", "best_loss")[0] ** 0.5)
    assert found["stochastic"] == pytest.approx(36 * np.log(6 * result.rounds) / 0.2)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((0, S1, "stochastic"), {}, "counted from 1"),
        ((9, S1, "mixed"), {}, "regime must be one of"),
        ((9, S1, "corrupted"), {}, "give both or neither"),
        ((9, S1, "corrupted"), {"corruption": -1}, "corruption must be one budget ≥ 0"),
        ((9, bl.envs.Linear([1, 0]), "adversarial"), {}, "env must be"),
        ((9, bl.scenarios.ctx().env, "stochastic"), {}, "needs a gap"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        ftrl_lc_bound(*arguments, **options)
