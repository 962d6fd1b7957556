"""Continuous recordings of one stimulus, correlated components and multiway CCA."""

import mne
import numpy as np
import pytest
from scipy import linalg
from scipy.signal import lfilter

import mindflay
from mindflay import DataError, UsageError

MODELS = ("corrca", "mcca")


def red(rng, shape, memory=0.9):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(shape))


def listeners(rng, n_subjects=6, n_channels=8, n_times=2000, gain=0.5, same_maps=True, memory=0.9):
    """(subject, channel, time) samples, the shared source, and each subject's map of it."""
    source = red(rng, n_times)
    maps = np.tile(
        rng.standard_normal((1 if same_maps else n_subjects, n_channels)), (n_subjects if same_maps else 1, 1)
    )
    return red(rng, (n_subjects, n_channels, n_times), memory) + gain * maps[..., None] * source, source, maps


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])


@pytest.mark.parametrize(("model", "same_maps"), [("corrca", True), ("mcca", True), ("mcca", False)])
def test_a_shared_source_is_recovered_with_its_topography(model, same_maps):
    data, source, maps = listeners(np.random.default_rng(0), n_times=6000, same_maps=same_maps)
    result = mindflay.fuse(data * 1e-6, model=model, components=3)
    first = result.sel(component=1)
    assert correlation(first["course"].mean("subject").values.ravel(), source) > 0.93
    assert min(map(correlation, first["topography"].values, maps)) > 0.9
    applied = first["filter"].values[0] @ data[0] * 1e-6
    assert correlation(applied, first["course"].values[0].ravel()) > 0.9999
    assert applied.std() == pytest.approx(1, abs=0.001)
    assert (mindflay.cluster_test(result)["p_value"] <= 0.05).values.tolist() == [True, False, False]


def test_corrca_equals_its_formula_on_the_earlier_parts():
    data = listeners(np.random.default_rng(1))[0]
    scaled = data / np.sqrt(data.var(axis=2).mean(axis=1))[:, None, None]
    parts = [mne.filter.detrend(part) for part in np.split(scaled, 5, axis=2)]
    expected = np.zeros(6)
    for index in range(1, 5):
        past = np.concatenate(parts[:index], axis=2)
        within = sum(x @ x.T for x in past)
        between = sum(x @ y.T for i, x in enumerate(past) for j, y in enumerate(past) if i != j)
        shared = linalg.eigh(between, 0.9 * within + 0.1 * np.trace(within) / 8 * np.eye(8))[1][:, -1]
        courses = shared @ parts[index]
        courses /= courses.std(axis=1, keepdims=True)
        expected += [np.corrcoef(own, courses.sum(axis=0) - own)[0, 1] / 4 for own in courses]
    np.testing.assert_allclose(mindflay.fuse(data, model="corrca")["isc"].sel(component=1), expected, atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_slow_noise_and_a_shared_trend_are_not_significant(model):
    rng, exceeded, means = np.random.default_rng(0), [], []
    for _ in range(30):
        data = listeners(rng, 5, 6, 600, gain=0)[0] + 3 * rng.standard_normal((6, 1)) * np.linspace(-1, 1, 600)
        result = mindflay.fuse(data, model=model, components=4, permutations=19, jobs=1).mean("subject")
        exceeded += list((result["isc"] > result["null"].max("permutation")).values)
        means.append(result["isc"].mean())
    assert np.mean(exceeded) < 0.1
    assert np.mean(means) == pytest.approx(0, abs=0.02)


@pytest.fixture
def raw_files(tmp_path):
    """Recordings in which the stimulus starts at different times, with a bad stretch and a bad channel."""
    rng = np.random.default_rng(0)
    names = ["Fz", "Cz", "Pz", "Oz", "C3", "C4", "P3", "P4"]
    for index, samples in enumerate(listeners(rng, gain=1)[0]):
        lead = 100 + 37 * index
        padded = np.hstack([red(rng, (8, lead)), samples, red(rng, (8, 50))])
        padded[:, lead + 500 : lead + 520] += 500
        raw = mne.io.RawArray(1e-5 * padded, mne.create_info(names, 50, "eeg"), verbose=False)
        raw.set_annotations(mne.Annotations([lead / 50, (lead + 499) / 50], [0, 0.44], ["film", "BAD_move"]))
        raw.info["bads"] = ["Oz"] * (index == 0)
        raw.set_montage("easycap-M1").save(tmp_path / f"sub-{index}_raw.fif", verbose=False)
    return sorted(tmp_path.glob("*.fif"))


def test_raw_recordings_are_aligned_at_an_event_from_a_shell(raw_files, shell, tmp_path):
    shell("mindflay fuse sub-*_raw.fif --model corrca --components 2 --onset film --tmax 39 -o isc.nc")
    shell("mindflay cluster-test isc.nc -o test.nc && mindflay report isc.nc test.nc -o report.html")
    result = mindflay.read(tmp_path / "isc.nc")
    assert result["isc"].sel(component=1).min() > 0.8
    assert result["topography"].sel(channel="Oz", component=1).isnull().values.tolist() == [True] + [False] * 5
    assert "marked bad" in result.attrs["notes"]
    assert "Parra" in (tmp_path / "report.html").read_text()


def test_a_generator_is_fitted_to_continuous_recordings_too(raw_files):
    result = mindflay.fuse(raw_files, onset="film", tmax=8, components=1, l1=0, l2=0.1)
    assert np.corrcoef(result["mixing"].values.reshape(6, -1)).min() > 0.7


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, DataError, "--onset names the event"),
        ({"onset": "flim"}, DataError, "Did you mean 'film'"),
        ({"onset": "film", "tmax": 0.5}, DataError, "holding some out"),
        ({"onset": "film", "tmax": 30, "components": 20}, UsageError, "7 sensors"),
        ({"restarts": 3}, UsageError, "--restarts is for spca"),
        ({"components": "1:3"}, UsageError, "one number"),
        ({"model": "aa", "permutations": 5}, UsageError, "for corrca and mcca"),
    ],
)
def test_what_cannot_work_is_named(raw_files, options, error, message):
    with pytest.raises(error, match=message):
        mindflay.fuse(raw_files, **{"model": "mcca"} | options)


def test_the_figure_keeps_modalities_apart_and_shows_the_generator():
    rng = np.random.default_rng(0)
    data = {kind: listeners(rng, 3, n_times=60)[0] for kind in ("eeg", "mag")}
    figure = mindflay.plot(mindflay.fuse(data, components=1, l1=0.01, l2=0.1, holdout="none"))
    labels = {ax.get_ylabel() for ax in figure.axes}
    assert {"Component 1 (eeg)", "Component 1 (mag)", "Generator"} <= labels
