"""Slow drift scores at chance, however slowly the labels or the target change, and real effects survive."""

from dataclasses import replace

import numpy as np
import pytest
from decoding_data import drifting, epochs_of, interleaved, planted

import mindflay
from mindflay import DataError
from mindflay.timeline import comes_in_blocks

KINDS = ("walk", "reverting", "trend")
RAMP = np.linspace(-1.7, 1.7, 120)


def in_blocks(order, n_trials=120):
    return np.repeat(np.array(list(order), int), n_trials // len(order))


def scores_under_each_drift(labels, n_times, metadata=None, **options):
    rng = np.random.default_rng(1)
    data = np.concatenate([drifting(rng, len(labels), 8, n_times, kind) for kind in KINDS], axis=2)
    score = mindflay.decode(epochs_of(data, labels, metadata=metadata), **options)["score"].values
    return score.reshape(len(KINDS), -1).mean(axis=1)


@pytest.mark.parametrize("order", ["0101", "0110", "01010101", "0110100110", "012012012012"])
@pytest.mark.parametrize("average", [False, True])
def test_drift_in_a_block_design_scores_at_chance(order, average):
    scores = scores_under_each_drift(in_blocks(order), 1000 if average else 250, average=average, repeats=1)
    np.testing.assert_allclose(scores, 0.5, atol=0.04 if average else 0.03)


def test_without_the_correction_the_same_drift_decodes():
    assert scores_under_each_drift(in_blocks("0110"), 100, groups="none").max() > 0.65


@pytest.mark.parametrize(("order", "runs"), [("010101", "012345"), ("010101", "001122"), ("000111", "012345")])
def test_a_fixed_order_of_runs_or_within_runs_scores_at_chance(order, runs):
    run = in_blocks(runs)
    np.testing.assert_allclose(scores_under_each_drift(in_blocks(order), 250, {"run": run}), 0.5, atol=0.03)


def test_drift_that_starts_afresh_in_each_run_scores_at_chance():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((120, 8, 300)) + np.tile(RAMP[::3], 3)[:, None, None] * rng.standard_normal((8, 300))
    epochs = epochs_of(data, in_blocks("010101"), metadata={"run": in_blocks("012")})
    assert mindflay.decode(epochs)["score"].mean() == pytest.approx(0.5, abs=0.04)


def test_a_class_that_grows_commoner_scores_at_chance():
    labels = (RAMP + 1.5 * np.random.default_rng(4).standard_normal(120) > 0).astype(int)
    assert not comes_in_blocks(np.eye(2)[labels])
    np.testing.assert_allclose(scores_under_each_drift(labels, 250), 0.5, atol=0.02)


def test_a_class_that_grows_commoner_has_a_valid_null():
    rejected = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        labels = (RAMP + 1.3 * rng.standard_normal(120) > 0).astype(int)
        result = mindflay.decode(drifting(rng, 120, 6, 100), labels, permutations=19, repeats=1, seed=seed)
        rejected.append((result["null"] < result["score"]).all("permutation").mean())
    assert 0.02 < np.mean(rejected) < 0.075


@pytest.mark.parametrize(
    "options", [{}, {"model": "logistic", "window": 0.02}, {"model": "svm", "scale": "channel"}, {"pca": 6}], ids=str
)
def test_a_real_effect_survives_the_correction_on_every_backend(options):
    rng, labels = np.random.default_rng(0), in_blocks("01010101")
    epochs = epochs_of(drifting(rng, 120, 8, 3) + labels[:, None, None] * rng.standard_normal((8, 1)), labels)
    result = mindflay.decode(epochs, **options)
    assert result["validation"].item() == "4 folds of whole stretches of one label, corrected for drift"
    assert result["score"].min() > 0.8
    for backend in ("sklearn", "torch"):
        matrix = mindflay.generalize(epochs, backend=backend, **options)["score"][0]
        np.testing.assert_allclose(np.diag(matrix), result["score"][0], atol=0.01)


def test_the_correction_keeps_the_size_of_an_effect():
    labels = in_blocks("010101", 600)
    data = np.random.default_rng(0).standard_normal((600, 4, 60)) + labels[:, None, None]
    assert mindflay.decode(data, labels, metric="crossnobis")["score"].mean() == pytest.approx(4, rel=0.05)


def test_the_correction_never_sees_a_test_trial():
    data, labels = drifting(np.random.default_rng(0), 120, 4, 3), in_blocks("01010101")
    before = mindflay.decode(data, labels, decisions=True)["decision"].values[0]
    data[0] += 30
    after = mindflay.decode(data, labels, decisions=True)["decision"].values[0]
    np.testing.assert_allclose(after[1:30], before[1:30], atol=1e-3)


def test_interleaved_labels_and_files_sorted_by_class_are_left_alone():
    rng = np.random.default_rng(0)
    assert not any(comes_in_blocks(np.eye(n)[interleaved([20] * n, rng)]) for n in range(2, 40))
    assert comes_in_blocks(np.eye(5)[np.repeat(interleaved([8] * 5, rng), 2)])
    data, labels = planted()
    assert mindflay.decode(data, labels)["validation"].item() == "5 folds of contiguous trials"
    epochs = epochs_of(data, in_blocks("0101", 80))
    files = replace(epochs, trials=epochs.trials.assign(recording=in_blocks("01", 80)))
    assert mindflay.decode(files)["validation"].item() == "2 folds of whole runs"
    timed = replace(files, trials=files.trials.assign(onset=500 * np.arange(80)))
    assert mindflay.decode(timed)["validation"].item() == "2 folds of whole runs, corrected for drift"
    drifts = replace(files, data=data + 10 * RAMP[:80, None, None])
    assert mindflay.decode(drifts)["validation"].item() == "2 folds of whole runs, corrected for drift"


def test_one_stretch_for_each_class_is_refused_if_the_data_drift():
    data, labels = drifting(np.random.default_rng(0), 200, 8, 20), in_blocks("01", 200)
    with pytest.raises(DataError, match=r"one stretch .* --groups none"):
        mindflay.decode(data, labels)
    assert mindflay.decode(data, labels, groups="none")["score"].mean() > 0.7


def test_runs_that_recur_show_that_drifting_trials_were_sorted_by_class():
    rng = np.random.default_rng(0)
    labels = interleaved([100, 100], rng)
    data, order = rng.standard_normal((200, 4, 100)).cumsum(axis=0), np.argsort(labels, kind="stable")
    result = mindflay.decode(epochs_of(data[order], labels[order], metadata={"run": order // 50}))
    assert result["validation"].item() == "4 folds of whole runs"
    assert result["score"].mean() == pytest.approx(0.5, abs=0.03)


def test_one_stretch_for_each_class_is_flagged_under_any_groups():
    epochs = epochs_of(planted()[0], in_blocks("01", 80), metadata={"block": np.arange(80) // 10})
    assert "slow drift" in mindflay.decode(epochs, groups="block").attrs["notes"]


@pytest.mark.parametrize("kind", ["walk", "trend"])
@pytest.mark.parametrize("target", ["steep", "shallow", "wandering"])
def test_a_slow_target_scores_zero_on_drift_and_has_a_valid_null(target, kind):
    kicks = np.random.default_rng(1).standard_normal(120)
    values = {
        "steep": RAMP + 0.35 * kicks,
        "shallow": RAMP + 1.5 * kicks,
        "wandering": np.convolve(kicks, 0.9 ** np.arange(120))[:120],
    }[target]
    epochs = epochs_of(drifting(np.random.default_rng(0), 120, 4, 600, kind), metadata={"rating": values})
    result = mindflay.decode(epochs, target="rating", permutations=19)
    assert result["score"].mean() == pytest.approx(0, abs=0.02)
    assert 0.02 < (result["null"] < result["score"]).all("permutation").mean() < 0.08


def test_a_trending_target_is_still_found():
    rng = np.random.default_rng(0)
    rating = RAMP + rng.standard_normal(120)
    data = drifting(rng, 120, 8, 3) + 0.5 * rating[:, None, None] * rng.standard_normal((8, 1))
    result = mindflay.decode(epochs_of(data, metadata={"rating": rating}), target="rating", permutations=19)
    assert (result["score"] > np.maximum(result["null"].max("permutation"), 0.5)).all()


@pytest.mark.parametrize("values", [np.arange(120), np.log(np.arange(120) + 5), np.arange(120) % 40], ids=range(3))
def test_a_target_that_is_only_a_trend_is_refused(values):
    data = drifting(np.random.default_rng(0), 120, 4, 3)
    epochs = epochs_of(data, metadata={"number": values, "run": np.arange(120) // 40})
    with pytest.raises(DataError, match=r"'number' is almost a steady trend .* --groups none"):
        mindflay.decode(epochs, target="number")
    assert "drift alone can predict it" in mindflay.decode(epochs, target="number", groups="none").attrs["notes"]
