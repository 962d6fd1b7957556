"""Subjects are decoded on one plan, noise cannot pass for an effect, and a null holds what can be tested."""

import json

import numpy as np
import pytest
from decoding_data import epochs_of, interleaved, noise, planted

import mindflay
from mindflay import DataError

RNG = np.random.default_rng


def subject(rng, labels, n_runs=1, effect=0.0, gain=1.0, n_times=4):
    data = gain * rng.standard_normal((len(labels), 8, n_times)) + effect * labels[:, None, None]
    return epochs_of(10 * data, labels, metadata={"run": np.arange(len(labels)) * n_runs // len(labels)})


def plans(result, item):
    return {json.loads(plan)[item] for plan in result["plan"].values}


def compared(result, **options):
    half = result.sizes["subject"] // 2
    groups = {"a": result.isel(subject=slice(half)), "b": result.isel(subject=slice(half, None))}
    return mindflay.cluster_test(groups, design="independent", permutations=200, **options)


@pytest.mark.parametrize("options", [{}, {"average": True}, {"preset": "erplab", "repeats": 5}], ids=str)
def test_runs_change_neither_the_floor_nor_the_training_size(options):
    rng = RNG(0)
    study = [subject(rng, interleaved((n, 80), rng), runs) for runs in (6, 2) for n in (80, 95, 130)]
    result = mindflay.decode(mindflay.floor(study), **options)
    assert set(result["n_trials"].values.ravel()) == {78 if "preset" in options else 80}
    assert len(plans(result, "training trials per class")) == len(plans(result, "validation")) == 1
    assert compared(result).attrs["design"] == "independent"


def test_block_designs_get_the_folds_and_training_size_that_all_subjects_allow():
    rng = RNG(0)
    study = [subject(rng, np.repeat(interleaved((8, 8), rng), 8)) for _ in range(8)]
    assert len(plans(mindflay.decode(study), "training trials per class")) > 1
    result = mindflay.decode(mindflay.floor(study))
    assert len(plans(result, "training trials per class")) == len(plans(result, "validation")) == 1
    assert compared(result).attrs["design"] == "independent"


@pytest.mark.parametrize("floored", [False, True])
def test_interleaved_and_blocked_groups_are_not_compared(floored):
    rng = RNG(0)
    orders = [interleaved((60, 60), rng) for _ in range(5)] + [np.repeat([0, 1, 0, 1], 30)] * 5
    study = [subject(rng, labels, effect=0.3) for labels in orders]
    with pytest.raises(DataError, match="effective training trials" if floored else "validation"):
        compared(mindflay.decode(mindflay.floor(study) if floored else study))


@pytest.mark.parametrize("n_runs", [1, 4])
def test_averages_are_as_steady_and_as_accurate_as_with_shuffled_partitions(n_runs):
    rng = RNG(0)
    labels = interleaved((60, 60), rng)
    null, real = (subject(rng, labels, n_runs, effect, n_times=400) for effect in (0, 0.2))
    ours, shuffled = (
        mindflay.decode([null, real], preset="erplab", repeats=30, groups=g)["score"] for g in (None, "none")
    )
    assert ours[0].std() < 1.1 * shuffled[0].std()
    assert ours[1].mean() == pytest.approx(float(shuffled[1].mean()), abs=0.025)


def with_a_noisy_class(rng, n_classes, gain, n_times):
    labels = interleaved((40,) * n_classes, rng)
    return epochs_of(10 * noise(rng, len(labels), 16, n_times) * np.where(labels, 1, gain)[:, None, None], labels)


@pytest.mark.parametrize("options", [{}, {"model": "svm", "coding": "ovo", "average": True, "repeats": 3}], ids=str)
def test_a_noisy_class_leaves_the_auc_of_many_classes_at_chance(options):
    score = mindflay.decode(with_a_noisy_class(RNG(0), 4, 3, 1000), **options)["score"]
    assert score.mean() == pytest.approx(0.5, abs=0.012 if options else 0.004)


@pytest.mark.parametrize(
    "options", [{"metric": "accuracy"}, {"metric": "f1"}, {"preset": "erplab", "repeats": 2}], ids=str
)
def test_accuracy_is_refused_where_classes_differ_in_noise(options):
    rng = RNG(0)
    study = [with_a_noisy_class(rng, 2, 1.5, 8) for _ in range(4)]
    with pytest.raises(DataError, match=r"factor of about 1\.[45].*--metric auc.*--allow-unequal-noise"):
        mindflay.decode(study, **options)
    assert "class_noise" not in mindflay.decode(study, allow_unequal_noise=True, **options)
    assert "class_noise" not in mindflay.decode([with_a_noisy_class(rng, 2, 1, 8) for _ in range(4)], **options)


def test_noise_that_differs_in_one_part_of_the_epoch_is_found():
    epochs = with_a_noisy_class(RNG(0), 2, 1, 40)
    epochs.data[epochs.trials["event"] == "0", :, 30:36] *= 2
    with pytest.raises(DataError, match="noise differs"):
        mindflay.decode(epochs, metric="accuracy")


@pytest.mark.parametrize(("n_trials", "gain"), [(120, 1), (40, 1), (120, 2)])
def test_patterns_have_the_size_of_the_effect_whatever_the_noise_and_trials(n_trials, gain):
    rng = RNG(0)
    result = mindflay.patterns(subject(rng, interleaved((n_trials // 2,) * 2, rng), 1, 0.5, gain, 600))
    assert result["difference"].mean() == pytest.approx(5e-6, rel=0.03)
    assert result["pattern"].mean() == pytest.approx(5e-6, rel=0.07)


@pytest.mark.parametrize(("order", "n_others"), [("0101", 2), ("0110", 2), ("010101", 9), ("012012", 14)])
def test_a_null_holds_each_arrangement_of_few_blocks_once(order, n_others):
    labels = np.repeat(np.array(list(order), int), 20)
    result = mindflay.decode(subject(RNG(0), labels, effect=3), permutations=199)
    assert result.sizes["permutation"] == n_others
    assert result["null"].attrs["exhaustive"] == 1
    with pytest.raises(DataError, match="smallest"):
        mindflay.cluster_test(result)


def test_one_run_for_each_class_gets_no_null():
    labels = np.repeat([0, 1], 40)
    epochs = mindflay.floor(epochs_of(planted()[0], labels, metadata={"run": labels}))
    with pytest.raises(DataError, match="one stretch"):
        mindflay.decode(epochs, permutations=9)


@pytest.mark.parametrize("options", [{}, {"model": "ridge"}, {"model": "logistic"}, {"repeats": 2}], ids=str)
def test_the_real_labels_rank_evenly_among_their_permutations(options):
    rng = RNG(0)
    epochs = subject(rng, interleaved((50, 50), rng), n_times=1000)
    result = mindflay.decode(epochs, permutations=9, **options)
    assert (result["null"] < result["score"]).all("permutation").mean() == pytest.approx(0.1, abs=0.03)
    np.testing.assert_array_equal(result["score"], mindflay.decode(epochs, **options)["score"])


@pytest.mark.parametrize("counts", [(30, 30), (45, 30)])
def test_scores_across_subjects_are_tested_against_their_joint_null(counts):
    rng = RNG(0)
    study = [subject(rng, interleaved(counts, rng), n_times=300) for _ in range(8)]
    for epochs in study:
        epochs.data[epochs.trials["event"] == "1", :, :10] += 4e-6
    tested = mindflay.cluster_test(mindflay.decode(study, leave_subject_out=True), method="fdr")
    assert tested.attrs["design"] == "joint-null"
    assert (tested["p_uncorrected"][:10] <= 0.05).all()
    assert (tested["p_uncorrected"][10:] <= 0.05).mean() < 0.08


def test_a_channel_that_one_subject_lacks_still_serves_the_others():
    rng = RNG(0)
    study = [subject(rng, interleaved((30, 30), rng)) for _ in range(4)]
    for epochs in study:
        epochs.data[epochs.trials["event"] == "1", 0] += 3e-5
    study[0].data[:, 0] *= 100
    result = mindflay.decode(study, leave_subject_out=True, permutations=0)
    assert result["score"][1:].min() > 0.9
    assert "ch1 is predicted from the other channels" in result.attrs["notes"]
