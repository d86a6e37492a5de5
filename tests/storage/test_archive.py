import dataclasses
import errno
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest

import banditlab as bl
from banditlab.simulation import saving
from tests.storage.samples import assert_identical, eventful, repack

pytestmark = pytest.mark.filterwarnings("ignore::banditlab.AssumptionWarning")


@pytest.fixture(scope="module")
def sim():
    return eventful()


@pytest.fixture
def path(tmp_path, sim):
    sim.save(tmp_path / "run.npz")
    return tmp_path / "run.npz"


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_foreign_files_are_refused(path):
    np.savez(other := io.BytesIO(), x=[1])
    for content in (b"a,b\n1,2\n", pickle.dumps({}), other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"run\.npz' is not a banditlab file"):
            bl.load(path)
    path.write_bytes(b"")
    with pytest.raises(ValueError, match="is empty"):
        bl.load(path)


def test_any_cut_or_flipped_bit_is_refused_or_harmless(path, sim):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for length in rng.integers(2, len(whole), 10):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"is damaged \(it is cut short"):
            bl.load(path)
    refused = 0
    for position in [*rng.integers(len(whole), size=60), *(-rng.integers(1, 800, 60))]:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            assert_identical(bl.load(path).result(), sim.result())
        except ValueError as error:
            assert "run.npz" in str(error)
            refused += 1
    assert refused > 60


def test_a_changed_state_never_reaches_compiled_code(path, sim):
    with np.load(path) as arrays:
        name = dict(json.loads(arrays["banditlab.json"])["state"]["dict"])["memory"]["stored"]
        repack(path, **{name: npy(arrays[name] ^ 255)})
    with pytest.raises(ValueError, match=r"is damaged .*checksum"):
        bl.load(path)
    assert_identical(bl.load(path, replay=True).result(), sim.result())


@pytest.mark.parametrize(
    "content",
    [
        npy(np.array([print], object)),
        npy(np.zeros(100)).replace(b"(100,), }       ", b"(9000000000,), }"),
        npy(np.zeros(100)).replace(b"'shape': (", b"'shape': '"),
    ],
    ids=["pickle", "false size", "bad header"],
)
def test_an_array_must_be_what_it_claims(path, content):
    repack(path, array_0=content)
    with pytest.raises(ValueError, match=r"is damaged \('array_0'"):
        bl.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format=4, version="9.0"), "newer banditlab: it has format 4.*'9.0'"),
        (lambda d: d["run"]["env"].update({"class": "envs.Later"}), "newer .* 'envs.Later'"),
        (lambda d: d["run"]["env"]["arguments"].update(later=1), "newer .* no argument 'later'"),
        (lambda d: d.update(format="1"), "damaged"),
        (lambda d: d.pop("results"), "damaged .it lacks 'results'"),
        (lambda d: d["run"].update(t=10**15), "damaged .its rounds"),
        (lambda d: d["run"].update(replicates=3), "damaged .an array has the shape"),
        (lambda d: d["run"].update(events=[1]), "damaged .events must be"),
        (lambda d: d["run"].update(horizon=5), "damaged .it has played past"),
        (lambda d: d["simulation"].update(record=[-1]), "damaged .record"),
    ],
)
def test_a_newer_or_senseless_document_gets_a_clear_error(path, change, message):
    repack(path, change)
    with pytest.raises(ValueError, match=message):
        bl.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d["run"].update(seed=5),
        lambda d: d["run"]["policies"][0].__setitem__(0, "another label"),
        lambda d: d["results"]["variation"]["array"].__setitem__(-1, 1e6),
        lambda d: d["sha256"].update(array_0="0" * 64),
        lambda d: d.update(version="0.1.0"),
        lambda d: d.pop("simulation"),
        lambda d: d.pop("digest"),
        lambda d: (d.pop("digest"), d.pop("version")),
    ],
)
def test_an_edit_is_noticed(path, change):
    repack(path, change, digest=False)
    with pytest.raises(ValueError, match=r"run\.npz' was edited"):
        bl.load(path, resume=False)


def test_a_file_that_was_only_zipped_again_opens(path, sim):
    repack(path, lambda d: d.update(run=dict(reversed(d["run"].items()))), digest=False)
    assert_identical(bl.load(path).result(), sim.result())


def test_what_is_nested_too_deeply_is_neither_saved_nor_opened(path, sim):
    policy, result = bl.policies.UCB(), sim.result()

    def with_policy(policy):
        return dataclasses.replace(result, policies={**result.policies, "UCB": policy})

    for _ in range(47):
        policy = bl.policies.OracleRestart(policy)
    with_policy(policy).save(path)
    with pytest.raises(ValueError, match="limit of 100 levels, so nothing was saved"):
        with_policy(bl.policies.OracleRestart(policy)).save(path)
    assert bl.load(path).policies["UCB"] == policy

    def wrap(document):
        pair = document["run"]["policies"][1]
        pair[1] = {"class": "policies.OracleRestart", "arguments": {"policy": pair[1]}}

    repack(path, wrap)
    with pytest.raises(ValueError, match="limit of 100 levels"):
        bl.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("banditlab.json", "[" * 10**6 + "]" * 10**6)
    with pytest.raises(ValueError, match="limit of 100 levels"):
        bl.load(path)


def test_a_run_too_long_to_play_again_is_refused(path, sim, monkeypatch):
    monkeypatch.setattr(saving, "MAX_ROUNDS", 159)
    with pytest.warns(UserWarning, match="max_rounds=160"):
        sim.save(path)
    assert bl.load(path, max_rounds=160).t == 40
    with pytest.raises(ValueError, match="160 rounds in all, past the limit of 159"):
        bl.load(path, max_rounds=159)

    def lengthen(document):
        document["run"]["t"] = document["results"]["rounds"]["array"][-1] = 10**14

    repack(path, lengthen)
    with pytest.raises(ValueError, match="past the limit of 1,000,000,000,000"):
        bl.load(path, replay=True)
    assert bl.load(path, resume=False).t == 10**14


def test_a_file_may_not_unpack_past_the_limit(path):
    repack(path, method=zipfile.ZIP_DEFLATED, padding=bytes(2_000_000))
    with pytest.raises(ValueError, match=r"past the limit of 1,000,000.*pass max_bytes=2_"):
        bl.load(path, max_bytes=1e6)
    repack(path, method=zipfile.ZIP_LZMA)
    with pytest.raises(ValueError, match="not packed as banditlab packs it"):
        bl.load(path)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(path, sim, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(failure)):
        sim.result().save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_bad_paths_are_named(path, sim):
    with pytest.raises(FileNotFoundError, match="no existing folder"):
        sim.save(path.parent / "missing" / "run.npz")
    with pytest.raises(IsADirectoryError, match="add a file's name"):
        sim.save(path.parent)
    with pytest.raises(TypeError, match="path must be"):
        bl.load(sim)


def test_saving_keeps_links_and_permissions(path, sim):
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    sim.result().save(link)
    assert link.is_symlink()
    assert isinstance(bl.load(path), bl.Result)
    assert path.stat().st_mode & 0o777 == 0o600


def test_every_new_file_has_the_newest_format(path, sim):
    for saved in (sim, sim.result()):
        saved.save(path)
        assert json.loads(np.load(path)["banditlab.json"])["format"] == 3
