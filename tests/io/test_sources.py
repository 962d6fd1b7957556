"""Source estimates and source spaces, against MNE."""

import mne
import numpy as np
import pytest
from source_data import N_VERTICES, estimate, saved_space, surface_space

import mindflay
from mindflay.data.selection import unusable_channels
from mindflay.data.vertices import source_channels
from mindflay.errors import DataError, UsageError
from mindflay.io.inputs.adjacency import neighbours_of


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def channels_of(space):
    parts = ["lh", "rh"] if space.kind == "surface" else ["vol"]
    return source_channels({part: own["vertno"] for part, own in zip(parts, space, strict=True)})


KINDS = {
    "surface": mne.SourceEstimate(noise(5, 7), [np.array([2, 10, 31]), np.array([0, 7])], -0.1, 0.004),
    "one hemisphere": mne.SourceEstimate(noise(3, 7), [np.array([], int), np.array([0, 7, 9])], 0, 1 / 600.615),
    "volume": mne.VolSourceEstimate(noise(4, 7), [np.array([5, 6, 90, 100])], -0.1, 0.004),
    "mixed": mne.MixedSourceEstimate(noise(4, 7), [np.array([1]), np.array([1]), np.array([1, 2])], -0.1, 0.004),
}


@pytest.mark.parametrize(
    ("kind", "stored", "copy"),
    [
        ("surface", "a-lh.stc", "b-lh.stc"),
        ("surface", "a-rh.stc", "b-stc.h5"),
        ("surface", "a-stc.h5", "b-lh.stc"),
        ("one hemisphere", "a-lh.stc", "b-rh.stc"),
        ("volume", "a-vl.stc", "b-vl.stc"),
        ("volume", "a-stc.h5", "b-stc.h5"),
        ("mixed", "a-stc.h5", "b-stc.h5"),
    ],
)
def test_an_estimate_comes_back_to_mne_as_it_left(tmp_path, kind, stored, copy):
    original = KINDS[kind]
    original.save(tmp_path / "a", ftype="h5" if stored.endswith("h5") else "stc", verbose="error")
    epochs = mindflay.read(tmp_path / stored)
    assert epochs.is_average
    np.testing.assert_array_equal(epochs.data[0], original.data)
    np.testing.assert_allclose(epochs.times, original.times, atol=1e-9)

    mindflay.write(epochs, tmp_path / copy)
    back = mne.read_source_estimate(tmp_path / copy)
    assert type(back) is type(original)
    assert list(map(list, back.vertices)) == list(map(list, original.vertices))
    np.testing.assert_array_equal(back.data, original.data)
    np.testing.assert_allclose(back.times, original.times, atol=1e-7)


def test_names_give_subjects_and_conditions_and_a_pair_counts_once(tmp_path):
    names = ["sub-01_task-x_faces+dSPM", "sub-01_task-x_houses+dSPM", "sub-02_task-x_faces+dSPM"]
    for seed, name in enumerate(names):
        estimate(noise(20, 30, seed=seed)).save(tmp_path / name, verbose="error")
    for source in (tmp_path, tmp_path / "*.stc", tmp_path / "*-lh.stc"):
        events = {each.subject: list(each.trials["event"]) for each in mindflay.read(source)}
        assert events == {"sub-01": ["faces/dSPM", "houses/dSPM"], "sub-02": ["faces/dSPM"]}


def test_lists_and_generators_are_trials_and_a_dictionary_holds_conditions():
    values = noise(6, 10, 4)
    for source in (list(map(estimate, values)), (estimate(each.astype(float)) for each in values)):
        epochs = mindflay.read((source, list("ababab")))
        assert not epochs.is_average
        assert list(epochs.trials["event"]) == list("ababab")
        np.testing.assert_array_equal(epochs.data, values)
    averages = mindflay.read({"anna": {"faces": estimate(values[0]), "houses": estimate(values[1])}})
    assert averages.is_average
    assert list(averages.trials["event"]) == ["faces", "houses"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([estimate(noise(10, 4)), estimate(noise(12, 4))], "1 and 2 have different vertices"),
        ([estimate(noise(10, 4)), estimate(noise(10, 4), tmin=0)], "1 and 2 have different times"),
        (estimate(noise(10, 4) * 1j), "complex"),
        (mne.VectorSourceEstimate(noise(2, 3, 4), [np.array([0]), np.array([0])], 0, 1), "three directions"),
    ],
)
def test_estimates_that_cannot_be_used_are_refused(source, cause):
    with pytest.raises(DataError, match=cause):
        mindflay.read(source)


