"""Held-out data, restarts, and the comparison of conditions."""

from dataclasses import replace

import numpy as np
import pytest
from analyses.fusion.planted import TIMES, bumps, matrices, recording, sources, study
from scipy.linalg import sqrtm

from mindflay import DataError, UsageError, cluster_test, fuse
from mindflay.analyses.fusion.averaging import recording_halves

FIXED = {"components": 2, "l1": 0.01, "l2": 0.1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_own_mixing_beats_group_mixing_only_when_latencies_differ(rng):
    def gain(jitter):
        (train, test), *_ = sources(rng, n_subjects=6, jitter=jitter, noise=0.15, repeats=2)
        own, group = (
            fuse(train, test=test, mixing=mixing, components=3, l1=0.01, l2=0.05)["held_out_loss"].item()
            for mixing in ("subject", "group")
        )
        return group - own

    assert gain(jitter=0.015) > 0.05
    assert gain(jitter=0) < 0


def test_held_out_trials_are_only_the_target(rng):
    (train, test), *_ = sources(rng, noise=0.3, repeats=2)
    result = fuse(train, test=test, normalise=False, **FIXED)
    generator, mixing = matrices(result)
    expected = np.square(test - train @ generator @ mixing[:, 0]).sum() / np.square(test).sum()
    assert result["held_out_loss"].item() == pytest.approx(expected, rel=1e-3)
    assert np.array_equal(generator, matrices(fuse(train, normalise=False, **FIXED))[0])


def test_the_curve_finds_the_number_of_sources_and_the_least_loss_sets_the_penalties(rng):
    (train, test), *_ = sources(rng, noise=0.2, repeats=2)
    result = fuse(train, test=test, components="2:4", l2=0.01)
    assert result["held_out_loss"].idxmin() == result.sizes["component"] == 3
    losses = result["validation_loss"]
    assert losses.sel(n_components=3, l1=result.attrs["chosen_l1"], l2=0.01) == losses.min()
    assert result.attrs["chosen_l1"] > 0
    assert "still falling" in fuse(train, test=test, components=[1, 2], l1=0, l2=0).attrs["notes"]


def test_the_reported_loss_is_not_that_of_the_data_that_chose_the_penalties(rng):
    (train, test), *_ = sources(rng, n_subjects=2, noise=0.4, repeats=2)
    test[0] = train[0] + 1e-3 * test[0]  # This subject repeats its noise, and so wants no penalty.
    names = ["a", "b"]
    train, test = ({n: recording(x[None], ["A"]) for n, x in zip(names, part, strict=True)} for part in (train, test))
    alone = [fuse(train, test={name: test[name]}, components=3, l2=0) for name in names]
    assert "repeat only 1 of the 2 blocks" in alone[0].attrs["notes"]
    a, b = (result["validation_loss"].values.ravel() for result in alone)
    assert a.argmin() != b.argmin()
    both = fuse(train, test=test, components=3, l2=0)
    assert both["held_out_loss"].item() == pytest.approx((a[b.argmin()] + b[a.argmin()]) / 2)


def test_nothing_is_explained_in_held_out_noise(rng):
    result = fuse(study(rng, trials=(6, 6), noise=1e4), components=2)
    assert (result.attrs["held_out"], result["validation_loss"].shape) == ("trials", (1, 7, 7))
    assert result["held_out_loss"].item() >= 0.999


def test_a_model_that_predicts_worse_than_zeros_is_refused(rng):
    subjects = study(rng, trials=(6, 6), noise=1e4)
    with pytest.raises(DataError, match=r"leaves 1[1-9]\d% of .* Leave out --l1 and --l2.*--allow-overfit"):
        fuse(subjects, **FIXED)
    with pytest.raises(DataError, match="Ask for fewer --components"):
        fuse(subjects, model="aa", components=3, tolerance=1e-4)
    assert fuse(subjects, allow_overfit=True, **FIXED)["held_out_loss"].item() > 1.1


def test_weak_real_responses_need_the_penalties_that_are_chosen(data):
    settings = {"components": 2, "decimate": 2, "l2": 0.1}
    with pytest.raises(DataError, match="unexplained"):
        fuse(data / "muse-p300", l1=0.01, **settings)
    assert fuse(data / "muse-p300", **settings)["held_out_loss"].item() <= 1


def test_halves_of_epochs_are_contiguous(rng):
    subjects = study(rng, trials=(6, 6))

    def half(trials):
        return {name: recording(e.data[trials].reshape(2, 3, 10, -1).mean(axis=1)) for name, e in subjects.items()}

    by_hand = fuse(half([0, 1, 2, 6, 7, 8]), test=half([3, 4, 5, 9, 10, 11]), **FIXED)
    assert fuse(subjects, **FIXED)["held_out_loss"].item() == pytest.approx(by_hand["held_out_loss"].item(), 1e-4)


@pytest.mark.parametrize("model", ["spca", "aa", "daa"])
def test_held_out_subjects_do_not_shape_the_generator(rng, model):
    subjects = study(rng, n_subjects=2)
    settings = {"model": model, "components": 2} | ({"l1": 0, "l2": 0} if model == "spca" else {})
    (a, first), (b, second) = subjects.items()
    either = [
        fuse({name: train}, test={other: test}, **settings)["held_out_loss"].item()
        for name, train, other, test in ((a, first, b, second), (b, second, a, first))
    ]
    result = fuse(subjects, holdout="subjects", **settings)
    assert result.attrs["held_out"] == "subjects"
    assert min(abs(result["held_out_loss"].item() - loss) for loss in either) < 1e-9


def test_averages_hold_out_subjects_or_a_lone_subjects_sensors(rng):
    subjects = study(rng)
    assert "held_out_loss" not in fuse(subjects, **FIXED)
    subjects = study(rng, noise=0.1)
    several = fuse(subjects, components="1:6", l1=0.01, l2=0.1)
    assert several.attrs["held_out"] == "subjects"
    assert several["held_out_loss"].idxmin() > several.sizes["component"] == 2
    with pytest.raises(UsageError, match="always favour the larger"):
        fuse(subjects, components="1:2", l1=0.01, l2=0.1)
    assert fuse(subjects["sub-00"], components=2, l2=0.1).attrs["held_out"] == "sensors"


def test_impossible_splits_are_refused(rng):
    subjects = study(rng, n_subjects=2)
    with pytest.raises(DataError, match="equal its training data"):
        fuse(subjects, test=subjects, **FIXED)
    with pytest.raises(DataError, match=r"sub-02 \(eeg\) are not in it"):
        fuse(subjects, test=study(rng, n_subjects=3), **FIXED)
    with pytest.raises(DataError, match="needs epochs"):
        fuse(subjects, holdout="trials")
    with pytest.raises(UsageError, match="nothing can be chosen"):
        fuse(subjects, holdout="none")


def test_restarts_tell_sources_from_noise_whatever_the_jobs(rng):
    (data,), *_ = sources(rng)
    settings = {"components": 3, "l1": 0.05, "l2": 0.01, "restarts": 4}
    assert fuse(data, **settings)["stability"].min() > 0.99
    noise = rng.standard_normal(data.shape)
    one, two = (fuse(noise, jobs=jobs, **settings) for jobs in (1, 2))
    assert one.identical(two)
    assert "differ between restarts" in one.attrs["notes"]
    assert one["objective"].values[-1] == pytest.approx(one["restart_objective"].min())


def p_value(mixing, rng):
    """A sign-flip test of the largest difference between the two conditions."""
    differences = mixing.diff("condition").values.reshape(mixing.sizes["subject"], -1)
    differences = differences[:, differences.any(axis=0)]
    signs = np.vstack([np.ones(len(differences)), rng.choice([-1, 1], (199, len(differences)))])
    largest = np.abs(signs @ differences / np.linalg.norm(differences, axis=0)).max(axis=1)
    return (largest >= largest[0]).mean()


@pytest.mark.parametrize(
    ("trials", "interleaved", "method"),
    [((1, 1), False, "tied generator"), ((30, 4), False, "tied generator"), ((30, 8), True, "held-out trials")],
)
def test_contrast_mixing_finds_no_difference_in_noise_where_free_mixing_does(rng, trials, interleaved, method):
    studies = [study(rng, 12, trials, noise=5, interleaved=interleaved) for _ in range(10)]
    results = [fuse(subjects, holdout="none", tolerance=1e-5, **FIXED) for subjects in studies]
    assert {(r.attrs["main_variable"], r.attrs["contrast_method"]) for r in results} == {("contrast_mixing", method)}
    assert sum(p_value(result["contrast_mixing"], rng) <= 0.05 for result in results) <= 2
    assert sum(p_value(result["mixing"], rng) <= 0.05 for result in results) >= 8


def test_a_tied_generator_finds_a_planted_difference(rng):
    result = fuse(study(rng, 12, effect=0.6), **FIXED)
    assert p_value(result["contrast_mixing"], rng) < 0.02
    late = result["contrast_generator"].sum("condition").sel(time=0.3).argmax("component").item()
    assert result["generator"].sum("condition").sel(time=0.3).argmax("component").item() == late
    difference = result["contrast_mixing"].isel(component=late).diff("condition").mean("subject").squeeze()
    assert TIMES[difference.argmax("time").item()] == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("model", ["spca", "aa", "daa"])
def test_held_out_trials_find_a_change_of_topography_alone(rng, model):
    responses = rng.standard_normal((10, 2, 10, 1)) @ bumps([0.2], 0.05)
    trials = np.tile(responses, (1, 4, 1, 1)) + 0.2 * rng.standard_normal((10, 8, 10, len(TIMES)))
    subjects = {f"sub-{index}": recording(values, list("ABABABAB")) for index, values in enumerate(trials)}
    result = fuse(subjects, holdout="none", **FIXED if model == "spca" else {"model": model, "components": 4})
    assert result.attrs["contrast_method"] == "held-out trials"
    assert p_value(result["contrast_mixing"], rng) < 0.05


def test_interleaved_conditions_are_halved_at_one_moment(rng):
    labels, values = np.array(list("ABAABA" + "BBABAB")), rng.standard_normal((12, 10, 60))
    values += 3 * rng.standard_normal((10, 2)) @ bumps([0.1, 0.3], 0.03)

    def half(trials):
        return recording(np.stack([values[trials][labels[trials] == name].mean(axis=0) for name in "AB"]))

    by_hand = fuse(half(slice(6)), test=half(slice(6, None)), **FIXED)["held_out_loss"].item()
    assert fuse(recording(values, labels), **FIXED)["held_out_loss"].item() == pytest.approx(by_hand, 1e-3)


def test_blocks_are_told_from_a_random_order_at_any_length(rng):
    def is_interleaved(codes):
        return recording_halves(np.asarray(codes), np.arange(len(codes))) is not None

    assert not is_interleaved(np.repeat([0, 1, 0, 1], 4))
    assert not is_interleaved(np.repeat([0, 1] * 30, 5))
    assert all(is_interleaved(rng.permutation(np.repeat([0, 1, 2], [100, 80, 20]))) for _ in range(30))


def test_test_averages_supply_the_contrast(rng):
    train = study(rng)
    test = {name: replace(e, data=e.data + 0.3 * rng.standard_normal(e.data.shape)) for name, e in train.items()}
    result = fuse(train, test=test, normalise=False, **FIXED)
    topographies = result["topography"].values[0]
    products = topographies @ np.hstack(train["sub-00"].data)
    expected = np.linalg.solve(sqrtm(products @ products.T), topographies @ np.hstack(test["sub-00"].data))
    np.testing.assert_allclose(result["contrast_mixing"].values[0].reshape(2, -1), expected, atol=1e-9)


@pytest.mark.parametrize("model", ["spca", "aa", "daa"])
def test_the_tied_fit_is_blind_to_labels(rng, model):
    subjects = study(rng, effect=0.5)
    swapped = subjects | {"sub-00": replace(subjects["sub-00"], data=subjects["sub-00"].data[::-1])}
    settings = FIXED if model == "spca" else {"model": model, "components": 2}
    first, second = (np.abs(fuse(each, **settings)["contrast_generator"].values) for each in (subjects, swapped))
    np.testing.assert_allclose(np.sort(first), np.sort(second), atol=1e-6)


def test_cancelling_conditions_cannot_be_tested(rng):
    opposed = {name: replace(e, data=np.stack([e.data[0], -e.data[0]])) for name, e in study(rng).items()}
    with pytest.raises((DataError, UsageError), match="cancel exactly"):
        cluster_test(fuse(opposed, **FIXED), contrast="A,B")
