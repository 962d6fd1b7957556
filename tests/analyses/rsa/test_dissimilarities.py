"""Each metric against a brute-force formula, and against other programs."""

from itertools import combinations

import numpy as np
import pytest
from rsa_data import as_epochs, in_cycles, subject
from scipy.spatial.distance import pdist, squareform
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

import mindflay
from mindflay import DataError

EPOCHS = subject(1)
X = EPOCHS.data * 1e6
LABELS = EPOCHS.metadata["image"].to_numpy()
FOLDS = np.arange(len(LABELS)) // 16
CLASSES = range(8)


def ours(epochs=EPOCHS, **options):
    return mindflay.rsa(epochs, label="image", jobs=1, **options)["distance"].values[0]


def covariance(train):
    cells = [X[train & (label == LABELS), :, time] for label in CLASSES for time in range(X.shape[2])]
    shrinkage = np.mean([ledoit_wolf_shrinkage(cell / cell.std(axis=0)) for cell in cells])
    pooled = np.mean([np.cov(cell.T, bias=True) for cell in cells], axis=0)
    return (1 - shrinkage) * pooled + shrinkage * np.diag(pooled.diagonal())


def means(x, chosen):
    return np.stack([x[chosen & (label == LABELS)].mean(axis=0) for label in CLASSES])


def by_brute_force(metric_of_fold, corrected=lambda train: X):
    total = np.zeros((8, 8, X.shape[2]))
    for fold in range(5):
        train = fold != FOLDS
        trained, tested = means(corrected(train), train), means(X, ~train)
        weights = metric_of_fold(train)
        differences = trained[:, None] - trained, tested[:, None] - tested
        total += np.einsum("ijct,cd,ijdt->ijt", differences[0], weights, differences[1]) / 5
    return total


def precision(train):
    return np.linalg.inv(covariance(train))


def test_crossnobis_and_euclidean_follow_their_formulas():
    np.testing.assert_allclose(ours(groups="none"), by_brute_force(precision), atol=2e-5)
    np.testing.assert_allclose(ours(groups="none", metric="euclidean"), by_brute_force(lambda _: np.eye(6)), atol=2e-5)


def test_drift_is_an_analysis_of_covariance_of_the_training_trials():
    def corrected(train):
        progress = np.linspace(-1, 1, len(train))
        after = np.arange(len(train)) > np.flatnonzero(~train).max()
        terms = np.column_stack([progress, progress**2, progress**3, after])
        predictors = np.column_stack([terms, np.eye(8)[LABELS]])
        slopes = np.linalg.lstsq(predictors[train], X[train].reshape(train.sum(), -1))[0][:4]
        return X - (terms @ slopes).reshape(X.shape)

    np.testing.assert_allclose(ours(), by_brute_force(precision, corrected), atol=5e-5)


def test_crossnobis_is_that_of_rsatoolbox():
    toolbox = pytest.importorskip("rsatoolbox")
    expected = 0
    for fold in range(5):
        descriptors = {"image": LABELS, "tested": (fold == FOLDS).astype(int)}
        dataset = toolbox.data.Dataset(X[:, :, 4], obs_descriptors=descriptors)
        found = toolbox.rdm.calc_rdm(dataset, "crossnobis", "image", precision(fold != FOLDS), "tested")
        expected += found.get_matrices()[0] * X.shape[1] / 5
    np.testing.assert_allclose(ours(groups="none")[..., 4], expected, atol=2e-5)


def test_crossnobis_of_one_time_is_that_of_decode():
    epochs = subject(2, n_repetitions=60)
    options = {"label": "image", "tmin": 0.04, "tmax": 0.04, "jobs": 1}
    decoded = mindflay.decode(epochs, metric="crossnobis", **options)["distance"]
    np.testing.assert_allclose(mindflay.rsa(epochs, **options)["distance"], decoded, atol=0.03)


