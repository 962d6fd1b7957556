"""Linear models against dense solves, scikit-learn, mTRFpy and MNE."""

import numpy as np
import pytest
import scipy.linalg
from analyses.trf.planted import SFREQ, delayed, epochs_of, fit, lag_matrix, planted
from hypothesis import given
from hypothesis import strategies as st
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.linear_model import Ridge

import mindflay
from mindflay import DataError, UsageError
from mindflay.analyses.trf import solvers
from mindflay.analyses.trf.lags import Segment, Signals
from mindflay.analyses.trf.moments import Covariance, measure
from mindflay.plugins.builtin.numpy_arrays import NumpyArrays

RAGGED = (310, 200, 257, 300, 123, 280)


def dense(fields, direction, lags):
    """Each trial's lag matrix and targets, from centred trials."""
    sound, eeg = ([t - t.mean(axis=1, keepdims=True) for t in fields[name]] for name in ("sound", "eeg"))
    inputs, outputs, sign = (sound, eeg, 1) if direction == "forward" else (eeg, sound, -1)
    return [lag_matrix(t, sign * np.asarray(lags)) for t in inputs], [t.T for t in outputs]


def channel_sd(rows, n_lags):
    return np.tile(np.sqrt(rows.var(axis=0).reshape(n_lags, -1).mean(axis=0)), n_lags)


def dense_ridge(rows, targets, n_lags, penalty):
    rows, targets = np.vstack(rows), np.vstack(targets)
    scale = channel_sd(rows, n_lags) * np.sqrt(np.resize(penalty, rows.shape[1]))
    ridge = Ridge(alpha=len(rows)).fit(rows / scale, targets)
    return np.atleast_2d(ridge.coef_).T / scale[:, None], ridge.intercept_


@given(first=st.integers(-14, 14), n_lags=st.integers(1, 9), start=st.integers(0, 9), size=st.integers(2, 11))
def test_moments_equal_the_lag_matrix_s_at_every_edge(first, n_lags, start, size):
    inputs, outputs = np.random.default_rng(0).standard_normal((2, 2, 3, 20)) + 3
    offsets, segments = range(first, first + n_lags), [Segment(0, start, start + size), Segment(1, 0, 20)]
    covariance = Covariance(measure(Signals(inputs, outputs, offsets), segments, NumpyArrays(), all_pairs=False))
    rows = np.vstack([lag_matrix(inputs[s.trial], -np.array(offsets))[s.start : s.stop] for s in segments])
    expected = np.cov((rows / channel_sd(rows, n_lags)).T, bias=True)
    np.testing.assert_allclose(covariance.matrix(NumpyArrays(), np.float64), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("direction", "lags", "n_channels", "lengths"),
    [
        ("forward", (-3, 8), 4, RAGGED),
        ("backward", (-3, 8), 4, RAGGED),
        ("backward", (2, 6), 4, (2500,)),
        ("forward", (0, 0), 4, (400, 350)),
        ("backward", (0, 19), 30, RAGGED),  # Large enough to be solved by iteration.
    ],
)
def test_weights_equal_a_dense_solve(direction, lags, n_channels, lengths):
    fields = planted(lengths, n_channels, n_features=2)
    result = fit(fields, direction=direction, lags=lags, penalty=0.3)
    every = range(lags[0], lags[1] + 1)
    weights, intercept = dense_ridge(*dense(fields, direction, every), len(every), 0.3)
    np.testing.assert_allclose(result["weights"].values.reshape(weights.shape), weights, atol=1e-9)
    np.testing.assert_allclose(result["intercept"], intercept, atol=1e-9)
    np.testing.assert_allclose(result["lag"], np.array(every) / SFREQ)


@pytest.mark.parametrize(("n_channels", "n_lags"), [(6, 8), (28, 20)])
def test_nested_cross_validation_equals_brute_force(n_channels, n_lags):
    fields, grid = planted((250,) * 4, n_channels, effect=0.2), [0.001, 0.3, 100.0]
    rows, targets = dense(fields, "backward", range(n_lags))

    def r(train, test, penalty):
        weights, _ = dense_ridge([rows[i] for i in train], [targets[i] for i in train], n_lags, penalty)
        return np.corrcoef(rows[test] @ weights[:, 0], targets[test][:, 0])[0, 1]

    every = set(range(4))
    curves = np.array([[np.mean([r(every - {t, v}, v, p) for v in every - {t}]) for p in grid] for t in range(4)])
    chosen = np.take(grid, (curves - 0.01 * abs(curves) * np.log10([1, 3, 1000])).argmax(axis=1))
    result = fit(fields, direction="backward", lags=(0, n_lags - 1), penalty=grid, folds=4)
    np.testing.assert_allclose(result["validation"], curves.mean(axis=0), atol=3e-4)
    np.testing.assert_array_equal(result["fold_penalty"], chosen)
    np.testing.assert_allclose(result["fold_score"][:, 0], [r(every - {t}, t, chosen[t]) for t in range(4)], atol=1e-4)


