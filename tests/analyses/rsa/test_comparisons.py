"""Scores, ceilings and nulls against SciPy, brute force and published values."""

from itertools import permutations

import numpy as np
import pytest
from rsa_data import subject
from scipy.spatial.distance import pdist, squareform
from scipy.stats import pearsonr, rankdata, spearmanr

import mindflay

RNG = np.random.default_rng(0)
PAIRS = RNG.normal(size=(3, 15)).round(1)
MATRICES = np.stack([squareform(pairs) for pairs in PAIRS])
MODELS = {"a": pdist(np.array([[0, 0, 0, 1, 1, 2]]).T), "b": pdist(RNG.normal(size=(6, 2)))}


def rho_a(x, y):
    middle = (len(x) + 1) / 2
    return 12 * (rankdata(x) - middle) @ (rankdata(y) - middle) / (len(x) ** 3 - len(x))


REFERENCES = {
    "rho-a": rho_a,
    "spearman": lambda x, y: spearmanr(x, y)[0],
    "pearson": lambda x, y: pearsonr(x, y)[0],
    "cosine": lambda x, y: x @ y / np.sqrt((x @ x) * (y @ y)),
}


@pytest.fixture
def models(tmp_path):
    for name, pairs in MODELS.items():
        np.save(tmp_path / name, squareform(pairs))
    return [tmp_path / f"{name}.npy" for name in MODELS]


def residual(y, *predictors):
    design = np.column_stack([np.ones(len(y)), *predictors])
    return y - design @ np.linalg.lstsq(design, y)[0]


@pytest.mark.parametrize("method", REFERENCES)
def test_comparisons(method, models):
    expected = [[REFERENCES[method](pairs, model) for model in MODELS.values()] for pairs in PAIRS]
    np.testing.assert_allclose(mindflay.rsa(MATRICES, models=models, compare=method)["score"], expected, atol=1e-6)


def test_ceiling(models):
    z = (PAIRS - PAIRS.mean(axis=1, keepdims=True)) / PAIRS.std(axis=1, keepdims=True)
    lower = np.mean([pearsonr(own, z.sum(axis=0) - own)[0] for own in z])
    upper = np.mean([pearsonr(own, z.sum(axis=0))[0] for own in z])
    ceiling = mindflay.rsa(MATRICES, models=models, compare="pearson")["ceiling"]
    np.testing.assert_allclose(ceiling.sel(bound=["lower", "upper"]), [lower, upper], atol=1e-6)


def test_partial_correlation(models):
    a, b = MODELS.values()
    expected = [pearsonr(residual(PAIRS[0], other), residual(own, other))[0] for own, other in ((a, b), (b, a))]
    found = mindflay.rsa(MATRICES, models=models, compare="pearson", partial=True)["score"][0]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_unique_variance_has_its_mean_over_all_permutations_removed(models):
    a, b = MODELS.values()

    def parts(y):
        both, by_a, by_b = (1 - residual(y, *used).var() / y.var() for used in ((a, b), (a,), (b,)))
        return np.array([both - by_b, both - by_a, by_a + by_b - both])

    null = [parts(squareform(MATRICES[0][np.ix_(order, order)])) for order in permutations(range(6))]
    found = mindflay.rsa(MATRICES, models=models, compare="pearson", unique=True)["score"][0]
    assert list(found["model"]) == ["a", "b", "common"]
    np.testing.assert_allclose(found, parts(PAIRS[0]) - np.mean(null, axis=0), atol=1e-6)


def test_the_null_permutes_classes(models):
    null = mindflay.rsa(MATRICES[0], models=models, permutations=1000)["null"]
    orders = list(permutations(range(6)))[1:]
    expected = [rho_a(PAIRS[0], squareform(squareform(MODELS["b"])[np.ix_(order, order)])) for order in orders]
    np.testing.assert_allclose(np.sort(null.sel(model="b")[0]), np.sort(expected), atol=1e-6)


def test_published_values(data, tmp_path):
    brains, models = data / "rsa-92/92_brainRDMs.mat", data / "rsa-92/92_modelRDMs.mat"
    for method, expected in {"pearson": 0.387142, "rho-a": 0.334462, "spearman": 0.386220}.items():
        result = mindflay.rsa(brains, models=models.as_posix(), compare=method)
        assert result["score"].sel(model="animacy").mean() == pytest.approx(expected, abs=1e-6)
    assert list(result["subject"]) == ["BE", "KO", "SN", "TI"]
    np.testing.assert_allclose(result["ceiling"], [0.372313, 0.665721], atol=2e-6)
    group = mindflay.rsa(brains)["distance"].mean("subject").values
    two = [f"{models}:animacy", f"{models}:monkeyIT"]
    plain = mindflay.rsa(group, models=two, compare="spearman")["score"][0]
    np.testing.assert_allclose(plain, [0.588189, 0.438924], atol=1e-6)
    np.testing.assert_allclose(
        mindflay.rsa(group, models=two, partial=True)["score"][0], [0.485956, 0.238954], atol=1e-6
    )
    # The subjects' stack is one model: their mean.
    assert mindflay.rsa(group, models=[brains], compare="pearson")["score"].item() == pytest.approx(1)


@pytest.mark.parametrize("metric", ["crossnobis", "accuracy", "correlation", "euclidean"])
def test_a_planted_geometry_is_found_at_its_times(metric):
    study = [subject(seed, n_classes=12, effect=2) for seed in range(6)]
    result = mindflay.rsa(study, label="image", models="half,size", metric=metric, jobs=1)
    score = result["score"].mean("subject")
    assert list(np.flatnonzero(score.sel(model="half") > 0.25)) == [3, 4, 5]
    assert list(np.flatnonzero(score.sel(model="size") > 0.25)) == [8, 9, 10]
    assert (score <= result["ceiling"].sel(bound="upper")).all()
    distances = mindflay.rsa(study, label="image", metric=metric, jobs=1)
    later = mindflay.rsa(distances, models="half,size")
    for name in ("score", "ceiling"):
        np.testing.assert_allclose(later[name], result[name], atol=1e-5)


def test_one_subject_is_tested_by_permuting_classes():
    result = mindflay.rsa(subject(1, n_classes=16), label="image", models="half", permutations=200, jobs=1)
    significant = mindflay.cluster_test(result)["p_value"].values.ravel() <= 0.05
    assert significant[3:6].all()
    assert not significant[7:].any()


def test_cells_share_one_plan():
    study = [subject(seed, n_repetitions=15, task=np.arange(120) // 8 % 3 > 0) for seed in range(3)]
    result = mindflay.rsa(study, label="image", models="half", by="task", jobs=1)
    assert result["score"].dims == ("subject", "task", "model", "time")
    assert result["ceiling"].dims == ("bound", "task", "time")
    assert (result["n_trials"] == 5).all()
    alone = mindflay.rsa(study, label="image", models="half", where="task == False", jobs=1)
    np.testing.assert_allclose(result["ceiling"].sel(task="False"), alone["ceiling"], atol=1e-6)
