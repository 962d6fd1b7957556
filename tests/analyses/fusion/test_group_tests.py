"""`fuse | cluster-test`: right, or refused."""

from dataclasses import replace

import numpy as np
import pytest
from analyses.fusion.planted import TIMES, bumps, recording, smooth_noise, sources, study

import mindflay
from mindflay import DataError, UsageError, cluster_test, fuse

FIXED = {"components": 2, "l1": 0.01, "l2": 0.1, "tolerance": 1e-4, "jobs": 1}
REFUSAL = (DataError, UsageError)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def averages(rng, n_subjects, counts, noise, effect=0.0):
    """Averages with one response, which is larger by ``effect`` in B. ``noise`` is the SD of each average."""
    gains = np.array([1, 1 + effect])[:, None, None]
    subjects = {}
    for index in range(n_subjects):
        response = rng.standard_normal((8, 2)) @ bumps([0.1, 0.3], 0.04)
        values = gains * response + np.reshape(noise, (2, 1, 1)) * smooth_noise(rng, 2, 8, len(TIMES))
        subjects[f"sub-{index:03d}"] = recording(values, n_averaged=counts)
    return subjects


def largest_t(mixing):
    differences = mixing.diff("condition")
    standard_error = differences.std("subject", ddof=1) / np.sqrt(mixing.sizes["subject"])
    return float(np.abs(differences.mean("subject") / standard_error).max())


@pytest.mark.parametrize(
    ("counts", "settings"),
    [
        ([120, 30], FIXED),
        ([40, 40], FIXED),
        ([1, 1], FIXED | {"tmin": 0}),
        ([120, 30], {"model": "aa", "components": 3, "tolerance": 1e-3}),
        ([120, 30], {"model": "daa", "components": 3, "tolerance": 1e-3}),
    ],
)
def test_a_noisier_average_does_not_differ_whatever_counts_are_stated(rng, counts, settings):
    """With 150 subjects, a bias far too small for a usual study would show."""
    result = fuse(averages(rng, 150, counts, noise=[1, 2]), **settings)
    assert largest_t(result["mixing"]) > 6
    assert largest_t(result["contrast_mixing"]) < 4


def test_oddball_averages_show_a_larger_response(rng):
    result = fuse(averages(rng, 12, [120, 30], noise=[0.5, 1], effect=0.6), **FIXED)
    p_values = cluster_test(result, contrast="B,A", permutations=500, jobs=1)["p_value"]
    assert p_values.sel(time=slice(0.05, 0.35)).min() < 0.01
    assert p_values.sel(time=slice(0.45, None)).min() > 0.05


@pytest.mark.parametrize("order", ["rising", "blocks"])
def test_a_response_that_drifts_is_no_difference_between_conditions(rng, order):
    position = np.linspace(0, 1, 48)
    subjects = {}
    for index in range(40):
        is_b = rng.random(48) < 0.2 + 0.6 * position if order == "rising" else np.arange(48) // 6 % 2 == 1
        response = rng.standard_normal((6, 2)) @ bumps([0.1, 0.3], 0.04)
        trials = (1 + 2 * position)[:, None, None] * response + smooth_noise(rng, 48, 6, len(TIMES))
        subjects[f"sub-{index}"] = recording(trials, np.where(is_b, "B", "A"))
    assert largest_t(fuse(subjects, **FIXED)["contrast_mixing"]) < 4.5


def test_trials_that_were_sorted_by_condition_are_halved_as_they_were_recorded(rng):
    epochs = study(rng, 1, trials=(20, 20), interleaved=True)["sub-00"]
    epochs = replace(epochs, trials=epochs.trials.assign(onset=100 * np.arange(40)))
    as_recorded = fuse(epochs, **FIXED)
    by_condition = fuse(epochs.take(np.argsort(epochs.trials["event"].to_numpy(), kind="stable")), **FIXED)
    assert by_condition.attrs["contrast_method"] == "held-out trials"
    np.testing.assert_allclose(by_condition["contrast_mixing"], as_recorded["contrast_mixing"], atol=1e-6)


