"""Unique gains, cells, generic decoders, match against mismatch, and boosting."""

import json
import shutil

import numpy as np
import pytest
from analyses.trf.planted import SFREQ, delayed, epochs_of, fit, lag_matrix, planted
from scipy.signal import lfilter

import mindflay
from mindflay import DataError, UsageError
from mindflay.analyses.trf import boosting


def three_features(seed=0, effect=1.0, n_channels=4):
    """The response follows ``sound``, of which ``twin`` is a copy, and ``own``. It ignores ``useless``."""
    rng = np.random.default_rng(seed)
    sound, own, useless = rng.standard_normal((3, 5, 1, 400))
    eeg = [
        effect * (delayed(a, 3) + delayed(b, 6)) + rng.standard_normal((n_channels, 400))
        for a, b in zip(sound, own, strict=True)
    ]
    return {"sound": sound, "twin": 3 * sound, "own": own, "useless": useless, "eeg": eeg}


FEATURES = {"stimulus": "sound,twin,own,useless", "jobs": 1}


@pytest.mark.parametrize("model", ["ridge", "boosting"])
def test_only_a_feature_with_something_of_its_own_gains(model):
    gain = fit(three_features(), unique=True, model=model, **FEATURES)["gain"].mean("output")
    assert gain.sel(feature="own") == pytest.approx(np.sqrt(2 / 3) - np.sqrt(1 / 3), abs=0.03)
    assert np.abs(gain.sel(feature=["sound", "twin", "useless"])).max() < 0.005


def test_a_gain_is_the_difference_of_two_banded_runs():
    result = fit(three_features(), unique=True, model="banded", stimulus="sound,own", jobs=1)
    without = fit(three_features(), stimulus="sound", jobs=1)
    np.testing.assert_allclose(result["gain"].sel(feature="own"), result["score"] - without["score"], atol=1e-4)


def test_onsets_gain_nothing_from_a_response_to_the_envelope():
    rng = np.random.default_rng(0)
    envelope, useless = lfilter([1], [1, -0.85], rng.standard_normal((2, 5, 1, 1000)))
    eeg = [0.15 * delayed(trial, 4) + lfilter([1], [1, -0.85], rng.standard_normal((30, 1000))) for trial in envelope]
    fields = {"envelope": envelope, "onsets": np.maximum(np.diff(envelope, prepend=0), 0), "useless": useless}
    gain = fit(fields | {"eeg": eeg}, stimulus=list(fields), unique=True, jobs=1)["gain"].mean("output")
    assert gain.sel(feature="envelope") > 0.04
    assert gain.sel(feature="onsets") < 0.001


def test_gains_are_unbiased_on_noise():
    runs = [fit(three_features(seed, 0, 60), unique=True, lags="0,4", **FEATURES)["gain"] for seed in range(2)]
    gains = np.concatenate(runs, axis=1)
    errors = gains.std(axis=1) / np.sqrt(gains.shape[1])
    assert (np.abs(gains.mean(axis=1)) < 3.5 * errors).all()


def test_cells_share_one_duration_and_one_penalty():
    early, late = planted((300,) * 5, lag=2), planted((300,) * 8, lag=8, effect=0.3, seed=1)
    both = {name: early[name] + late[name] for name in early}
    epochs = epochs_of(**both, metadata={"noise_level": ["low"] * 5 + ["high"] * 8})
    result = fit(epochs, by="noise_level", predictions=True, jobs=1)
    assert result["weights"].mean("output").idxmax("lag").values.ravel().tolist() == [8 / SFREQ, 2 / SFREQ]
    assert len(set(result["plan"].values)) == 1
    assert json.loads(result["plan"].values[0])["duration"] == 30
    np.testing.assert_allclose(result["score"].sel(noise_level="low"), fit(early)["score"], atol=1e-6)
    assert mindflay.left_out(result)["name"].tolist() == ["10", "11", "12"]


def audience(effect, shared_noise=0.0, n_subjects=4, own_orders=True):
    """All hear five stories. ``shared_noise`` goes with a story in every subject, whatever its sound."""
    stories = planted((250,) * 5, n_channels=6, effect=effect)
    sounds = stories["sound"]
    tied = planted((250,) * 5, n_channels=40, effect=0, seed=99)["eeg"]
    subjects = []
    for seed in range(1, n_subjects + 1):
        rng = np.random.default_rng(seed)
        order = rng.permutation(5) if own_orders else range(5)
        eeg = [effect * delayed(sounds[i], 5) + shared_noise * tied[i] + rng.standard_normal((40, 250)) for i in order]
        subjects.append(epochs_of(sound=[sounds[i] for i in order], eeg=[10**seed * trial for trial in eeg]))
    return subjects


GENERIC = {"leave_subject_out": True, "direction": "backward", "lags": "0,7", "jobs": 1}


