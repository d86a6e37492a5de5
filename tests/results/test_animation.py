import base64
import html
import io
import json
import re

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image, ImageSequence

import banditlab as bl
from banditlab.figures import animation_files, palette
from banditlab.results.instances import InstancesResult
from tests.widgets.driver import contextual, linear, multi_armed

MARKUP = "_</script><b>$\\nope{$ & $run"


def played(sim):
    sim.step(300)
    sim.shift(sim.theta[::-1])
    sim.step(300)
    sim.corrupt(40)
    sim.step(300)
    return sim.result()


@pytest.fixture(scope="module")
def result():
    return played(linear())


def frames_of(result, folder, **options):
    result.animate(save=folder / "run.gif", **{"seconds": 1} | options)
    with Image.open(folder / "run.gif") as gif:
        return [np.array(frame.convert("RGB"), dtype=int) for frame in ImageSequence.Iterator(gif)]


def painted(frame, style):
    """Which pixels above the legend have this policy's colour."""
    color = 255 * np.array(to_rgb(palette.color(style)))
    return np.abs(frame[:-40] - color).max(axis=2) < 30


def run_in(page):
    return json.loads(re.search(r"const run = (.*);", page)[1])


def test_the_regret_grows_with_the_round_on_a_white_ground(result, tmp_path):
    frames = frames_of(result, tmp_path, policies="LinUCB")  # with no other curve over it
    regret = [painted(frame, 0)[:, : frame.shape[1] * 11 // 20] for frame in frames[1:]]
    ends = [np.flatnonzero(pixels.any(axis=0))[-1] for pixels in regret]
    assert len(frames) == 12
    assert np.allclose(np.diff(ends), np.diff(ends).mean(), atol=5) and ends[-1] - ends[0] > 200
    assert all(frame[0, 0].tolist() == [255] * 3 for frame in frames)


def test_the_policies_have_exactly_their_colours(result, tmp_path):
    last = frames_of(result, tmp_path)[-1]
    for style in (0, 1):
        exact = np.round(255 * np.array(to_rgb(palette.color(style))))
        assert (last == exact).all(axis=2).sum() > 500


def test_the_true_parameter_moves_at_its_shift(result, tmp_path):
    def diamond(frame):
        dark = frame[80:520, -480:].max(axis=2) < 30
        solid = dark[:-6, :-6] & dark[6:, 6:] & dark[6:, :-6] & dark[:-6, 6:] & dark[3:-3, 3:-3]
        return np.argwhere(solid).mean(axis=0)

    frames = frames_of(result, tmp_path)
    assert np.allclose(diamond(frames[0]), diamond(frames[3]), atol=1)
    down, across = diamond(frames[4]) - diamond(frames[3])  # from (1, 0) to (0, 1)
    assert down < -50 and across == pytest.approx(down, abs=2)


@pytest.mark.long
def test_a_default_gif_with_every_panel_fills_a_slide_and_is_small(tmp_path):
    frames = frames_of(played(contextual(20)), tmp_path, seconds=8)
    assert (tmp_path / "run.gif").stat().st_size < 5e6
    assert len(frames) == 100
    assert frames[0].shape[1] >= 1280


def test_policies_are_left_out_and_keep_their_colours(tmp_path):
    last = frames_of(played(multi_armed()), tmp_path, policies="LinUCB")[-1]
    assert painted(last, 1).sum() > 200 and not painted(last, 0).any()


@pytest.mark.parametrize("kind", ["regret", "hindsight_regret"])
def test_the_page_is_whole_and_has_the_numbers(result, tmp_path, kind):
    result.animate(save=tmp_path / "RUN.HTML", kind=kind, seconds=1)
    page = (tmp_path / "RUN.HTML").read_text(encoding="utf-8")
    run = run_in(page)
    assert not re.search(r"https?:|(src|href)=\"(?!data:)", page)
    assert re.findall('title="(.*?)"', page) == ["Shift at round 300", "Corrupt at round 600"]
    assert run["rounds"][-1] == "Round 900"
    assert run["regrets"][1][-1] == f"{result.final('D-LinUCB', kind).mean():,.1f}"
    last = Image.open(io.BytesIO(base64.b64decode(run["frames"][-1].partition(",")[2])))
    assert painted(np.array(last.convert("RGB"), dtype=int), 1).any()


def test_labels_stay_text(tmp_path):
    result = bl.run(linear().env, {MARKUP: bl.policies.LinUCB()}, 20)
    assert len(frames_of(result, tmp_path)) == 12
    cell = result.animate(seconds=1)._repr_html_()
    page = html.unescape(re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', cell)[1])
    assert html.escape(MARKUP) in page and "<b>" not in page


def test_one_round_no_traces_and_a_loaded_file_can_be_replayed(result, tmp_path):
    sim = linear(replicates=1, traces=())
    sim.step(1)
    assert len(frames_of(sim.result(), tmp_path)) == 1
    result.save(tmp_path / "run.npz")
    assert np.array_equal(
        frames_of(bl.load(tmp_path / "run.npz"), tmp_path), frames_of(result, tmp_path)
    )


def test_random_instances_can_be_replayed(tmp_path):
    def instance(shift):
        sim = linear(replicates=1)
        sim.step(10)
        sim.shift(shift)
        sim.step(10)
        return sim.result()

    result = InstancesResult([instance([0, 1]), instance([-1, 0])])
    result.animate(save=tmp_path / "run.html", seconds=1)
    run = run_in((tmp_path / "run.html").read_text(encoding="utf-8"))
    assert run["regrets"][0][-1] == f"{result.final('LinUCB').mean():,.1f}"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"save": "run.mp4"}, "must end in .gif or .html"),
        ({"save": "nowhere/run.gif"}, "no existing folder"),
        ({"seconds": 0}, "seconds"),
        ({"kind": "eta"}, "kind must be one of"),
        ({"policies": ["UCB"]}, "policies must name"),
    ],
)
def test_bad_input_is_refused(result, options, cause):
    with pytest.raises((ValueError, OSError), match=cause):
        result.animate(**options)


def test_nothing_is_replayed_before_the_first_round():
    with pytest.raises(ValueError, match="before the first round"):
        linear().result().animate()


def test_an_interrupted_save_keeps_the_older_file(result, tmp_path, monkeypatch):
    def interrupted(file, *_):
        file.write(b"GIF")
        raise KeyboardInterrupt

    monkeypatch.setattr(animation_files, "write_gif", interrupted)
    (older := tmp_path / "run.gif").write_text("older")
    with pytest.raises(KeyboardInterrupt):
        result.animate(save=older, seconds=1)
    assert list(tmp_path.iterdir()) == [older] and older.read_text() == "older"
