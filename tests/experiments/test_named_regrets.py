"""Whatever shows a regret says which of the two it is."""

import pytest
from matplotlib.figure import Figure

import banditlab as bl

ENV = bl.envs.MultiArmed([0.2, 0.6])
NAMES = {"regret": "dynamic regret", "hindsight_regret": "hindsight regret"}


def build(T):
    return bl.Scenario(ENV, bl.policies.UCB(), T, events=[bl.Shift(5, [0.1, 0.9])])


def axis(plot, *arguments, **options):
    return plot(*arguments, ax=Figure().add_subplot(), **options).get_ylabel()


@pytest.mark.parametrize("kind", NAMES)
def test_tables_and_axes_name_their_regret_and_not_the_other(kind):
    result, few = build(40).run(replicates=3), {"replicates": 3, "kind": kind}
    swept = bl.sweep(build, {"T": [40, 80]}, replicates=3)
    tuned = bl.tune(build(40), {"UCB": {"alpha": [1, 3]}}, fresh_replicates=2, **few)
    curve = bl.robustness(build(40), [0], **few)
    shown = [
        *(result.summary(kind), result.to_latex(kind), axis(result.plot, kind)),
        result.compare("UCB", "UCB", kind=kind),
        *(swept.to_frame(kind), swept.summary(kind), axis(swept.plot, kind=kind)),
        *(rate := swept.growth_rate("T", "UCB", kind=kind), repr(rate)),
        *(tuned, tuned.summary(), tuned.to_frame(), tuned.to_latex()),
        tuned.to_latex(every_trial=True),
        *(curve, curve.to_frame(), axis(curve.plot), curve.attack("UCB", 0)),
    ]
    for text in map(str, shown):
        assert [k for k, name in NAMES.items() if name in text.lower()] == [kind], text
    for text in (tuned.result, tuned.result.summary(), tuned.result.to_latex()):
        assert "dynamic regret" in str(text)