def test_the_test_fold_has_no_say_in_its_own_penalty_or_model():
    fields = planted((200,) * 5, 12, effect=0.15)
    other = {"sound": [fields["sound"][0][:, ::-1] * 50, *fields["sound"][1:]], "eeg": fields["eeg"]}
    first, second = (fit(each, direction="backward", predictions=True) for each in (fields, other))
    assert first.sizes["candidate"] >= 9
    assert first["fold_penalty"][0] == second["fold_penalty"][0]
    np.testing.assert_allclose(first["prediction"][0], second["prediction"][0], atol=1e-6)
    assert not np.allclose(first["prediction"][1], second["prediction"][1], atol=1e-2)


def test_a_level_validation_curve_does_not_shrink_the_kernel_away():
    for seed in range(10):
        peak = fit(planted((600,), 2, seed=seed))["weights"].sel(lag=0.1, output="eeg1")
        assert peak.item() == pytest.approx(1.5, rel=0.2)


def test_what_iteration_leaves_unsolved_is_factorised():
    rng = np.random.default_rng(0)
    rows, right = rng.standard_normal((300, 200)) * np.logspace(0, -4, 200), rng.standard_normal((200, 1))
    penalties = np.array([[1e-6], [1e3]])
    weights = solvers.solve(NumpyArrays(), rows.T @ rows, penalties, right, lambda residual: residual, 1e-10)
    for found, penalty in zip(weights, penalties, strict=True):
        np.testing.assert_allclose(found, np.linalg.solve(rows.T @ rows + penalty * np.eye(200), right), rtol=1e-5)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_weights_match_mtrfpy_after_the_documented_conversion(direction):
    from mtrf.model import TRF

    fields, penalty = planted((300,) * 6, n_features=2), 0.2
    fields["eeg"] = [trial * np.arange(1, 5)[:, None] + 2 for trial in fields["eeg"]]
    ours = fit(fields, direction=direction, tmin=-0.04, normalise="none", scaling="none", penalty=penalty)
    theirs = TRF(direction=1 if direction == "forward" else -1)
    theirs.train(*([t.T for t in fields[name]] for name in ("sound", "eeg")), SFREQ, -0.04, 0.2, penalty * 300 / SFREQ)
    converted = theirs.weights.transpose(1, 0, 2)[:: theirs.direction] / SFREQ
    np.testing.assert_allclose(ours["weights"], converted, atol=1e-10)


@pytest.mark.parametrize("last_lag", [0, 10])
def test_mtrfpy_s_to_forward_mixes_channels_within_each_lag_and_equals_the_pattern_for_one(last_lag):
    from mtrf.model import TRF

    fields = planted(lag=0)
    fields["eeg"] = [trial + delayed(trial, 1) for trial in fields["eeg"]]
    sound, eeg = ([(t - t.mean(axis=1, keepdims=True)).T for t in fields[name]] for name in ("sound", "eeg"))
    theirs = TRF(direction=-1)
    theirs.train(sound, eeg, SFREQ, 0, last_lag / SFREQ, 0.2 * 300 / SFREQ)
    forward = theirs.to_forward(eeg).weights[0] / SFREQ
    ours = fit(fields, direction="backward", lags=(0, last_lag), scaling="none", penalty=0.2)
    weights = ours["weights"].values[..., 0]
    prediction = np.vstack(dense(fields, "backward", range(last_lag + 1))[0]) @ weights.ravel()
    np.testing.assert_allclose(forward, weights @ np.cov(np.vstack(eeg).T) / prediction.var(ddof=1), atol=1e-5)
    assert np.allclose(forward, ours["pattern"][..., 0], atol=1e-5) == (last_lag == 0)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_positive_lag_means_that_the_brain_follows_the_stimulus(direction):
    result = fit(planted(lag=5), direction=direction, tmin=-0.2)
    for name in {"weights", "pattern"} & result.keys():
        assert abs(result[name]).mean(["input", "output"]).idxmax() == pytest.approx(0.1)
    assert ("pattern" in result) == (direction == "backward")
    assert result["score"].mean() > 0.6


