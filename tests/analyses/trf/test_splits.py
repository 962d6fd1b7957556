"""No stimulus and no recording is on both sides of a split."""

from itertools import pairwise

import numpy as np
import pytest
from analyses.trf.planted import epochs_of, fit, planted
from hypothesis import given
from hypothesis import strategies as st

from mindflay import DataError
from mindflay.analyses.trf.repeats import find_repeats
from mindflay.analyses.trf.splits import cross_validation

STORY = np.random.default_rng(0).standard_normal((1, 9000))


def plan_for(sounds, eeg=None, gap=10):
    rng = np.random.default_rng(1)
    eeg = eeg or [rng.standard_normal((2, sound.shape[1])) for sound in sounds]
    return cross_validation(np.array([sound.shape[1] for sound in sounds]), find_repeats(sounds, eeg), 5, gap)


def parts(*starts, size=400):
    return [STORY[:, start : start + size] for start in starts]


@pytest.mark.parametrize(
    "copy",
    [
        STORY[:, :400],
        5 - 3 * STORY[:, :400],
        STORY[:, :400] + 0.05 * STORY[:, -400:],
        STORY[:, :150],
        np.hstack([STORY[:, -37:], STORY[:, 100:400]]),
    ],
    ids=["exact", "rescaled", "noisy", "shorter", "shifted"],
)
def test_copies_of_a_stimulus_share_a_fold(copy):
    folds = plan_for([*parts(*range(0, 3600, 400)), copy]).folds
    assert [0, 9] in ([s.trial for s in fold if s.trial in (0, 9)] for fold in folds)
    assert len(folds) == 5


def test_copies_of_a_recording_share_a_fold_whatever_their_stimulus():
    eeg = list(np.random.default_rng(2).standard_normal((9, 2, 400)))
    folds = plan_for(parts(*range(0, 4000, 400)), [*eeg, eeg[0]]).folds
    assert {0, 9} <= {segment.trial for segment in folds[0]}


def test_different_pulse_trains_and_slow_signals_are_not_copies():
    rng = np.random.default_rng(3)
    for sounds in (1.0 * (rng.random((10, 1, 900)) < 0.02), rng.standard_normal((10, 1, 900)).cumsum(axis=2)):
        plan = plan_for(list(sounds))
        assert [[s.trial for s in fold] for fold in plan.folds] == [[i, i + 1] for i in range(0, 10, 2)]
        assert not plan.notes


@given(
    trials=st.lists(
        st.lists(st.tuples(st.sampled_from([0, 300, 2000]), st.integers(800, 1500)), min_size=1, max_size=3),
        min_size=1,
        max_size=4,
    ),
    gap=st.integers(0, 20),
)
def test_time_blocks_keep_each_part_of_a_story_in_one_fold(trials, gap):
    """Trials are made of excerpts, which may overlap, or loop within one trial."""
    places = [np.concatenate([np.arange(start, start + size) for start, size in trial]) for trial in trials]
    plan = plan_for([STORY[:, place] for place in places], gap=gap)
    heard = [np.concatenate([places[s.trial][s.start : s.stop] for s in fold]) for fold in plan.folds[:5]]
    assert len(np.unique(np.concatenate(heard))) == sum(len(np.unique(each)) for each in heard)
    for trial, place in enumerate(places):
        every = sorted(s for s in plan.segments(plan.final) if s.trial == trial)
        assert [0] + [s.stop for s in every] == [s.start for s in every] + [len(place)]
        tested = sorted(s for s in plan.segments(range(5)) if s.trial == trial)
        assert all(b.start - a.stop >= gap for a, b in pairwise(tested))


def test_copies_of_pure_noise_score_nothing():
    fields = planted((500,), n_channels=30, effect=0)
    copies = {name: trials * 6 for name, trials in fields.items()}
    for options in ({}, {"test_where": "take == 0"}):
        result = fit(epochs_of(metadata={"take": range(6)}, **copies), direction="backward", **options)
        assert abs(result["score"]) < 0.12
        assert "time blocks are held out" in result.attrs["notes"]


def test_a_periodic_stimulus_runs_under_a_warning():
    fields = planted((1000,)) | {"sound": [np.tile(STORY[:, :20], 50)]}
    assert "Warning: The stimulus repeats too quickly" in fit(fields).attrs["notes"]


def test_groups_and_fixed_splits():
    epochs = epochs_of(metadata={"day": [1, 2, 3, 1, 2, 3], "half": [0, 0, 0, 1, 1, 1]}, **planted())
    assert fit(epochs, groups="day").sizes["fold"] == 3
    with pytest.raises(DataError, match="2 groups"):
        fit(epochs, groups="half")
    for validation in ({}, {"validate_where": "day == 2"}):
        result = fit(epochs, test_where="day == 3", predictions=True, penalty=(1, 1e3), **validation)
        assert result["prediction"].notnull().all(["output", "frame"]).values.tolist() == [False, False, True] * 2
        alone = fit(epochs, where="day == 1" if validation else "day != 3", penalty=float(result["penalty"]))
        np.testing.assert_allclose(result["weights"], alone["weights"], atol=1e-10)


def test_trials_too_short_for_blocks_are_refused():
    with pytest.raises(DataError, match="too short for 5 time blocks"):
        fit(planted((40, 40)))
