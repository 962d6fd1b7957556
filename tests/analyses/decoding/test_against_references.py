"""Every model, metric and scaling against scikit-learn and MNE on the same folds."""

from functools import partial
from itertools import combinations

import mne
import numpy as np
import pytest
from decoding_data import REFERENCES, epochs_of, planted
from hypothesis import given
from hypothesis import strategies as st
from mne.decoding import GeneralizingEstimator, Scaler, SlidingEstimator, cross_val_multiscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mindflay
from mindflay.analyses.decoding.metrics import Fold, auc
from mindflay.compute.arrays import ArrayBackend
from mindflay.plugins.builtin.numpy_arrays import NumpyArrays
from mindflay.trials.folds import contiguous_folds
from mindflay.trials.timeline import combined

plain_decode = partial(mindflay.decode, groups="none")
plain_generalize = partial(mindflay.generalize, groups="none")


def pairwise_auc(model, x, truth):
    """Hand and Till's AUC, on the difference of each pair's decisions."""
    decisions, areas = model.decision_function(x), []
    for first, second in combinations(range(decisions.shape[1]), 2):
        pair = np.isin(truth, [first, second])
        areas.append(roc_auc_score(truth[pair] == second, decisions[pair, second] - decisions[pair, first]))
    return np.mean(areas)


def reference_curve(estimator, data, truth, scoring="roc_auc", cv=None):
    cv = cv or StratifiedKFold(5)
    return np.array(
        [cross_val_score(estimator, x, truth, cv=cv, scoring=scoring).mean() for x in data.transpose(2, 0, 1)]
    )


@pytest.mark.parametrize("model", REFERENCES)
@pytest.mark.parametrize(
    ("counts", "n_channels"),
    [((41, 41), 8), ((16, 16), 60), ((30, 30, 30), 6), ((10,) * 4, 50), ((15, 15), 400), ((10,) * 3, 400)],
)
def test_decisions_match_scikit_learn(model, counts, n_channels):
    data, labels = planted(counts, n_channels, n_times=2)
    ours = plain_decode(data, labels, model=model, decisions=True)["decision"].values[0]
    pipeline = make_pipeline(StandardScaler(), REFERENCES[model])
    for time in range(2):
        theirs = cross_val_predict(pipeline, data[..., time], labels, cv=StratifiedKFold(5), method="decision_function")
        mine = ours[..., time]
        if mine.ndim == 2 and model == "lda":  # Discriminants are defined up to a shift common to the classes.
            mine, theirs = (each - each.mean(axis=1, keepdims=True) for each in (mine, theirs))
        np.testing.assert_allclose(mine, theirs, atol=(0.02 if model == "logistic" else 0.003) * theirs.std())


@pytest.mark.parametrize(("amplitude", "sources"), [(100, 30), (1, 1000), (300, 3)])
def test_unscaled_logistic_fits_stay_exact_on_large_amplitudes(amplitude, sources):
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    x = sources * rng.standard_normal((100, 5)) @ rng.standard_normal((5, 32)) + rng.standard_normal((100, 32))
    x = amplitude * (x + 0.3 * labels[:, None] * rng.standard_normal(32))
    epochs = epochs_of(x[..., None].astype(np.float32), labels)
    ours = plain_decode(epochs, model="logistic", scale="none", decisions=True)["decision"].values.ravel()
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-12, max_iter=500)
    theirs = cross_val_predict(reference, x, labels, cv=StratifiedKFold(5), method="decision_function")
    np.testing.assert_allclose(ours, theirs, atol=0.03 * theirs.std())


@pytest.mark.parametrize("scale", ["feature", "none"])
def test_wide_logistic_fits_stay_exact_beside_strong_sources(scale):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    x = 100 * rng.standard_normal((40, 3)) @ rng.standard_normal((3, 500)) + rng.standard_normal((40, 500))
    epochs = mindflay.Epochs.from_arrays(x[..., None].astype(np.float32), labels, units="uV")
    ours = plain_decode(epochs, model="logistic", scale=scale, decisions=True)["decision"].values.ravel()
    reference = make_pipeline(
        StandardScaler(with_std=scale != "none"), LogisticRegression(solver="newton-cg", tol=1e-9)
    )
    theirs = cross_val_predict(reference, x, labels, cv=StratifiedKFold(5), method="decision_function")
    np.testing.assert_allclose(ours, theirs, atol=0.02 * theirs.std())