def test_accuracy_is_a_discriminant_for_each_pair():
    expected = np.zeros((8, 8))
    x = X[..., 4]
    for fold in range(5):
        train = fold != FOLDS
        weights = precision(train)
        for pair in combinations(CLASSES, 2):
            trials = [x[train & (label == LABELS)] for label in pair]
            first, second = (own.mean(axis=0) for own in trials)
            tested = ~train & np.isin(LABELS, pair)
            says_first = (x[tested] - x[tested].mean(axis=0)) @ weights @ (first - second) > 0
            expected[pair] += np.mean(says_first == (LABELS[tested] == pair[0])) / 5
    found = ours(groups="none", metric="accuracy")[..., 4]
    np.testing.assert_allclose(np.triu(found, 1), expected, atol=1e-6)
    assert (found == found.T).all()
    assert (found.diagonal() == 0.5).all()


def test_accuracy_is_near_that_of_scikit_learn():
    epochs = subject(3, n_classes=4, n_repetitions=200)
    labels = epochs.metadata["image"].to_numpy()
    found = ours(epochs, groups="none", metric="accuracy")[..., 4]
    for pair in combinations(range(4), 2):
        chosen = np.isin(labels, pair)
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        expected = cross_val_score(model, epochs.data[chosen, :, 4], labels[chosen]).mean()
        assert found[pair] == pytest.approx(expected, abs=0.04)


def test_without_noise_the_distances_are_the_usual_ones():
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(6, 9, 2)) * np.arange(1, 7)[:, None, None] + rng.normal(size=(9, 2))
    labels = in_cycles(rng, 6, 5)
    epochs = as_epochs(patterns[labels] + 1e-3 * rng.normal(size=(30, 9, 2)), labels)
    for metric, name in (("correlation", "correlation"), ("euclidean", "sqeuclidean")):
        expected = squareform(pdist(patterns[..., 1], name))
        np.testing.assert_allclose(ours(epochs, metric=metric)[..., 1], expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("metric", ["crossnobis", "accuracy"])
def test_units_offsets_and_a_shared_sample_change_nothing(metric):
    data = X * np.linspace(1, 2, 6)[:, None] * 1e-8 + 1e-4
    np.testing.assert_allclose(ours(as_epochs(data, LABELS), metric=metric), ours(metric=metric), atol=1e-3)
    at_baseline = ours(as_epochs(X - X[..., :1], LABELS), metric=metric)[..., 0]
    assert (at_baseline == (0.5 if metric == "accuracy" else 0)).all()


@pytest.mark.parametrize("metric", ["crossnobis", "accuracy", "correlation"])
def test_another_backend_agrees(metric):
    np.testing.assert_allclose(ours(metric=metric, backend="torch"), ours(metric=metric), atol=1e-4)


def test_two_trials_of_each_class_are_enough_but_one_is_not():
    found = ours(subject(4, n_classes=20, n_repetitions=2, effect=6))
    assert found[:10, 10:, 4].mean() > found[:10, :10, 4].mean() + 1
    with pytest.raises(DataError, match="class 7 has only one trial"):
        ours(EPOCHS.take((LABELS != 7) | (np.arange(80) < 8)))


def test_a_searchlight_finds_the_channel():
    rng = np.random.default_rng(0)
    labels = in_cycles(rng, 8, 10)
    data = rng.normal(size=(80, 8, 3))
    data[labels < 4, 0, 1] += 3
    names = ["Oz", "O1", "O2", "Pz", "Cz", "Fz", "F3", "F4"]
    metadata = {"half": labels < 4}
    epochs = mindflay.Epochs.from_arrays(data, labels, sfreq=100, channels=names, metadata=metadata)
    score = mindflay.rsa(epochs, models="half", searchlight=True, jobs=1)["score"]
    assert score.dims == ("subject", "model", "channel", "time")
    assert score.sel(channel="Oz")[0, 0, 1] > 0.7
    assert abs(score.sel(channel="Fz")[0, 0, 1]) < 0.45