def test_a_generic_decoder_knows_neither_the_subject_nor_the_story():
    remembered = mindflay.trf(audience(0, shared_noise=1), **GENERIC)
    assert np.abs(remembered["score"]).max() < 0.08
    subjects = audience(0.2)
    subjects[0].data[:, 1:] *= -1
    result = mindflay.trf(subjects, **GENERIC)
    assert result["score"][0] < -0.5
    assert result["score"].attrs["dependent"] == 1


def test_generic_scores_are_tested_by_their_joint_null_and_the_model_serves_a_newcomer(tmp_path):
    *subjects, newcomer = audience(0.2, n_subjects=5)
    result = mindflay.trf(subjects, save_model=tmp_path / "model.nc", **GENERIC)
    with pytest.raises(DataError, match="joint null"):
        mindflay.cluster_test(result, var="score")
    assert mindflay.trf(newcomer, load_model=tmp_path / "model.nc")["score"] > 0.6
    with_null = mindflay.trf(subjects, permutations=30, **GENERIC)
    assert abs(with_null["null"].mean()) < 0.02
    assert mindflay.cluster_test(with_null, var="score")["p_value"].item() == pytest.approx(1 / 31)


def test_one_subject_under_two_names_cannot_train_itself(data, tmp_path):
    for name in ("sub-1", "sub-2"):
        for run in (1, 2):
            shutil.copy(data / "dtu-speech" / f"sub-01_run-0{run}.tfrecords", tmp_path / f"{name}_run-{run}.tfrecords")
    with pytest.raises(DataError, match="hold the same data"):
        mindflay.trf(tmp_path, sfreq=64, **GENERIC)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_matches_are_found_and_chance_is_one_half(direction):
    options = {"mismatch": "0.2,2", "direction": direction, "jobs": 1}
    accuracy = fit(planted((1000,) * 5, effect=0.2), **options)["match_accuracy"]
    assert 0.6 < accuracy[0] < 0.9 < accuracy[1]
    assert accuracy.attrs["chance"] == 0.5
    assert fit(planted((4000,) * 5, effect=0), **options)["match_accuracy"][0] == pytest.approx(0.5, abs=0.025)


def test_windows_that_do_not_fit_and_clashing_options_are_refused():
    with pytest.raises(DataError, match=r"Lower --mismatch to 2\.5"):
        fit(planted(), mismatch=5)
    with pytest.raises(UsageError, match="only sound"):
        fit(planted(), unique=True)
    for options in (
        {"unique": True, "direction": "backward"},
        {"features": "onsets"},
        {"model": "boosting", "penalty": 1},
    ):
        with pytest.raises(UsageError, match=r"[Ll]eave out"):
            fit(planted(), **options)


def boosted_on_signals(x, y, held_x, held_y):
    """Boosting as it is defined: try every step on the residuals."""
    weights = best = np.zeros(x.shape[1])
    steps = boosting.STEP * np.vstack([np.eye(len(weights)), -np.eye(len(weights))])
    lowest, waited = np.mean(held_y**2), 0
    while waited < boosting.PATIENCE:
        errors = np.mean((y[:, None] - x @ (weights + steps).T) ** 2, axis=0)
        if errors.min() >= np.mean((y - x @ weights) ** 2):
            break
        weights, waited = weights + steps[errors.argmin()], waited + 1
        if (error := np.mean((held_y - held_x @ weights) ** 2)) < lowest:
            best, lowest, waited = weights, error, 0
    return best


def test_boosting_is_the_descent_on_the_signals_and_is_sparse():
    fields = planted((400,) * 3, n_channels=1, n_features=2, effect=0.3)
    epochs = epochs_of(**fields, metadata={"role": [0, 1, 2]})
    found = fit(epochs, model="boosting", test_where="role == 2", validate_where="role == 1", jobs=1)
    basis = np.kron(boosting.hamming_basis(11, SFREQ), np.eye(2))
    xs = [lag_matrix(trial - trial.mean(axis=1, keepdims=True), range(11)) @ basis for trial in fields["sound"][:2]]
    xs, ys = [x - x.mean(axis=0) for x in xs], [trial[0] - trial.mean() for trial in fields["eeg"][:2]]
    x_sd, y_sd = xs[0].std(axis=0), ys[0].std()
    expected = basis @ (boosted_on_signals(xs[0] / x_sd, ys[0] / y_sd, xs[1] / x_sd, ys[1] / y_sd) / x_sd) * y_sd
    np.testing.assert_allclose(found["weights"].values.ravel(), expected, atol=1e-9)
    assert expected.max() > 0.3
    assert (expected == 0).any()


def test_boosting_decodes_real_speech_about_as_well_as_ridge(data):
    options = {"sfreq": 64, "direction": "backward", "tmax": 0.25, "normalise": "zscore", "mismatch": 2, "jobs": 1}
    result = mindflay.trf(data / "dtu-speech", model="boosting", **options)
    assert result["score"].item() > 0.8 * result["linear_score"].item() > 0.19
    assert result["match_accuracy"].item() > 0.65