@pytest.mark.parametrize("counts", [(40, 40), (25, 25, 25), (22,) * 4])
@pytest.mark.parametrize("metric", ["auc", "accuracy", "balanced-accuracy", "f1"])
def test_metrics_match_scikit_learn(metric, counts):
    data, labels = planted(counts, n_times=4)
    many = len(counts) > 2
    scoring = {"auc": pairwise_auc if many else "roc_auc", "f1": "f1" + "_macro" * many}.get(
        metric, metric.replace("-", "_")
    )
    result = plain_decode(data, labels, metric=metric)
    np.testing.assert_allclose(result["score"][0], reference_curve(REFERENCES["lda"], data, labels, scoring), atol=1e-3)
    assert result.attrs["chance"] == (0.5 if metric == "auc" else 1 / len(counts))


@pytest.mark.parametrize("keep", [3, 0.9])
@pytest.mark.parametrize("model", REFERENCES)
def test_pca_matches_scikit_learn(model, keep):
    data, labels = planted(n_channels=12, n_times=3)
    pipeline = make_pipeline(StandardScaler(), PCA(keep, svd_solver="full"), REFERENCES[model])
    ours = plain_decode(data, labels, model=model, pca=keep)["score"][0]
    np.testing.assert_allclose(ours, reference_curve(pipeline, data, labels), atol=0.004)


@pytest.mark.parametrize(("scale", "scalings"), [("channel", "mean"), ("none", None)])
def test_scalings_match_mne(scale, scalings):
    data, labels = planted(n_times=4)
    data = 1e-6 * data * np.geomspace(0.1, 10, 8)[:, None] * [1, 3, 0.2, 1]
    scaler = Scaler(mne.create_info(8, 100, "eeg"), scalings)
    sliding = SlidingEstimator(LogisticRegression(C=0.05, tol=1e-9, max_iter=5000), scoring="roc_auc", verbose=False)
    theirs = cross_val_multiscore(make_pipeline(scaler, sliding), data, labels, cv=5, verbose=False).mean(axis=0)
    ours = plain_decode(data, labels, unit="V", model="logistic", C=0.05, scale=scale)["score"][0]
    np.testing.assert_allclose(ours, theirs, atol=0.004)


@pytest.mark.parametrize("n_channels", [8, 90])
@pytest.mark.parametrize("metric", ["r", "r2"])
def test_continuous_target_matches_ridge(metric, n_channels):
    data, _ = planted(n_channels=n_channels, n_times=3)
    target = 500 + data[:, 0, 2] + np.random.default_rng(1).standard_normal(80)
    scoring = "r2" if metric == "r2" else lambda model, x, y: np.corrcoef(model.predict(x), y)[0, 1]
    theirs = reference_curve(make_pipeline(StandardScaler(), Ridge(5.0)), data, target, scoring, KFold(5))
    result = plain_decode(epochs_of(data, metadata={"rt": target}), target="rt", alpha=5, metric=metric)
    np.testing.assert_allclose(result["score"][0], theirs, atol=1e-3)
    assert result.attrs["chance"] == 0


@pytest.mark.parametrize("model", ["lda", "logistic"])
def test_generalization_matches_mne(model):
    data, labels = planted(n_times=5)
    data += np.arange(5)  # An evoked response, which the training time's scaler does not remove.
    for metric, scoring in (("auc", "roc_auc"), ("accuracy", "accuracy")):
        estimator = GeneralizingEstimator(
            make_pipeline(StandardScaler(), REFERENCES[model]), scoring=scoring, verbose=False
        )
        theirs = cross_val_multiscore(estimator, data, labels, cv=5, verbose=False).mean(axis=0)
        ours = plain_generalize(data, labels, model=model, metric=metric)["score"][0]
        assert np.abs(ours - theirs).mean() < 0.002
        np.testing.assert_allclose(np.diag(ours), plain_decode(data, labels, model=model, metric=metric)["score"][0])


