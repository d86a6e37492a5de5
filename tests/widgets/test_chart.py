import bqplot as bq
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from banditlab.figures.axis import round_ticks
from banditlab.widgets.chart import Chart
from tests.widgets.driver import curves, strokes


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e100, 1e100), st.floats(0, 1e100))
@example(5e-324, 0.0)
def test_a_few_even_ticks_cover_any_interval(low, length):
    ticks = round_ticks(low, low + length, 6)
    slack = 1e-6 * (ticks[1] - ticks[0])
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - slack <= low <= low + length <= ticks[-1] + slack


def test_ticks_are_round_and_labelled_as_the_browser_looks_them_up():
    chart = Chart("x", "y")
    with chart.drawing():
        chart.line([0, 2340], [-0.1, 0.33], "red")
    assert list(chart.x.widget.tick_labels.values()) == ["0", "500", "1k", "1.5k", "2k", "2.5k"]
    assert list(chart.y.widget.tick_labels) == ["-0.1", "0", "0.1", "0.2", "0.3", "0.4"]
    assert (chart.x.scale.max, chart.y.scale.min) == (2500, -0.1)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 0, -1])
def test_values_without_a_place_leave_gaps_and_spoil_nothing(bad):
    chart = Chart("x", "y")
    chart.y.log = True
    with chart.drawing():
        chart.line([1, 2, 3, 4], [10, bad, 1000, bad], "red")
        chart.line([1, 2], [bad, bad], "blue")
        chart.band([1, 2, 3], [10, bad, 10], [100, 100, 100], "red")
    ((_, line),), ((_, band),) = curves(chart), strokes(chart, fill="inside")
    np.testing.assert_array_equal(line, [1, np.nan, 3])
    np.testing.assert_array_equal(band, [1, 1, 2, 2])
    assert list(chart.y.widget.tick_labels.values()) == ["10", "100", "1k"]


def test_single_points_stay_separate_series_and_large_rounds_do_not_wrap():
    chart = Chart("x", "y")
    with chart.drawing():
        for color in ("red", "blue"):
            chart.line(np.array([2**33]), [1], color)
    assert [x.tolist() for x, _ in strokes(chart)] == [[2**33]] * 2


def messages(chart):
    """Collects what the chart's widgets send from now on."""
    sent = []
    axes = [part for axis in (chart.x, chart.y) for part in (axis.widget, axis.scale)]
    for widget in (chart.figure, *chart.figure.marks, *axes):
        widget._send = lambda message, buffers=None, widget=widget: sent.append((widget, message))
    return sent


def test_the_data_are_bqplots_marks_one_for_each_width_and_dash():
    chart = Chart("x", "y")
    with chart.drawing():
        chart.band([0, 5], [0, 1], [1, 2], "red")
        chart.line([0, 5, 6, 10], [-1, 0.5, np.nan, 1], "red")
        chart.line([0, 5, 6], [3, 4, np.inf], "blue")
        chart.line([0, 1], [2, 2], "blue", dash="dashed")
        chart.dots([1, np.nan, 2], [3, 3, 4], "green", size=10)
        chart.text(5, 0.5, "<b>&")
    dashed, solid, dots, words = chart.marks
    assert chart.marks == chart.figure.marks
    assert (dashed.line_style, dashed.y.tolist()) == ("dashed", [2, 2])
    assert (solid.colors[1:], solid.fill_colors) == (["red", "blue"], ["red", None, None])
    # A curve must end on a point, or the browser logs an error.
    expected = [[0, 1, 2, 1], [-1, 0.5, np.nan, 1], [np.nan, np.nan, 3, 4]]
    np.testing.assert_array_equal(solid.y, expected)
    assert isinstance(dots, bq.Scatter) and (dots.x.tolist(), dots.y.tolist()) == ([1, 2], [3, 4])
    assert dots.size == pytest.approx(np.pi * 25)
    assert isinstance(words, bq.Label) and words.text.tolist() == ["<b>&"]


def test_only_what_has_changed_is_sent_and_an_empty_drawing_clears():
    def draw(height):
        with chart.drawing():
            chart.line([1, 2, 3], [0, np.nan, 4], "red")
            chart.dots([1, 2], [height, 4], "red")
            chart.text(1, 3, "here")

    chart = Chart("x", "y")
    draw(3)
    sent = messages(chart)
    draw(3)
    assert sent == []
    draw(2)
    ((mark, message),) = sent
    assert (mark, message["buffer_paths"]) == (chart.marks[1], [["y", "value"]])
    with chart.drawing():
        pass
    assert not chart.marks and not any(mark.y.size for mark in chart.figure.marks)


def test_marks_of_ones_own_stay_on_top_while_unused_ones_go():
    chart = Chart("x", "y")
    chart.add_mark(own := bq.Scatter(x=[1], y=[1], **chart.mark_options()))
    for width in range(1, 40):
        with chart.drawing():
            chart.line([0, 1], [0, 1], "red", width=width)
    assert chart.figure.marks[-1] is own and len(chart.figure.marks) <= 17
    assert [mark.stroke_width for mark in chart.figure.marks if mark.y.size > 1] == [39]
