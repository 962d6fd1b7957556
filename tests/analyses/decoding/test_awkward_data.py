"""Data and combinations of options that could give a wrong number without a word."""

import numpy as np
import pytest

import mindflay
from mindflay import DataError
from mindflay.analyses.decoding.learner import Learner
from mindflay.data.epochs import Epochs


def subject(labels, *, name="s", shape=(6, 4), seed=0, **metadata):
    rng = np.random.default_rng([seed, *name.encode()])
    data = rng.standard_normal((len(labels), *shape))
    return Epochs.from_arrays(data, labels, sfreq=100, types="eeg", units="uV", metadata=metadata, subject=name)


def alternating(n, n_classes=2):
    return np.arange(n) % n_classes


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{"pca": 2, "scale": "none"}, {"average": True, "repeats": 2}])
def test_a_one_point_baseline_scores_at_chance_and_gets_no_weight(n_classes, options):
    epochs = subject(alternating(100, n_classes), shape=(8, 4))
    epochs.data[:] -= epochs.data[:, :, :1]
    assert mindflay.decode(epochs, **options)["score"][0, 0] == pytest.approx(0.5)
    maps = mindflay.patterns(epochs, **options)
    assert not maps["filter"][..., 0].any()
    assert np.isfinite(maps["pattern"]).all()


@pytest.mark.parametrize("trial", [0, 7])
def test_extreme_samples_are_named(trial):
    epochs = subject(alternating(100))
    epochs.data[trial, 2] *= 1e3
    assert "usual deviation" not in mindflay.decode(epochs).attrs["notes"]
    epochs.data[trial, 2] *= 1e3
    assert f"Warning: Trial {trial + 1} of" in mindflay.decode(epochs).attrs["notes"]
    epochs.data[trial, 2] *= 1e6
    with pytest.raises(DataError, match=f"Trial {trial + 1} of .* {epochs.channels.names[2]}"):
        mindflay.decode(epochs)


def test_decisions_on_test_files_number_those_files_trials():
    train, test = (
        [subject(alternating(n), name=name, seed=seed) for name, n in zip("ab", sizes, strict=True)]
        for seed, sizes in enumerate([(40, 30), (20, 24)])
    )
    result = mindflay.decode(train, test=test, decisions=True)
    assert result["trial"].values.tolist() == list(range(24))
    assert result["decision"].notnull().all("time").sum("trial").values.tolist() == [20, 24]


def test_the_quota_is_not_split_with_test_files():
    floored = mindflay.floor(subject(alternating(80)), trials=20)
    result = mindflay.decode(floored, test=subject(alternating(200), seed=1))
    assert result["n_trials"].values.tolist() == result["n_test_trials"].values.tolist() == [[20, 20]]


def test_cross_decoding_counts_each_side():
    result = mindflay.decode(subject(alternating(80), number=np.arange(80)), train_where="number < 60")
    assert result["n_trials"].values.tolist() == [[30, 30]]
    assert result["n_test_trials"].values.tolist() == [[10, 10]]


def test_decisions_come_from_the_fits_that_were_scored(monkeypatch):
    fits, fit = [], Learner.fit
    monkeypatch.setattr(Learner, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert mindflay.decode(subject(alternating(40)), decisions=True)["decision"].notnull().all()
    assert len(fits) == 1


@pytest.mark.parametrize("leave_subject_out", [False, True])
def test_floor_equates_subjects_for_a_target(leave_subject_out):
    rng = np.random.default_rng(0)
    study = [subject(alternating(n), name=f"s{n}", rt=rng.random(n)) for n in (40, 100)]
    result = mindflay.decode(mindflay.floor(study), target="rt", leave_subject_out=leave_subject_out)
    assert result["n_trials"].values.tolist() == [[40], [40]]


def test_floor_counts_a_copied_trial_once():
    epochs = subject(alternating(40))
    epochs.data[2] = epochs.data[0]
    assert mindflay.decode(mindflay.floor(epochs))["n_trials"].values.tolist() == [[19, 19]]


def test_pooling_subjects_cannot_undercut_the_floor():
    study = [subject(alternating(n), name=f"s{n}", number=np.arange(n)) for n in (40, 100)]
    with pytest.raises(DataError, match="s40: `floor` set 20"):
        mindflay.decode(mindflay.floor(study), where="number >= 10", leave_subject_out=True)


def test_a_target_that_is_set_for_each_run_is_scored_over_several_runs():
    run = np.arange(80) // 20
    epochs = subject(alternating(80), run=run, load=np.array([1.0, 4, 2, 3])[run])
    epochs.data[:, 0] += 5e-6 * epochs.metadata["load"].to_numpy()[:, None]
    result = mindflay.decode(epochs, target="load")
    assert result["validation"].item() == "2 folds of whole stretches of one label, corrected for drift"
    assert result["score"].min() > 0.7


def test_a_target_that_is_constant_in_a_test_fold_is_refused():
    with pytest.raises(DataError, match="single value in one test fold"):
        mindflay.decode(subject(alternating(60), load=np.arange(60) // 30), target="load")
    study = [subject(alternating(20), name=f"s{age}", age=np.full(20, age)) for age in (20, 30, 40)]
    with pytest.raises(DataError, match="'age' has one value for each subject"):
        mindflay.decode(study, target="age", leave_subject_out=True)


def test_permutations_of_uneven_stretches_always_fill_the_folds():
    labels = np.repeat(alternating(8), [8, 3, 16, 2, 16, 2, 8, 8])
    result = mindflay.decode(subject(labels), permutations=10, folds=2, repeats=1)
    assert np.isfinite(result["null"]).all()


@pytest.mark.parametrize("options", [{"metric": "accuracy"}, {"leave_subject_out": True}])
def test_subjects_with_other_classes_are_named(options):
    with pytest.raises(DataError, match="b has classes 0, 1, but a has 0, 1, 2"):
        mindflay.decode([subject(alternating(30, 3), name="a"), subject(alternating(30), name="b")], **options)


def test_a_column_may_be_empty_for_trials_without_a_label():
    labels = np.array(["a", "b", ""] * 20)
    epochs = subject(labels, item=np.where(labels == "", np.nan, np.arange(60) // 12))
    assert (
        mindflay.decode(epochs, groups="item")["validation"].item()
        == "5 folds of whole values of item, corrected for drift"
    )


def test_a_small_balanced_quota_reaches_every_fold():
    floored = mindflay.floor(subject(alternating(80), side=np.arange(80) // 2 % 2), trials=5, balance="side")
    assert mindflay.decode(floored, repeats=3)["n_trials"].values.tolist() == [[5, 5]]