def test_patterns_are_haufe_s_and_show_only_channels_with_signal():
    fields = planted(n_channels=2)
    noise = np.random.default_rng(5).standard_normal((6, 1, 300)) * 3
    fields["eeg"] = [
        np.vstack([delayed(s, 5) + n, n + 0.1 * e[:1][:, ::-1]])
        for s, e, n in zip(*fields.values(), noise, strict=True)
    ]
    result = fit(fields, direction="backward")
    rows, weights = np.vstack(dense(fields, "backward", range(11))[0]), result["weights"].values.ravel()
    expected = np.cov(rows.T) @ weights / np.var(rows @ weights, ddof=1)
    np.testing.assert_allclose(result["pattern"].values.ravel(), expected, atol=1e-9)
    at_peak = result.sel(lag=0.1).squeeze()
    assert abs(at_peak["weights"][1] / at_peak["weights"][0]) > 0.9
    assert abs(at_peak["pattern"][1] / at_peak["pattern"][0]) < 0.2


@pytest.mark.parametrize("given_amount", [None, 0.0, 0.3, 1.0])
def test_shrinkage_follows_its_formula_and_ledoit_wolf(given_amount):
    fields = planted(RAGGED, effect=2)
    fields["eeg"] = [trial * np.arange(1, 5)[:, None] for trial in fields["eeg"]]
    result = fit(fields, direction="backward", model="shrinkage", shrinkage=given_amount, scaling="field")
    rows, targets = (np.vstack(each) for each in dense(fields, "backward", range(11)))
    amount = ledoit_wolf_shrinkage(rows) if given_amount is None else given_amount
    covariance = np.cov(rows.T, bias=True)
    shrunk = (1 - amount) * covariance + amount * np.trace(covariance) / 44 * np.eye(44)
    assert result["penalty"] == pytest.approx(amount)
    np.testing.assert_allclose(
        result["weights"].values.ravel(), np.linalg.solve(shrunk, rows.T @ targets[:, 0] / len(rows)), atol=1e-9
    )


def test_banded_ridge_shrinks_the_useless_field():
    fields = planted(effect=0.3)
    fields["junk"] = list(np.random.default_rng(3).standard_normal((6, 12, 300)))
    banded, plain = (fit(fields, stimulus="sound,junk", model=model) for model in ("banded", "ridge"))
    assert banded["penalty"].sel(field="junk") >= 100 * banded["penalty"].sel(field="sound")
    assert banded["score"].mean() > plain["score"].mean() + 0.03
    both = {
        "eeg": fields["eeg"],
        "sound": [np.vstack(pair) for pair in zip(fields["sound"], fields["junk"], strict=True)],
    }
    weights, _ = dense_ridge(*dense(both, "forward", range(11)), 11, np.repeat(banded["penalty"].values, [1, 12]))
    np.testing.assert_allclose(banded["weights"].values.reshape(weights.shape), weights, atol=1e-9)


def test_cca_finds_the_principal_angles():
    fields = planted(RAGGED, n_features=2)
    result = fit(fields, direction="backward", model="cca", penalty=0, output_lags=(-1, 2), components=3)
    rows, targets = dense(fields, "backward", range(11))
    views = np.vstack(rows), np.vstack([lag_matrix(t.T, [1, 0, -1, -2]) for t in targets])
    expected = np.cos(scipy.linalg.subspace_angles(*(view - view.mean(axis=0) for view in views)))[::-1][:3]
    left, right = (
        v @ result[n].values.reshape(-1, 3) for v, n in zip(views, ("weights", "output_weights"), strict=True)
    )
    np.testing.assert_allclose(np.corrcoef(left.T, right.T)[:3, 3:], np.diag(expected), atol=1e-7)
    assert result["score"][0] == pytest.approx(expected[0], abs=0.03)


