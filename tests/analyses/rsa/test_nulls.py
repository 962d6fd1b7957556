"""Designs in which noise would fit a model are corrected, or refused."""

import numpy as np
import pytest
from rsa_data import as_epochs, in_cycles

import mindflay
from mindflay import DataError

METRICS = ["crossnobis", "accuracy", "correlation", "euclidean"]
N_CLASSES = 12
CLASSES = np.arange(N_CLASSES)
FIRST = CLASSES < 6


def noise(rng, labels, n_times=400):
    """Every time is a study of its own, with an evoked response that all classes share."""
    return rng.normal(size=(len(labels), 5, n_times)) + rng.normal(size=(5, n_times))


def errors_from_chance(epochs, **options):
    """How many standard errors the fit of the halves, and the distance between them, lie above chance."""
    distance = mindflay.rsa(epochs, label="image", jobs=1, **options)["distance"]
    score = mindflay.rsa(epochs, label="image", models="half", jobs=1, **options)["score"].values.ravel()
    between = distance.values[0, :6, 6:].mean(axis=(0, 1)) - distance.attrs["chance"]
    return np.array([values.mean() / values.std() * np.sqrt(len(values)) for values in (score, between)])


@pytest.fixture
def spread(tmp_path):
    """A model in which the second half of the classes lies apart from all others."""
    np.save(tmp_path / "spread.npy", (2.0 - FIRST[:, None] - FIRST) * ~np.eye(N_CLASSES, dtype=bool))
    return [tmp_path / "spread.npy"]


def noisier_half(seed, n_times=40):
    rng = np.random.default_rng(seed)
    labels = in_cycles(rng, N_CLASSES, 10)
    data = rng.normal(size=(len(labels), 5, n_times)) * np.where(FIRST[labels], 2, 1)[:, None, None]
    return as_epochs(data + rng.normal(size=(5, n_times)), labels, f"sub-{seed:02d}")


@pytest.mark.parametrize("metric", METRICS)
def test_unequal_repetitions(metric):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(CLASSES, np.where(FIRST, 5, 15)))
    assert abs(errors_from_chance(as_epochs(noise(rng, labels), labels), metric=metric)).max() < 3.2


def test_saved_distances_of_unequal_repetitions_come_from_one_draw():
    rng = np.random.default_rng(1)
    labels = rng.permutation(np.repeat(CLASSES, np.where(FIRST, 5, 15)))
    epochs = as_epochs(noise(rng, labels), labels)
    score = mindflay.rsa(mindflay.rsa(epochs, label="image", jobs=1), models="half")["score"]
    assert abs(score.mean()) < 3.2 * score.std() / np.sqrt(score.size)
    with pytest.raises(DataError, match="means over several draws"):
        mindflay.rsa(mindflay.rsa(epochs, label="image", repeats=3, jobs=1), models="half")


@pytest.mark.parametrize("metric", METRICS)
def test_noisier_classes_lie_no_further_apart(metric):
    fit, distance = errors_from_chance(noisier_half(1, 400), metric=metric)
    assert fit < 3.2
    assert abs(distance) < 3.2


def test_a_model_that_unequal_noise_would_fit_is_refused(spread):
    study = [noisier_half(seed) for seed in range(10)]
    options = {"label": "image", "models": spread, "jobs": 1}

    def errors(**more):
        score = mindflay.rsa(study, **options, **more)["score"].values
        return score.mean() / score.std() * np.sqrt(score.size)

    assert errors(allow_unequal_noise=True) > 3
    assert abs(errors(folds=2)) < 3
    with pytest.raises(DataError, match=r"fits the model spread.*--folds 2"):
        errors()
    with pytest.raises(DataError, match="fits the model spread"):
        mindflay.rsa(mindflay.rsa(study, label="image", jobs=1), models=spread)


def test_one_noisy_class_would_explain_variance_and_beat_its_permutations():
    def one_noisy(seed):
        rng = np.random.default_rng(seed)
        labels = in_cycles(rng, N_CLASSES, 10)
        data = rng.normal(size=(len(labels), 5, 40)) * np.where(labels == 0, 2, 1)[:, None, None]
        return as_epochs(data, labels, f"sub-{seed:02d}", odd=labels == 0)

    study = [one_noisy(seed) for seed in range(8)]
    options = {"label": "image", "jobs": 1}
    biased = mindflay.rsa(study, models="odd,size", unique=True, allow_unequal_noise=True, **options)
    assert biased["score"].sel(model="odd").mean() > 0.03
    with pytest.raises(DataError, match=r"model odd.*in place of --unique"):
        mindflay.rsa(study, models="odd,size", unique=True, **options)
    with pytest.raises(DataError, match="Leave out --permutations"):
        mindflay.rsa(study[0], models="odd", permutations=50, **options)


@pytest.mark.parametrize("metric", METRICS)
def test_drift_under_a_fixed_order(metric):
    rng = np.random.default_rng(2)
    labels = np.tile(CLASSES, 10)
    data = noise(rng, labels) + np.linspace(-8, 8, len(labels))[:, None, None] * rng.normal(size=(5, 400))
    epochs = as_epochs(data, labels)
    assert errors_from_chance(epochs, metric=metric).max() < 3.2
    assert errors_from_chance(epochs, metric=metric, groups="none").max() > 5


def in_sets(rng, n_turns):
    runs = [in_cycles(rng, 6, 12 // n_turns) + offset for _ in range(n_turns) for offset in (0, 6)]
    labels = np.concatenate(runs)
    numbers = np.repeat(np.arange(len(runs)), len(runs[0]))
    return noise(rng, labels) + rng.normal(size=(len(runs), 5, 400))[numbers], labels, numbers


@pytest.mark.parametrize("metric", METRICS)
def test_runs_that_hold_some_of_the_classes_are_held_out(metric):
    data, labels, runs = in_sets(np.random.default_rng(3), 4)
    assert errors_from_chance(as_epochs(data, labels, run=runs), metric=metric).max() < 3.2


def test_blocks_must_be_named():
    data, labels, blocks = in_sets(np.random.default_rng(4), 2)
    epochs = as_epochs(data, labels, part=blocks)
    with pytest.raises(DataError, match="--groups"):
        mindflay.rsa(epochs, label="image")
    assert errors_from_chance(epochs, groups="part").max() < 3.2


def test_orders_that_cannot_be_corrected_are_refused():
    rng = np.random.default_rng(5)
    data, labels, runs = in_sets(rng, 1)
    with pytest.raises(DataError, match="share one of the runs"):
        mindflay.rsa(as_epochs(data, labels, run=runs), label="image")
    labels = np.tile(CLASSES, 12)
    with pytest.raises(DataError, match="same order in every run"):
        mindflay.rsa(as_epochs(data, labels, run=np.arange(144) // 12), label="image")


@pytest.mark.parametrize(("n_classes", "n_repetitions"), [(4, 30), (8, 2), (12, 3), (40, 4), (30, 11)])
def test_ordinary_orders_are_not_refused(n_classes, n_repetitions):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(in_cycles(rng, n_classes, n_repetitions))
        runs = np.arange(len(labels)) * (1 + seed) // len(labels)
        epochs = as_epochs(noise(rng, labels, 20), labels, run=runs)
        assert abs(mindflay.rsa(epochs, label="image", models="half", jobs=1)["score"].mean()) < 0.25
