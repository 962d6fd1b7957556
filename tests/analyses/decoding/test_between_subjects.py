"""Patients against controls."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from decoding_data import epochs_of

import mindflay
from mindflay import DataError

BETWEEN = {"label": "group", "leave_subject_out": True, "jobs": 1}


def cohort(sizes=(8, 14), effect=0.0, n_times=4, seed=0):
    """Subjects have their own offsets, far larger than what is left of their trials' noise."""
    rng = np.random.default_rng(seed)
    subjects = []
    for index, group in enumerate(np.repeat(["patient", "control", "sibling"][: len(sizes)], sizes)):
        n_trials = rng.integers(12, 30)
        data = rng.standard_normal((n_trials, 6, n_times)) + rng.standard_normal((6, n_times))
        data[:, :3] += effect * (group == "patient")
        metadata = {"group": [group] * n_trials, "age": [rng.normal(50, 10)] * n_trials}
        events = np.array(["a", "b"])[np.arange(n_trials) % 2]
        subjects.append(epochs_of(data, events, metadata=metadata, subject=f"sub-{index:02}"))
    return subjects


def test_noise_scores_at_chance_and_so_does_its_null():
    result = mindflay.decode(cohort(n_times=300), permutations=5, **BETWEEN)
    assert result["score"].mean() == pytest.approx(0.5, abs=0.025)
    assert result["null"].mean() == pytest.approx(0.5, abs=0.015)
    assert result["n_trials"].values.tolist() == [[8, 8]]
    assert result["n_subjects"].values.tolist() == [[14, 8]]


def test_a_planted_difference_passes_the_test():
    result = mindflay.decode(mindflay.floor(cohort(effect=2)), decisions=True, **BETWEEN)
    assert result["score"].min() > 0.85
    assert result["trial_participant"].values[0].tolist() == [f"sub-{index:02}" for index in range(22)]
    assert mindflay.cluster_test(result, jobs=1)["p_value"].min() <= 0.02


def test_averages_with_a_table_of_participants_and_chosen_classes():
    subjects = cohort((6, 6, 2), effect=3)
    table = pd.DataFrame([{"participant_id": each.subject, **each.metadata.iloc[0]} for each in subjects])
    averages = [
        replace(each.take([0, 1]), trials=each.trials[:2].assign(n_averaged=30), metadata=pd.DataFrame())
        for each in subjects
    ]
    options = {"participants": table, "classes": "control,patient", "confounds": "age", "permutations": 0}
    result = mindflay.decode(averages, by="event", **BETWEEN | options)
    assert result["score"].dims == ("subject", "event", "time")
    assert result["score"].mean() > 0.8
    left_out = mindflay.left_out(result)
    assert left_out[left_out["kind"] == "subject"]["name"].tolist() == ["sub-12", "sub-13"]
    with pytest.raises(DataError, match=r"sibling \(2\)"):
        mindflay.decode(subjects, **BETWEEN)


def test_another_mix_of_events_does_not_pass_for_a_difference():
    rng = np.random.default_rng(1)
    subjects = []
    for index in range(16):
        events = rng.permutation(np.arange(40) < (12, 28)[index % 2])
        data = rng.standard_normal((40, 4, 100)) + 5 * events[:, None, None]
        subjects.append(epochs_of(data, events, metadata={"group": [index % 2] * 40}, subject=f"sub-{index}"))
    assert mindflay.decode(subjects, permutations=0, **BETWEEN)["score"].mean() == pytest.approx(0.5, abs=0.06)
    assert mindflay.decode(subjects, permutations=0, floor=False, **BETWEEN)["score"].mean() > 0.95


def test_a_number_of_each_subject_is_predicted():
    subjects = [replace(each, data=each.data + 2e-7 * each.metadata["age"][0]) for each in cohort()]
    assert mindflay.decode(subjects, target="age", leave_subject_out=True, permutations=0)["score"].mean() > 0.7


def test_floor_takes_the_groups_label_and_hands_it_on():
    floored = mindflay.floor(cohort(effect=2), label="group", trials=10)
    result = mindflay.decode(floored, leave_subject_out=True, permutations=0)
    assert result["class"].values.tolist() == ["control", "patient"]
    assert "the mean of 10 trials" in result.attrs["notes"]


def test_the_null_allows_for_a_small_and_noisy_group():
    subjects = cohort((6, 18), n_times=250)
    subjects[:6] = [replace(each, data=3 * each.data) for each in subjects[:6]]
    result = mindflay.decode(subjects, permutations=4, repeats=3, **BETWEEN)
    assert result["null"].values.std() == pytest.approx(result["score"].values.std(), rel=0.15)
