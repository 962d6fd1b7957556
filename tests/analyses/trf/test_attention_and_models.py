"""Networks on lagged signals, attention decoding, and saved models."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from analyses.trf.planted import SFREQ, delayed, epochs_of, fit, planted

import mindflay
from mindflay import DataError, UsageError
from mindflay.analyses.trf import decisions
from mindflay.plugins import loader

QUICK = {"model": "mlp", "hidden_units": "16", "steps": 150, "learning_rate": 0.02, "batch_size": 128, "folds": 3}


def rectified(seed=0):
    rng = np.random.default_rng(seed)
    sound = list(rng.standard_normal((3, 1, 600)))
    return {"sound": sound, "eeg": [1e-5 * (abs(delayed(s, 2)) + 0.3 * rng.standard_normal((2, 600))) for s in sound]}


def cocktail(effect=0.25, seed=0):
    """Six trials of 40 s. Attention switches halfway, starting with either speaker."""
    rng = np.random.default_rng(seed)
    first, second = rng.standard_normal((2, 6, 1, 2000))
    label = [np.repeat([[i % 2, 1 - i % 2]], 1000, axis=1) for i in range(6)]
    heard = np.where(label, second, first)
    eeg = [effect * delayed(trial, 4) + rng.standard_normal((4, 2000)) for trial in heard]
    return {"sound": list(first), "sound2": list(second), "label": label, "eeg": eeg}


SPEAKERS = {"stimulus": "sound", "competing": "sound2", "attended": "label"}


@pytest.mark.parametrize(
    ("backend", "more"), [("torch", {"loss": "pearson", "batch_norm": True, "dropout": 0.1}), ("tensorflow", {})]
)
def test_networks_beat_ridge_on_a_nonlinear_response(backend, more):
    result = fit(rectified(), lags=(0, 3), backend=backend, predictions=True, **QUICK | more)
    assert result["score"].min() > 0.8
    assert result["linear_score"].max() < 0.15
    assert float(result["prediction"].std()) == pytest.approx(0.6e-5, rel=0.2)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setattr(loader, "find_spec", lambda name: None)
    monkeypatch.setattr(loader, "sys", type("NothingImported", (), {"modules": {}}))
    for options in ({"model": "mlp", "backend": "torch"}, {"dnn_regressor": "tf"}):
        with pytest.raises(UsageError, match=r"pip install '\.\[(torch|tensorflow)\]'"):
            fit(planted(), **options)


@pytest.mark.parametrize("options", [{"direction": "backward"}, {}, {"model": "cca", "direction": "backward"}])
def test_an_attention_switch_is_tracked(options):
    result = fit(cocktail(), windows="1,4,60", folds=3, **SPEAKERS | options)
    accuracy = result["accuracy"]
    assert 0.9 < accuracy.sel(rule="wta", window=1) < accuracy.sel(rule="wta", window=4) + 0.02
    assert result["d_prime"].sel(window=4) > result["d_prime"].sel(window=1) > 1.5
    assert result["n_windows"].values.tolist() == [6 * 79, 6 * 19, 0]
    for ends, first_attended in ((slice(5, 20), [1, 0] * 3), (slice(25, 40), [0, 1] * 3)):
        belief = result["attention"].sel(window_end=ends).mean("window_end")
        np.testing.assert_allclose(belief, np.tile(first_attended, (3, 1)), atol=0.2)


def test_smoothing_rules_help_when_windows_are_noisy():
    result = fit(cocktail(0.08), direction="backward", windows="1", **SPEAKERS)
    wta, stepped, state_space = result["accuracy"].values[:, 0]
    assert min(stepped, state_space) > wta > 0.65


@pytest.mark.parametrize("reducer", ["lda", "mean-squared", "second"])
def test_attention_is_at_chance_on_noise(reducer):
    result = fit(cocktail(0), windows="0.5", reducer=reducer, **SPEAKERS)
    assert result["accuracy"].sel(rule="wta") == pytest.approx(0.5, abs=0.06)
    assert abs(result["d_prime"]) < 0.15


def test_decisions_never_see_the_test_labels():
    fields = cocktail()
    flipped = fields | {"label": [1 - label if i < 2 else label for i, label in enumerate(fields["label"])]}
    first, second = (fit(each, windows="1", folds=3, **SPEAKERS)["attention"] for each in (fields, flipped))
    np.testing.assert_allclose(first[:, :2], second[:, :2], atol=1e-9)


def test_the_attended_speaker_may_be_a_column():
    fields = {name: [trial[:, :1000] for trial in trials] for name, trials in cocktail().items()}
    by_column = fit(epochs_of(metadata={"side": [0, 1] * 3}, **fields), **SPEAKERS | {"attended": "side"})
    xr.testing.assert_allclose(by_column["accuracy"], fit(fields, **SPEAKERS)["accuracy"])
    with pytest.raises(DataError, match="must be 0 where"):
        fit(epochs_of(metadata={"side": [1, 2] * 3}, **fields), **SPEAKERS | {"attended": "side"})


def test_the_rules_follow_their_definitions():
    leads = np.array([1.0, 2, 1, 1, 1, -1, -3, -1, -1, 0])
    assert decisions.stepped(leads).tolist() == [0.6, 0.7, 0.8, 0.9, 0.9, 0.8, 0.7, 0.6, 0.5, 0.5]
    belief, expected = np.array([0.5, 0.5]), []
    for lead in leads:
        belief = belief @ [[0.9, 0.1], [0.1, 0.9]] * np.exp(-((lead - np.array([0.6, -0.6])) ** 2) / 2) ** 0.5
        expected.append(belief[0] / belief.sum())
    np.testing.assert_allclose(decisions.state_space(leads, 1.2, 0.1), expected)


@pytest.mark.parametrize(
    "options", [{}, {"direction": "backward"}, {"model": "cca", "direction": "backward"}, QUICK | {"backend": "torch"}]
)
def test_a_saved_model_predicts_as_it_did_when_held_out(tmp_path, options):
    epochs = epochs_of(metadata={"n": range(6)}, **planted())
    fitted = fit(epochs, test_where="n == 5", save_model=tmp_path / "m.nc", predictions=True, **options)
    reordered = epochs.take([5]).pick(epochs.channels.names[::-1])
    applied = fit(reordered, load_model=tmp_path / "m.nc", predictions=True)
    np.testing.assert_allclose(applied["score"], fitted["score"], atol=1e-4)
    np.testing.assert_allclose(applied["prediction"][0], fitted["prediction"][5], atol=1e-3)
    assert applied["score"].max() > 0.6


def test_a_saved_model_decodes_attention_and_needs_no_stimulus_to_predict(tmp_path):
    fit(cocktail(), direction="backward", windows="2", save_model=tmp_path / "m.nc", **SPEAKERS)
    new = cocktail(seed=1)
    assert fit(new, load_model=tmp_path / "m.nc", **SPEAKERS)["accuracy"].sel(rule="wta") > 0.95
    blind = fit({"eeg": new["eeg"]}, load_model=tmp_path / "m.nc")
    assert np.corrcoef(blind["prediction"][0, 0, :1000], new["sound"][0][0, :1000])[0, 1] > 0.35


def test_saved_models_are_checked(tmp_path):
    path, fields = tmp_path / "m.nc", planted()
    fewer = epochs_of(**fields).pick(["sound", "eeg1", "eeg2", "eeg3"])
    mindflay.trf({"a": epochs_of(**fields), "b": fewer}, direction="backward", save_model=path)
    assert mindflay.trf({"b": fewer}, load_model=path)["score"] > 0.7
    for source, words in (({"c": fewer}, "none is for c"), ({"a": fewer}, "needs the channels eeg0")):
        with pytest.raises(DataError, match=words):
            mindflay.trf(source, load_model=path)
    with pytest.raises(DataError, match="is for 50 Hz"):
        mindflay.trf({"a": epochs_of(sfreq=2 * SFREQ, **fields)}, load_model=path)
    saved = xr.load_dataset(path)
    assert saved.attrs["format_version"] == 2
    saved.assign_attrs(format_version=99).to_netcdf(path)
    with pytest.raises(DataError, match="format version 99"):
        fit(fields, load_model=path)


def test_a_model_of_format_version_1_still_applies():
    """The file holds a backward ridge model, with attention decisions, that was fitted to ``cocktail()``."""
    applied = fit(cocktail(seed=1), load_model=Path(__file__).parents[2] / "fixtures/model-v1.nc", **SPEAKERS)
    assert applied["score"].item() == pytest.approx(0.5 / np.sqrt(1.25), abs=0.02)
    assert applied["accuracy"].sel(rule="wta") > 0.95
