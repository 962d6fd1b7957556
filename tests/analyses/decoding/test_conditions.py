"""--by, --confounds, and testing on other times, classes and epochs."""

import json

import numpy as np
import pytest
from decoding_data import REFERENCES, epochs_of, interleaved, noise
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import mindflay
from mindflay import DataError, UsageError
from mindflay.trials.flooring import draw_quota

CELLS = [("in", 1), ("in", 2), ("out", 1), ("out", 2)]


def factorial(seed, sizes=(60, 80, 100, 120), effects=(1, 0, 0, 0), n_times=4):
    rng = np.random.default_rng(seed)
    cells = interleaved(sizes, rng)
    labels = np.empty_like(cells)
    for cell, size in enumerate(sizes):
        labels[cells == cell] = interleaved((size // 2, size // 2), rng)
    data = noise(rng, len(cells), 6, n_times)
    data[:, 0] += (2 * np.array(effects)[cells] * labels)[:, None]
    metadata = {"attention": [CELLS[cell][0] for cell in cells], "load": [CELLS[cell][1] for cell in cells]}
    return epochs_of(data, np.array(["a", "b"])[labels], metadata=metadata, subject=f"sub-{seed}")


def plans_of(result):
    return [json.loads(text) for text in result["plan"].values.ravel()]


def test_cells_are_inherited_from_floor_and_share_one_plan():
    study = mindflay.floor([factorial(0), factorial(1, (50, 90, 70, 70))], by="attention,load")
    assert study.summary["available"].sel(subject="sub-0", attention="out", load="1").values.tolist() == [50, 50]
    result = mindflay.decode(study, jobs=1)
    assert result["score"].dims == ("subject", "attention", "load", "time")
    assert result["noise"].dims == result["score"].dims
    assert (result["n_trials"] == 25).all()
    assert len({(plan["validation"], plan["training trials per class"]) for plan in plans_of(result)}) == 1
    means = result["score"].mean(["subject", "time"]).values.ravel()
    assert means[0] > 0.85
    np.testing.assert_allclose(means[1:], 0.5, atol=0.08)
    assert "load" not in mindflay.decode(study, by="none", jobs=1).dims
    drawn = draw_quota(next(iter(study)))
    assert drawn.table.groupby(["attention", "load", "event"]).size().tolist() == [25] * 8


@pytest.mark.parametrize("command", [mindflay.decode, mindflay.generalize, mindflay.patterns])
def test_a_cell_equals_the_analysis_of_its_trials(command):
    epochs = factorial(2, (60,) * 4)
    whole = command(epochs, by="attention,load", jobs=1)
    alone = command(epochs, where="attention == 'out' and load == 1", jobs=1)
    name = whole.attrs["main_variable"]
    np.testing.assert_allclose(whole[name].sel(attention="out", load="1"), alone[name], rtol=1e-5)


def test_cells_are_equated_without_floor_and_keep_their_trials_decisions():
    epochs = factorial(3)
    result = mindflay.decode(epochs, by="attention", decisions=True, permutations=3, metric="accuracy", jobs=1)
    assert (result["n_trials"] == 70).all()
    assert result["null"].dims == ("subject", "attention", "permutation", "time")
    assert result["decision"].dims == ("subject", "trial", "time")
    assert result["trial_attention"].values[0].tolist() == epochs.metadata["attention"].tolist()


def test_cells_agree_on_folds_and_on_the_training_size_of_blocks():
    rng = np.random.default_rng(0)
    task = np.repeat(["few", "many"], 120)
    runs = np.r_[np.arange(120) // 40, 3 + np.arange(120) // 20]
    data = noise(rng, 240, 4, 2)
    by_run = epochs_of(data, np.arange(240) % 2, metadata={"task": task, "part": runs})
    result = mindflay.decode(by_run, by="task", groups="part", jobs=1)
    assert {plan["validation"][:7] for plan in plans_of(result)} == {"3 folds"}
    blocks = epochs_of(data, np.r_[np.arange(120) // 30, np.arange(120) // 10] % 2, metadata={"task": task})
    result = mindflay.decode(blocks, by="task", jobs=1)
    assert {plan["training trials per class"] for plan in plans_of(result)} == {30}


def test_an_empty_cell_is_named():
    full = factorial(0)
    lacking = factorial(1, (60, 0, 60, 60))
    with pytest.raises(DataError, match="cell attention = in, load = 2 has no trials in sub-1"):
        mindflay.floor([full, lacking], by="attention,load")
    with pytest.raises(DataError, match="cell attention = in, load = 2 has no trials"):
        mindflay.decode(lacking, by="attention,load")
    assert mindflay.floor([full, lacking], by="attention,load", min_trials=5).names == ("sub-0",)
    one_level = factorial(1, (60, 60, 0, 0))
    for options in ({}, {"leave_subject_out": True}):
        with pytest.raises(DataError, match="cell attention = out has no trials in sub-1"):
            mindflay.decode([full, one_level], by="attention", jobs=1, **options)
    with pytest.raises(DataError, match="cell load = 2 has no trials of b"):
        mindflay.decode(full, by="load", where="load == 1 or event == 'a'")


def test_cells_across_subjects():
    subjects = [factorial(seed) for seed in range(3)]
    result = mindflay.decode(subjects, by="attention", leave_subject_out=True, permutations=0, jobs=1)
    assert (result["n_trials"] == 70).all()
    assert result["score"].sel(attention="in").mean() > 0.6 > result["score"].sel(attention="out").mean()


def confounded(seed, encoded, effect=0.0, n_times=400, trend=0.0):
    """Times are replications. The size correlates with the classes at about 0.6."""
    rng = np.random.default_rng(seed)
    labels = interleaved((50, 50), rng)
    progress = np.linspace(-1, 1, 100)
    size = 1.5 * labels + rng.standard_normal(100) + trend * progress
    patterns = rng.standard_normal((3, 6, n_times))
    causes = np.stack([encoded * size, effect * labels, trend * progress], axis=1)
    data = rng.standard_normal((100, 6, n_times)) + np.tensordot(causes, patterns, 1)
    return epochs_of(data, labels, metadata={"size": size, "half": np.arange(100) % 2})


@pytest.mark.parametrize("options", [{}, {"groups": "none"}, {"average": True}, {"train_where": "half == 0"}])
@pytest.mark.parametrize(("encoded", "trend"), [(0, 0), (1, 0), (1, 2)])
def test_a_removed_confound_leaves_chance(encoded, trend, options):
    if trend and "groups" in options:
        options = {"model": "ridge"}
    result = mindflay.decode(confounded(0, encoded, trend=trend), confounds="size", jobs=1, **options)
    scores = result["score"].values
    assert abs(scores.mean() - 0.5) < 3.5 * scores.std() / 20


def test_an_effect_survives_a_confound_which_alone_would_be_decoded():
    assert mindflay.decode(confounded(1, 1, n_times=20))["score"].mean() > 0.7
    assert mindflay.decode(confounded(1, 1, effect=1, n_times=20), confounds="size")["score"].mean() > 0.7


def test_confounds_are_removed_as_by_cross_validated_regression():
    epochs = confounded(2, 1, effect=0.5, n_times=2)
    labels = epochs.trials["event"].astype(int).to_numpy()
    predictors = np.c_[np.ones(100), epochs.metadata["size"]]
    expected = np.zeros((2, 2))
    for train, test in StratifiedKFold(5).split(labels, labels):
        slopes = [np.linalg.lstsq(predictors[train], epochs.data[train, :, t])[0] for t in range(2)]
        rest = [1e6 * (epochs.data[:, :, t] - predictors @ slopes[t]) for t in range(2)]
        for trained, tested in np.ndindex(2, 2):
            model = clone(REFERENCES["lda"]).fit(rest[trained][train], labels[train])
            expected[trained, tested] += roc_auc_score(labels[test], model.decision_function(rest[tested][test])) / 5
    found = mindflay.generalize(epochs, confounds="size", groups="none")["score"][0]
    np.testing.assert_allclose(found, expected, atol=0.005)


def test_confounds_that_cannot_be_removed_are_refused():
    epochs = factorial(0)
    epochs.metadata["copy"] = (epochs.trials["event"] == "a") * 3.0
    with pytest.raises(DataError, match="floor --balance"):
        mindflay.decode(epochs, confounds="attention")
    with pytest.raises(DataError, match="nothing would be left"):
        mindflay.decode(epochs, confounds="load,copy")


def recording(seed, names, n_times, first_time, effect_at, **settings):
    rng = np.random.default_rng(seed)
    labels = interleaved((40,) * len(names), rng)
    data = rng.standard_normal((len(labels), 5, n_times))
    data[:, :2, effect_at] += 2 * (labels % 2)[:, None, None]
    return epochs_of(data, np.array(names)[labels], first_time=first_time, **settings)


def test_a_localiser_is_tested_on_longer_epochs_of_other_classes():
    localiser = recording(0, ["face", "house"], 6, 0.0, slice(2, 5))
    task = recording(1, ["x", "y"], 14, -0.02, slice(10, 12), metadata={"load": np.arange(80) % 2})
    options = {"test": task, "test_classes": "x,y", "groups": "none", "jobs": 1}
    curve = mindflay.decode(localiser, train_time="0.02,0.04", decisions=True, **options)
    np.testing.assert_allclose(curve["time"], task.times, atol=1e-9)
    model = clone(REFERENCES["lda"]).fit(1e6 * localiser.data[:, :, 2:5].mean(axis=2), localiser.trials["event"])
    decisions = np.array([model.decision_function(1e6 * samples) for samples in task.data.transpose(2, 0, 1)])
    np.testing.assert_allclose(curve["decision"][0], decisions.T, atol=0.01)
    assert curve["score"][0, 10] > 0.9
    matrix = mindflay.generalize(localiser, **options)
    assert matrix["score"].shape == (1, 6, 14)
    rows = mindflay.generalize(localiser, train_time=(0.02, 0.04), **options)
    np.testing.assert_allclose(rows["score"], matrix["score"][:, 2:5], atol=1e-6)
    shared = mindflay.decode(localiser, **options)
    np.testing.assert_allclose(shared["score"][0], np.diagonal(matrix["score"][0], 2), atol=1e-6)
    by_load = mindflay.decode(localiser, train_time=0.03, by="load", **options)
    assert (by_load["n_trials"] == 40).all()
    assert (by_load["score"][0, :, 10] > 0.85).all()


def test_other_classes_of_the_same_recording_are_tested_in_order():
    epochs = recording(2, list("abcd"), 3, 0.0, slice(None))
    result = mindflay.decode(mindflay.floor(epochs), classes="a,b", test_classes="c,d")
    assert result["score"].mean() > 0.9
    assert (result["n_trials"] == 40).all()
    assert mindflay.decode(epochs, classes="a,b", test_classes="d,c")["score"].mean() < 0.1
    baseline_shared = mindflay.decode(epochs, classes="a,b", test_classes="a,d")
    assert baseline_shared["score"].mean() > 0.9
    assert (baseline_shared["n_test_trials"] == 20).all()
    with pytest.raises(UsageError, match="one class and test as another"):
        mindflay.decode(epochs, classes="a,b", test_classes="b,a")
    with pytest.raises(UsageError, match="one for each"):
        mindflay.decode(epochs, classes="a,b", test_classes="c")
    with pytest.raises(UsageError, match="Times are seconds"):
        mindflay.decode(epochs, train_time="10,20")


def test_longer_epochs_of_the_training_trials_are_not_tested_on_their_own_model():
    rng = np.random.default_rng(0)
    long = epochs_of(rng.standard_normal((60, 30, 40)), interleaved((30, 30), rng))
    result = mindflay.generalize(long.crop(slice(20)), test=long, jobs=1)
    assert abs(np.diagonal(result["score"][0]).mean() - 0.5) < 0.07


def test_a_factorial_study_from_the_shell(shell, tmp_path):
    mindflay.write([factorial(seed, effects=(1, 1, 0, 0)) for seed in range(7)], tmp_path / "study.mfs")
    done = shell(
        "mindflay floor study.mfs --by attention,load | mindflay decode --jobs 1 "
        "| mindflay cluster-test --formula 'attention * load' --jobs 1 -o tested.nc"
    )
    assert "mean of 7 subjects" in done.stderr
    smallest = mindflay.read(tmp_path / "tested.nc")["p_value"].min("time")
    assert smallest.sel(term="attention") < 0.05 < smallest.sel(term="load")
