import math

import numpy as np

import banditlab as bl
from banditlab.envs.spans import spans
from banditlab.experiments.attacks.window import Window

ENV = bl.envs.MultiArmed([0.25, 0.75], noise=bl.noise.Bernoulli())
EVENTS = (
    bl.Drift(10, 100, [0.75, 0.25]),
    bl.Shift(30, [0.25, 0.75]),
    bl.Corrupt(35, 5),  # a round costs ½
    bl.Follow(50, [[0.2, 0.8]] * 5),
    bl.Corrupt(60, math.inf, "tie"),
    bl.Corrupt(70, 0),
    bl.Follow(80, bl.adversaries.Periodic(4)),
    bl.Shift(200, [0.5, 0.5]),
)


def test_an_event_ends_by_itself_or_at_the_next_of_its_sort():
    assert [span.end for span in spans(EVENTS)] == [30, 30, 60, 55, 70, 70, 200, 200]
    assert [span.event.at for span in spans(EVENTS) if span.cut_short] == [10, 35, 60, 80]


def test_a_result_and_a_search_agree_on_when_each_event_was_at_work():
    result = bl.run(ENV, bl.policies.UCB(), 100, events=EVENTS[:-1], record=np.arange(1, 101))
    assert [span.end for span in result.spans] == [30, 30, 45, 55, 70, 70, 100]
    window = Window(ENV, EVENTS, 0, 100)
    taken = {t for first, stop in window.corrupted + window.moving for t in range(first, stop)}
    assert taken == {t for event, end, _ in result.spans for t in range(event.at, end)}