def test_broken_files_name_the_cause(tmp_path):
    estimate(noise(20, 9)).save(tmp_path / "a", verbose="error")
    left = tmp_path / "a-lh.stc"
    right = tmp_path / "a-rh.stc"
    right.write_bytes(right.read_bytes()[:-44])
    with pytest.raises(DataError, match="cut short"):
        mindflay.read(left)
    right.unlink()
    with pytest.raises(DataError, match=r"a-rh\.stc, is missing"):
        mindflay.read(left)
    with pytest.raises(DataError, match="does not tell a surface from a volume"):
        mindflay.read(left.rename(tmp_path / "a.stc"))


def test_strong_vertices_are_not_taken_for_loose_electrodes():
    values = noise(20, 40, 30)
    values[:, 3] *= 100
    assert not unusable_channels(mindflay.read(list(map(estimate, values))))
    assert list(unusable_channels(mindflay.Epochs.from_arrays(values))) == ["ch4"]


def assert_neighbours_equal_mnes(path):
    space = mne.read_source_spaces(path, verbose="error")
    expected = mne.spatial_src_adjacency(space, verbose="error").tocsr().astype(bool)
    expected.setdiag(False)
    assert (neighbours_of(channels_of(space), str(path), None) != expected).nnz == 0


def test_neighbours_equal_mnes_on_a_surface_with_holes(tmp_path):
    space = surface_space(2)
    space[0]["inuse"][[3, 50, 51]] = 0
    space[0].update(vertno=np.flatnonzero(space[0]["inuse"]), nuse=space[0]["inuse"].sum())
    space.save(tmp_path / "holes-src.fif", verbose="error")
    assert_neighbours_equal_mnes(tmp_path / "holes-src.fif")


@pytest.mark.parametrize("name", ["small-src.fif.gz", "fsaverage-vol7-nointerp-src.fif.gz"])
def test_neighbours_equal_mnes_in_real_source_spaces(data, name):
    assert_neighbours_equal_mnes(data / "source" / name)


def test_a_real_estimate_equals_mnes(data):
    path = data / "source" / "fsaverage_audvis_trunc-meg-lh.stc"
    np.testing.assert_array_equal(mindflay.read(path).data[0], mne.read_source_estimate(path).data)


def test_neighbours_follow_the_names_in_any_order(tmp_path):
    path = str(saved_space(tmp_path / "a-src.fif"))
    channels = channels_of(surface_space())
    some = np.random.default_rng(0).permutation(2 * N_VERTICES)[:70]
    whole = neighbours_of(channels, path, None).toarray()
    np.testing.assert_array_equal(neighbours_of(channels.take(some), path, None).toarray(), whole[np.ix_(some, some)])


def test_a_source_space_that_does_not_fit_is_refused(tmp_path):
    channels = channels_of(surface_space())
    with pytest.raises(DataError, match=r"coarse-src.fif.*\(12 lh, 12 rh\) does not fit the data \(42 lh, 42 rh\)"):
        neighbours_of(channels, str(saved_space(tmp_path / "coarse-src.fif", 0)), None)
    with pytest.raises(DataError, match="is finer than that of the data"):
        neighbours_of(channels, str(saved_space(tmp_path / "fine-src.fif", 2)), None)
    with pytest.raises(UsageError, match="Give its source space"):
        neighbours_of(channels, None, None)
    with pytest.raises(UsageError, match="no such file"):
        neighbours_of(channels, "biosemi64", None)
    mne.io.write_info(tmp_path / "info.fif", mne.create_info(2, 100.0, "eeg"))
    with pytest.raises(DataError, match="holds no source space"):
        neighbours_of(channels, str(tmp_path / "info.fif"), None)
    sensors = mindflay.Epochs.from_arrays(noise(2, 3, 4))
    with pytest.raises(UsageError, match="these channels are sensors"):
        neighbours_of(sensors.channels, str(tmp_path / "fine-src.fif"), None)
    with pytest.raises(UsageError, match="these channels are sensors"):
        mindflay.write(sensors, tmp_path / "sensors.stc")
    assert not list(tmp_path.glob("sensors*"))
