"""Generalization, patterns, the ERPLAB method, permutations, features and cross-decoding."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from decoding_data import drifting, epochs_of, interleaved, noise, planted
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.svm import SVC

import mindflay
from mindflay import DataError, UsageError
from mindflay.analyses.decoding.bands import band_power
from mindflay.compute.solvers import lda
from mindflay.compute.solvers.problem import Problem
from mindflay.compute.solvers.training import TrainingSets
from mindflay.plugins.builtin.numpy_arrays import NumpyArrays

LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


@pytest.mark.parametrize(
    ("code", "low", "high"), [("sustained", 0.85, 1), ("transient", 0.3, 0.7), ("reversing", 0, 0.15)]
)
def test_codes_give_their_generalization_shapes(code, low, high):
    study = mindflay.simulate(subjects=2, code=code, effect=15, sfreq=50, onset=0.1, offset=0.7)
    matrix = mindflay.generalize(study)["score"].mean("subject")
    early, late = slice(0.15, 0.37), slice(0.43, 0.65)
    assert np.diag(matrix.sel(train_time=early, test_time=early)).mean() > 0.85
    assert low <= matrix.sel(train_time=early, test_time=late).mean() <= high
    assert matrix.sel(train_time=slice(None, 0)).mean() == pytest.approx(0.5, abs=0.06)


def planted_topographies(n_sources, n_trials=1500):
    """Sources seen through strong correlated noise, unequal gains and large offsets, in volts."""
    rng = np.random.default_rng(4)
    topographies, gains = rng.standard_normal((n_sources, 16)), np.geomspace(0.3, 3, 16)
    background = 3 * noise(rng, n_trials, 16, 2)

    def record(sources):
        data = (background + (sources @ topographies)[..., None]) * gains[:, None] + 300 * rng.standard_normal((16, 1))
        return data * 1e-6

    return topographies * gains, record, rng


@pytest.mark.parametrize(
    "options",
    [
        *({"model": m} for m in ("lda", "logistic", "svm", "ridge")),
        {"pca": 15},
        {"scale": "channel", "model": "ridge"},
        {"backend": "sklearn"},
        {"backend": "torch"},
    ],
    ids=str,
)
def test_patterns_recover_the_topography_and_filters_do_not(options):
    truth, record, rng = planted_topographies(1)
    labels = interleaved((750, 750), rng)
    data = record(labels[:, None].astype(float))
    result = mindflay.patterns(data, labels, unit="V", groups="none", **options).isel(subject=0, contrast=0, time=1)
    assert np.corrcoef(result["pattern"], truth[0])[0, 1] > 0.97
    assert np.corrcoef(result["filter"], truth[0])[0, 1] < 0.8
    x, filters = data[..., 1], result["filter"].values
    difference = x[labels == 1].mean(axis=0) - x[labels == 0].mean(axis=0)
    haufe = np.cov(x.T) @ filters / np.var(x @ filters, ddof=1)
    np.testing.assert_allclose(result["difference"], difference, rtol=1e-3, atol=1e-10)
    np.testing.assert_allclose(result["pattern"], haufe * (filters @ difference), rtol=1e-3, atol=1e-10)


@pytest.mark.parametrize(
    "options", [{}, {"model": "logistic"}, {"model": "svm"}, {"model": "svm", "coding": "ovo"}], ids=str
)
def test_patterns_of_many_classes(options):
    truth, record, rng = planted_topographies(3, 900)
    labels = interleaved((300,) * 3, rng)
    patterns = mindflay.patterns(record(np.eye(3)[labels]), labels, **options)["pattern"][0, :, :, 0]
    expected = truth[[1, 2, 2]] - truth[[0, 0, 1]] if "coding" in options else truth - truth.mean(axis=0)
    assert all(np.corrcoef(found, wanted)[0, 1] > 0.93 for found, wanted in zip(patterns, expected, strict=True))


def test_pattern_of_a_continuous_target_is_in_volts_per_unit():
    truth, record, rng = planted_topographies(1)
    target = 3 * rng.standard_normal((1500, 1))
    result = mindflay.patterns(epochs_of(record(target), units="V", metadata={"load": target[:, 0]}), target="load")
    np.testing.assert_allclose(result["pattern"][0, 0, :, 0] * 1e6, truth[0], atol=0.25)


def test_a_nonlinear_model_has_no_pattern():
    with pytest.raises(UsageError, match="not linear"):
        mindflay.patterns(*planted(), backend="sklearn", model="sklearn.svm.SVC")


def test_patterns_open_in_mne_and_pipe_into_a_group_test(shell, tmp_path):
    shell("mindflay simulate --subjects 8 --effect 6 --sfreq 25 | mindflay patterns > p.mfs")
    shell("mindflay convert p.mfs -o x-ave.fif && mindflay cluster-test -o test.nc < p.mfs")
    (evoked,) = mne.read_evokeds(tmp_path / "x-ave.fif", verbose=False)
    assert evoked.comment == "B - A"
    assert len(evoked.get_montage().ch_names) == 32
    np.testing.assert_allclose(evoked.data, mindflay.read(tmp_path / "p.mfs")["pattern"].mean("subject")[0], rtol=1e-5)
    assert mindflay.read(tmp_path / "test.nc")["p_value"].sel(time=slice(0.25, 0.45)).min() < 0.05


@pytest.mark.parametrize("coding", ["ovr", "ovo"])
def test_erplab_preset_matches_svc_on_the_same_averages(coding):
    data, labels = planted((30,) * 4, n_channels=12, n_times=30, effect=0.15)
    result = mindflay.decode(
        epochs_of(10 * data, labels), preset="erplab", repeats=1, coding=coding, confusion=True, groups="none"
    )
    averages = np.stack([10 * data[labels == label].reshape(3, 10, 12, 30).mean(axis=1) for label in range(4)], axis=1)
    codes = (
        np.eye(4) * 2 - 1
        if coding == "ovr"
        else np.array([np.eye(4)[j] - np.eye(4)[i] for j in range(4) for i in range(j)])
    )
    confusion = np.zeros((4, 4, 30))
    for fold, time in np.ndindex(3, 30):
        train, signs = np.delete(averages, fold, 0)[..., time].reshape(8, 12), np.tile(codes, 2)
        machines = [SVC(kernel="linear", tol=1e-5).fit(train[row != 0], row[row != 0]) for row in signs]
        decisions = np.array([machine.decision_function(averages[fold, :, :, time]) for machine in machines])
        losses = (np.abs(codes)[:, None] * np.maximum(0, 1 - codes[:, None] * decisions[..., None])).sum(axis=0)
        confusion[np.arange(4), losses.argmin(axis=1), time] += 1 / 3
    np.testing.assert_allclose(result["confusion"][0], confusion, atol=1e-9)
    np.testing.assert_allclose(result["score"][0], np.trace(confusion) / 4)
    assert (result.attrs["metric"], result.attrs["chance"]) == ("accuracy", 0.25)


def test_more_averages_than_folds():
    result = mindflay.decode(*planted((62, 50), n_times=40, effect=1), averages=12, folds=4)
    assert result["n_trials"].values.tolist() == [[48, 48]]
    assert result["score"][0, 20:].mean() > 0.99
    assert result["score"][0, :20].mean() == pytest.approx(0.5, abs=0.07)


def test_confusion_rows_are_true_classes():
    data, labels = planted((25,) * 3, n_times=2)
    predicted = cross_val_predict(LDA, data[..., 1], labels, cv=StratifiedKFold(5))
    ours = mindflay.decode(data, labels, confusion=True, groups="none")["confusion"][0, :, :, 1]
    np.testing.assert_allclose(ours, confusion_matrix(labels, predicted, normalize="true"))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_crossnobis_is_an_unbiased_squared_mahalanobis_distance(n_classes):
    rng = np.random.default_rng(5)
    labels, means = (
        interleaved((400,) * n_classes, rng),
        0.5 * rng.standard_normal((n_classes, 6)),
    )
    sources = rng.standard_normal((len(labels), 6, 60))
    sources[..., 30:] += means[labels][..., None]
    result = mindflay.decode(np.geomspace(1, 50, 6)[:, None] * sources, labels, metric="crossnobis")
    expected = ((means[:, None] - means) ** 2).sum(axis=-1)
    np.testing.assert_allclose(result["distance"][0, ..., 30:].mean("time"), expected, rtol=0.03, atol=0.05)
    assert result["score"][0, :30].mean() == pytest.approx(0, abs=0.01)
    assert result["score"][0, 30:].mean() == pytest.approx(expected[np.triu_indices(n_classes, 1)].mean(), abs=0.1)


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        ((40, 40), {}),
        ((30, 30, 30), {"metric": "accuracy"}),
        ((40, 40), {"model": "ridge"}),
        ((40, 40), {"model": "logistic"}),
        ((60, 15), {}),
        ((30, 30), {"average": True}),
    ],
    ids=str,
)
def test_the_null_has_the_spread_of_real_scores_on_noise(counts, options):
    result = mindflay.decode(*planted(counts, n_channels=5, n_times=400, effect=0), permutations=12, **options)
    score, null = result["score"].values[0], result["null"].values[0]
    assert null.shape == (12, 400)
    assert null.mean() == pytest.approx(result.attrs["chance"], abs=0.01)
    assert null.std() == pytest.approx(score.std(), rel=0.12)


def test_the_null_of_a_block_design_is_as_wide_as_drift_makes_it():
    labels = np.repeat(np.tile([0, 1], 6), 12)
    result = mindflay.decode(drifting(np.random.default_rng(0), 144, 4, 300), labels, permutations=15)
    assert result["null"].std() >= 0.9 * result["score"].std()


def test_the_null_ignores_a_real_effect():
    result = mindflay.generalize(*planted(effect=1), permutations=200)
    assert result["null"].dims == ("subject", "permutation", "train_time", "test_time")
    assert result["null"].mean() == pytest.approx(0.5, abs=0.01)
    assert result["null"].max() < result["score"].max()


@pytest.mark.parametrize(("n_classes", "n_features"), [(2, 10), (3, 10), (2, 150)])
def test_shared_factorisation_tracks_a_full_refit_on_shuffled_labels(n_classes, n_features):
    rng = np.random.default_rng(0)
    x = noise(rng, 120, n_features, 3).transpose(2, 0, 1).astype(np.float32)
    labels = np.arange(120) % n_classes
    sets = TrainingSets(NumpyArrays(), x, (np.arange(120) < 90)[None])
    problem = Problem(sets, np.ones((3, 1, n_features), np.float32), labels, n_classes)
    full, shared = (
        s.weights[:, 0] @ x[:, 90:].mT + s.bias.mT for s in (lda.fit(problem), lda.fit_many(problem, labels[None]))
    )
    assert np.abs(shared - full).mean() < 0.1 * full.std()


@pytest.mark.parametrize(("window", "first"), [(0.03, slice(0, 3)), ("all", slice(None))])
def test_windows_are_flattened_stretches(window, first):
    data, labels = planted()
    result = mindflay.decode(epochs_of(data, labels), window=window, groups="none")
    expected = cross_val_score(LDA, data[..., first].reshape(80, -1), labels, cv=StratifiedKFold(5), scoring="roc_auc")
    assert result["score"][0, 0] == pytest.approx(expected.mean(), abs=1e-3)
    np.testing.assert_allclose(result["time"], [0.025] if window == "all" else [0.01, 0.02, 0.03, 0.04])
    patterns = mindflay.patterns(epochs_of(data, labels), window=window)["pattern"]
    assert patterns.shape == ((1, 1, 8, 6) if window == "all" else (1, 1, 8, 4, 3))


def test_band_power_finds_an_effect_without_a_fixed_phase():
    rng, times = np.random.default_rng(0), np.arange(200) / 100
    labels = interleaved((40, 40), rng)
    alpha = 3 * np.sin(2 * np.pi * (10 * times + rng.random((80, 1, 1))))
    np.testing.assert_allclose(band_power(epochs_of(alpha), 8, 12).data[..., 60:140], 9, rtol=0.05)
    epochs = epochs_of(noise(rng, 80, 4, 200) + alpha * labels[:, None, None], labels)
    scores = {
        band: float(mindflay.decode(epochs, band=band, decimate=5, tmin=0.4, tmax=1.6)["score"].mean())
        for band in ("8-12", "25-35", None)
    }
    assert scores["8-12"] > 0.98
    assert max(scores["25-35"], scores[None]) < 0.6


def test_cross_decoding_trains_on_one_set_and_tests_on_the_other():
    rng = np.random.default_rng(0)
    labels, task = np.tile([0, 1], 60), np.tile(["seen", "seen", "imagined", "imagined"], 30)
    data = noise(rng, 120, 8, 3) + (labels * np.where(task == "seen", 1, -1))[:, None, None] * rng.standard_normal(
        (8, 1)
    )
    epochs, seen = epochs_of(data, labels, metadata={"task": task}), task == "seen"
    expected = roc_auc_score(
        labels[~seen], LDA.fit(data[seen, :, 0], labels[seen]).decision_function(data[~seen, :, 0])
    )
    assert expected < 0.2
    for result in (
        mindflay.decode(epochs, train_where="task == 'seen'", test_where="task == 'imagined'", groups="none"),
        mindflay.decode(epochs, train_where="task == 'seen'", groups="none"),
        mindflay.decode(epochs.take(seen), test=epochs.take(~seen), groups="none"),
    ):
        assert result["score"][0, 0] == pytest.approx(expected, abs=1e-3)
    assert mindflay.decode(epochs, train_where="task == 'seen'", average=True)["score"].max() < 0.1
    with pytest.raises(DataError, match="left to test"):
        mindflay.decode(epochs, train_where="task != 'x'")


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("overlap", ["queries", "copy", "refiltered"])
def test_no_trial_is_on_both_sides(overlap, average):
    data, labels = planted(n_channels=60, n_times=150, effect=0)
    epochs = epochs_of(data, labels, metadata={"n": np.arange(80) % 4})
    epochs = replace(epochs, trials=epochs.trials.assign(onset=np.arange(80) * 500))
    options = {
        "queries": {"train_where": "n < 3", "test_where": "n > 0"},
        "copy": {"test": epochs_of(data[:19:-1].astype(np.float32), labels[:19:-1])},
        "refiltered": {"test": replace(epochs, data=epochs.data + 0.4 * np.roll(epochs.data, 1, axis=2))},
    }[overlap]
    result = mindflay.decode(epochs, model="logistic", average=average, folds=3, **options)
    assert result["score"].mean() == pytest.approx(0.5, abs=0.04)


def test_leave_one_subject_out():
    rng = np.random.default_rng(0)
    topography, subjects = 0.4 * rng.standard_normal((8, 1)), {}
    for name, sign in zip("abcd", (1, 1, 1, -1), strict=True):
        labels = interleaved((30, 30), rng)
        subjects[name] = (rng.standard_normal((60, 8, 2)) + sign * topography * (labels[:, None, None] - 0.5), labels)
    result = mindflay.decode(subjects, leave_subject_out=True, permutations=3, decisions=True, groups="none")
    for name, (data, labels) in subjects.items():
        others = [np.concatenate([part[i] for other, part in subjects.items() if other != name]) for i in (0, 1)]
        decisions = LDA.fit(others[0][..., 0], others[1]).decision_function(data[..., 0])
        assert result["score"].sel(subject=name)[0] == pytest.approx(roc_auc_score(labels, decisions), abs=1e-3)
        np.testing.assert_allclose(result["decision"].sel(subject=name)[:, 0], decisions, atol=1e-3)
    assert (mindflay.decode(mindflay.floor(subjects, trials=20), leave_subject_out=True)["n_trials"] == 20).all()


def test_a_searchlight_finds_the_informative_channel():
    (epochs,) = mindflay.simulate(subjects=1, effect=0, sfreq=5)
    epochs.data[epochs.trials["event"] == "B", epochs.channels.names.index("O1")] += 2e-5
    score = mindflay.decode(epochs, searchlight=True)["score"][0].mean("time")
    assert score.sel(channel=["O1", "Oz"]).min() > 0.9
    assert score.sel(channel=["Fp2", "F8"]).max() < 0.62