@pytest.mark.parametrize("model", ["ridge", "shrinkage", "cca"])
def test_units_offsets_rank_and_jobs_do_not_matter(model):
    fields = planted(effect=0.4)
    fields["eeg"] = [trial - trial.mean(axis=0) for trial in fields["eeg"]]
    scales = np.array([[1e-13], [1e-6], [1], [1e4]])
    rescaled = {
        "sound": [1e5 * t + 7 for t in fields["sound"]],
        "eeg": [(t + i) * scales for i, t in enumerate(fields["eeg"])],
    }
    first = fit(fields, direction="backward", model=model, jobs=1)
    np.testing.assert_allclose(fit(rescaled, direction="backward", model=model)["score"], first["score"], atol=1e-5)
    np.testing.assert_array_equal(fit(fields, direction="backward", model=model, jobs=3)["score"], first["score"])


@pytest.mark.parametrize(("model", "n_channels"), [("ridge", 4), ("ridge", 52), ("cca", 4), ("shrinkage", 4)])
def test_torch_runs_the_same_solvers(model, n_channels):
    fields = planted(n_channels=n_channels, effect=0.2)
    ours, theirs = (fit(fields, direction="backward", model=model, backend=name) for name in ("numpy", "torch"))
    np.testing.assert_allclose(theirs["score"], ours["score"], atol=1e-4)
    np.testing.assert_allclose(theirs["weights"], ours["weights"], atol=1e-8)


def test_a_feature_that_training_never_saw_does_no_harm():
    fields = planted((1500,))
    rare = np.zeros((1, 1500))
    rare[0, 100] = 1
    with_rare = fit(fields | {"rare": [rare]}, stimulus="sound,rare")
    np.testing.assert_allclose(with_rare["fold_score"][0], fit(fields)["fold_score"][0], atol=0.01)


def test_the_null_is_near_zero_and_as_wide_as_scores_on_noise():
    result = fit(planted(effect=0.3), direction="backward", permutations=200)
    on_noise = [float(fit(planted(effect=0, seed=seed), direction="backward")["score"][0]) for seed in range(40)]
    assert result["score"] > result["null"].max()
    assert abs(result["null"].mean()) < 0.01 and abs(np.mean(on_noise)) < 0.015
    assert float(result["null"].std()) == pytest.approx(np.std(on_noise), rel=0.3)


def test_slow_drift_scores_nothing_in_time_blocks():
    walks = np.random.default_rng(0).standard_normal((12, 3, 9, 600)).cumsum(axis=3)
    scores = [fit({"sound": list(w[:, :1]), "eeg": list(w[:, 1:])}, direction="backward")["score"] for w in walks]
    assert abs(np.mean(scores)) < 0.12


def test_bad_channels_are_left_out_and_subjects_matched_by_name():
    fields = planted()
    flat = {"sound": fields["sound"], "eeg": [np.vstack([0 * t[:1], t[1:]]) for t in fields["eeg"]]}
    result = mindflay.trf({"a": epochs_of(**fields), "b": epochs_of(**flat)}, tmax=0.2)
    assert np.isnan(result["score"]).values.tolist() == [[False] * 4, [True, False, False, False]]
    assert "eeg0 (flat" in result.attrs["notes"]
    assert result["weights"].dims == ("subject", "lag", "input", "output")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"tmax": 250}, UsageError, "did you mean 0.25"),
        ({"stimulus": "sond"}, DataError, "Did you mean 'sound'"),
        ({"stimulus": "eeg", "response": "eeg"}, UsageError, "both stimulus and response"),
        ({"model": "mlp"}, UsageError, "--backend torch or tensorflow"),
        ({"penalty": "a"}, UsageError, "takes numbers"),
        ({"scaling": "none"}, UsageError, "Give --penalty"),
        ({"tmax": 4, "permutations": 3}, DataError, "too short to shift"),
    ],
)
def test_mistakes_are_named(options, error, words):
    with pytest.raises(error, match=words):
        fit(planted(), **options)


def test_bad_data_are_named():
    fields = planted()
    with pytest.raises(UsageError, match="--sfreq"):
        fit(epochs_of(sfreq=None, **fields))
    with pytest.raises(DataError, match="stimulus is constant"):
        fit(fields | {"sound": [0 * trial for trial in fields["sound"]]})
    with pytest.raises(DataError, match="GB of memory"):
        fit(planted((2000,), n_channels=600), direction="backward", lags=(0, 300), folds=3)
    fields["eeg"][2][1, 7] = np.nan
    with pytest.raises(DataError, match="eeg1, in trial 3"):
        fit(fields)