@pytest.mark.parametrize("counts", [(30, 30), (20, 20, 20)])
@pytest.mark.parametrize(
    "options",
    [*({"model": model} for model in REFERENCES), {"model": "svm", "coding": "ovo"}, {"pca": 3}, {"window": 0.02}],
    ids=str,
)
@pytest.mark.parametrize("backend", ["sklearn", "torch"])
def test_backends_agree(backend, options, counts):
    epochs = epochs_of(*planted(counts, n_times=3))
    ours, theirs = (mindflay.generalize(epochs, backend=each, **options)["score"] for each in ("numpy", backend))
    one_pair = 1 / (5 * 6 * 6)  # scikit-learn stops early enough to swap two decisions that nearly tie.
    np.testing.assert_allclose(ours, theirs, atol=1.01 * one_pair)
    assert np.abs(ours - theirs).mean() < 0.002


def test_any_estimator_by_import_path():
    data, labels = planted(n_times=2)
    path = "sklearn.naive_bayes.GaussianNB"
    ours = plain_decode(data, labels, backend="sklearn", model=path, param=["var_smoothing=0.5"])["score"][0]
    theirs = reference_curve(make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0.5)), data, labels)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@given(st.lists(st.integers(0, 3), min_size=4, max_size=60), st.integers(2, 6))
def test_folds_are_those_of_stratified_k_fold(extra, n_folds):
    labels = np.r_[extra, np.repeat(np.unique(extra), n_folds)]
    folds = contiguous_folds(combined(labels), n_folds)
    for fold, (_, test) in enumerate(StratifiedKFold(n_folds).split(labels, labels)):
        np.testing.assert_array_equal(np.flatnonzero(folds == fold), test)


@given(
    st.lists(st.sampled_from([-1.0, -0.0, 0.0, 1e-40, 1.0, 1.0000001, 7.5]), min_size=2, max_size=40),
    st.integers(0, 99),
)
def test_auc_counts_ties_as_half(values, seed):
    scores = np.array(values, np.float32)[None, None]
    labels = np.random.default_rng(seed).permutation(len(values)) % 2
    arrays = NumpyArrays()
    assert auc(Fold(arrays, scores, labels, 2))[0] == pytest.approx(roc_auc_score(labels, scores[0, 0]))
    assert arrays.rank_sums(scores, labels == 1) == ArrayBackend.rank_sums(arrays, scores, labels == 1)


@pytest.mark.parametrize(("model", "mean"), [("logistic", 0.564), ("lda", 0.567)])
def test_priming_gives_the_published_values(data, model, mean):
    curve = plain_decode(data / "priming", model=model)["score"][0]
    assert float(curve.idxmax()) == pytest.approx(0.38)
    assert float(curve.max()) == pytest.approx(0.675, abs=0.001)
    assert float(curve.sel(time=slice(0.299, 0.501)).mean()) == pytest.approx(mean, abs=0.001)
    corrected = mindflay.decode(data / "priming", model=model)["score"][0]
    assert float(corrected.sel(time=slice(0.299, 0.501)).mean()) == pytest.approx(mean, abs=0.02)
    epochs = mne.read_epochs(data / "priming" / "subject04-epo.fif", verbose=False)
    np.testing.assert_allclose(plain_decode(epochs, model=model)["score"][0], curve, atol=0.002)


@pytest.mark.parametrize("size", [3e2, 1e4, 1e7])
@pytest.mark.parametrize(
    ("model", "backend"), [*((model, "numpy") for model in ("lda", "logistic", "ridge")), ("lda", "torch")]
)
def test_an_extreme_artefact_costs_no_precision(model, backend, size):
    data, labels = planted(n_times=4, effect=0.6)
    data[7, :3] *= size
    data = data.astype(np.float32)
    theirs = reference_curve(make_pipeline(StandardScaler(), REFERENCES[model]), data.astype(float), labels)
    np.testing.assert_allclose(plain_decode(data, labels, model=model, backend=backend)["score"][0], theirs, atol=0.007)
