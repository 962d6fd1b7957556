"""Circular targets."""

import numpy as np
import pytest
from decoding_data import epochs_of
from scipy.io import loadmat

import mindflay
from mindflay import DataError, UsageError

ANGLES = {"target": "angle", "circular": 180, "jobs": 1}


def oriented(seed, gain, kappa=0.0, n_times=4, n_trials=160, evoked=0.0):
    """Orientations in degrees, coded by the first two channels."""
    rng = np.random.default_rng(seed)
    radians = rng.vonmises(1, kappa, n_trials)
    data = rng.standard_normal((n_trials, 10, n_times)) + evoked * rng.standard_normal((10, n_times))
    data[:, :2] += gain * np.stack([np.cos(radians), np.sin(radians)], axis=1)[..., None]
    return epochs_of(data, metadata={"angle": np.degrees(radians) / 2, "radians": radians / 2})


def test_the_reaches_of_a_monkey(data):
    stored = loadmat(data / "reach" / "mihi_demo.mat")
    rates = stored["Yte"][:, (stored["Yte"] > 0).mean(axis=0) > 0.1].astype(float)
    degrees = np.degrees(np.arctan2(stored["Xte"][:, 1], stored["Xte"][:, 0]))
    epochs = epochs_of(rates[:, :, None], metadata={"angle": degrees})
    options = {"target": "angle", "circular": 360, "groups": "none", "channels": epochs.channels.names}
    raw = mindflay.decode(epochs, floor=False, **options)["score"]
    assert raw.item() == pytest.approx(0.7864, abs=5e-4)
    assert "not uniform" in raw.attrs["untestable"]
    assert 0.7 < mindflay.decode(epochs, **options)["score"].item() < raw.item()


@pytest.mark.parametrize("model", ["ridge", "iem"])
def test_angles_that_are_not_uniform_score_at_chance_on_noise(model):
    epochs = oriented(0, 0, kappa=1.5, n_times=300)
    result = mindflay.decode(epochs, model=model, **ANGLES)
    for name in {"score", "tuning"} & result.keys():
        values = result[name]
        assert (abs(values.mean("time")) < 3.5 * values.std("time") / np.sqrt(300)).all()
    if model == "ridge":
        assert mindflay.decode(epochs, metric="raw-cosine", **ANGLES)["score"].mean() > 0.3


@pytest.mark.parametrize("options", [{}, {"model": "iem"}, {"pca": 10}, {"backend": "sklearn"}])
def test_planted_orientations_are_decoded_in_their_own_unit(options):
    epochs = oriented(1, 8, n_times=2)
    result = mindflay.decode(epochs, decisions=True, **ANGLES | options)
    assert result["score"].min() > 0.9
    np.testing.assert_allclose(result["truth"][0], epochs.metadata["angle"] % 180)
    errors = (result["decision"] - result["truth"] + 90) % 180 - 90
    assert abs(errors).median() < 8


def test_the_inverted_encoding_model_is_fosters():
    rng = np.random.default_rng(2)
    bins = rng.permutation(np.arange(160) % 8)
    basis = np.abs(np.cos(np.pi * (np.arange(8) - bins[:, None]) / 8)) ** 7
    data = basis @ rng.standard_normal((8, 12)) + 0.2 * rng.standard_normal((160, 12))
    curves = []
    for test in np.split(np.arange(160), 5):
        train = np.setdiff1d(np.arange(160), test)
        centred = basis[train] - basis[train].mean(axis=0)
        weights = np.linalg.lstsq(centred, data[train] - data[train].mean(axis=0), rcond=1e-3)[0]
        responses = (data[test] - data[test].mean(axis=0)) @ np.linalg.pinv(weights, 1e-6)
        curves += [np.roll(own, 3 - true) for own, true in zip(responses, bins[test], strict=True)]
    epochs = epochs_of(data[:, :, None], metadata={"angle": 22.5 * bins})
    tuning = mindflay.decode(epochs, model="iem", groups="none", scale="none", **ANGLES)["tuning"]
    assert tuning.dims == ("subject", "offset", "time")
    assert tuning[0, :, 0].idxmax("offset") == 0
    np.testing.assert_allclose(tuning[0, :, 0], np.mean(curves, axis=0), atol=1e-4)


def test_an_evoked_response_does_not_hide_a_stable_code():
    epochs = oriented(3, 2, evoked=10)
    matrix = mindflay.generalize(epochs, **ANGLES)["score"][0]
    np.testing.assert_allclose(np.diagonal(matrix), mindflay.decode(epochs, **ANGLES)["score"][0], atol=1e-4)
    assert matrix.min() > 0.7


def test_the_null_of_angles_lies_at_chance():
    result = mindflay.decode(oriented(4, 2, kappa=1), permutations=40, **ANGLES)
    assert abs(result["null"].mean()) < 0.04
    assert result["score"].min() > result["null"].max()


@pytest.mark.parametrize("model", ["ridge", "iem"])
def test_patterns_of_the_cosine_and_the_sine(model):
    pattern = mindflay.patterns(oriented(5, 3, n_trials=400), model=model, **ANGLES)["pattern"]
    assert pattern["contrast"].values.tolist() == ["cos angle", "sin angle"]
    np.testing.assert_allclose(1e6 * pattern[0].mean("time"), 3 * np.eye(2, 10), atol=0.2 if model == "ridge" else 0.7)


def test_a_period_in_the_wrong_unit_is_refused():
    epochs = oriented(6, 0)
    with pytest.raises(DataError, match="If these are radians"):
        mindflay.decode(epochs, target="radians", circular=180)
    with pytest.raises(DataError, match="If these are degrees"):
        mindflay.decode(epochs, target="angle", circular=np.pi)
    with pytest.raises(UsageError, match="--circular PERIOD"):
        mindflay.decode(epochs, target="angle", model="iem")


def test_floor_equates_the_subjects_trials_of_a_target():
    subjects = {"sub-1": oriented(7, 1, n_trials=90), "sub-2": oriented(8, 1, n_trials=60)}
    subjects["sub-2"].metadata.loc[:9, "angle"] = np.nan
    result = mindflay.decode(mindflay.floor(subjects, target="angle"), **ANGLES)
    assert result["n_trials"].values.ravel().tolist() == [50, 50]