def test_circular_tests_are_refused(rng):
    subjects = study(rng, 6)
    result = fuse(subjects, **FIXED)
    assert all({"chance", "untestable"} & variable.attrs.keys() for variable in result.data_vars.values())
    for settings in ({}, {"var": "mixing"}, {"contrast": "A"}, {"pick": "condition=A"}):
        with pytest.raises(REFUSAL, match="even in pure noise"):
            cluster_test(result, **settings)
    with pytest.raises(REFUSAL, match="even in pure noise"):
        cluster_test(fuse(subjects, classes="A", **FIXED))
    with pytest.raises(REFUSAL, match="describes the fit"):
        cluster_test(result, var="explained_variance")


def test_groups_are_compared_only_at_like_counts_and_in_one_decomposition(rng):
    def compared(first, second):
        return cluster_test({"a": first, "b": second}, design="independent", permutations=100, jobs=1)

    def groups(counts):
        subjects = [averages(rng, 1, [n, n], noise=[2 / np.sqrt(n)] * 2)["sub-000"] for n in counts]
        result = fuse({f"sub-{index:02d}": epochs for index, epochs in enumerate(subjects)}, **FIXED)
        return result.isel(subject=slice(8)), result.isel(subject=slice(8, None))

    with pytest.raises(REFUSAL, match="trials per average"):
        compared(*groups([80] * 8 + [30] * 8))
    first, second = groups(rng.integers(35, 45, 16))
    assert compared(first, second)["p_value"].min() > 0.05
    with pytest.raises(REFUSAL, match="components"):
        compared(first, groups([40] * 16)[1])


def test_noise_is_that_of_a_single_trial(rng):
    trials = rng.standard_normal((10, 1)) * bumps([0.2]) * 9 + 3 * rng.standard_normal((50, 10, len(TIMES)))
    labels = ["A"] * 4 + ["B"]
    assert fuse(recording(trials, labels * 10), **FIXED)["noise"].item() == pytest.approx(3, rel=0.1)
    means = recording(np.stack([trials[:40].mean(axis=0), trials[40:].mean(axis=0)]), n_averaged=[40, 10])
    assert fuse(means, **FIXED)["noise"].item() == pytest.approx(3, rel=0.15)


def test_a_deviant_channel_costs_only_its_own_subject(rng):
    subjects = study(rng)
    subjects["sub-01"].data[:, 5] = 30 * rng.standard_normal((2, len(TIMES)))
    result = fuse(subjects, **FIXED)
    assert np.argwhere(result["topography"].isnull().all("component").values).tolist() == [[1, 5]]
    assert mindflay.left_out(result)[["subject", "name"]].values.tolist() == [["sub-01", "eeg5"]]
    assert fuse(subjects, channels="eeg,eeg5", **FIXED)["topography"].notnull().all()


def test_a_deviant_sensor_of_an_array_keeps_its_place(rng):
    (data,), *_ = sources(rng)
    clean = fuse(np.delete(data, 5, axis=1), **FIXED)["topography"]
    data[:, 5] = 30 * data.std() * rng.standard_normal(data[:, 5].shape)
    result = fuse(data, **FIXED)
    assert result["topography"][..., 5].isnull().all()
    np.testing.assert_allclose(np.delete(result["topography"].values, 5, axis=2), clean, atol=1e-9)
    assert mindflay.left_out(result)["name"].tolist() == ["ch6"] * 4
    assert fuse(data, channels="*,ch6", **FIXED)["topography"].notnull().all()


def test_there_are_no_more_components_than_sensors_unless_asked(rng):
    (data,), *_ = sources(rng, n_sensors=4)
    settings = {"l1": 0, "l2": 0.1}
    assert fuse(data, **settings).sizes["component"] == 4
    assert fuse(data, mixing="group", **settings).sizes["component"] == 5
    assert "only 4 sensors" in fuse(data, components=5, **settings).attrs["notes"]
