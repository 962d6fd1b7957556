"""Every event becomes an epoch, or is listed with the reason why not."""

from collections import Counter

import mne
import numpy as np
import pandas as pd
import pytest
from fixtures.writers import NAMES, smooth_noise
from hypothesis import given
from hypothesis import strategies as st

import mindflay
from mindflay import DataError, MindflayError

VOLTS = 1e-6 * smooth_noise(4, 4000)
STARTS = np.arange(200, 3800, 150)


def raw_of(pulses=None, channel="STI101"):
    info = mne.create_info([*NAMES, channel], 100.0, ["eeg"] * 4 + ["stim"])
    return mne.io.RawArray([*VOLTS, np.zeros(4000) if pulses is None else pulses], info, first_samp=1000)


def pulses_of(*pattern):
    """At each start, the codes of ``pattern`` for five samples each."""
    pulses = np.zeros(4000)
    for start in STARTS:
        pulses[start : start + 5 * len(pattern)] = np.repeat(pattern, 5)
    return pulses


def cut(source, **options):
    (epochs,) = mindflay.epoch(source, **options)
    return epochs


def listed(epochs, kind):
    entries = [entry for entry in epochs.account.left_out if entry.kind == kind]
    return {int(name): entry.reason for entry in entries for name in entry.names}


@pytest.mark.parametrize(
    "names", [("good", "bad"), ("boundary_tone", "plain"), ("edge", "boundary"), ("bad/left", "a")]
)
def test_a_class_that_is_named_is_no_mark(names):
    onsets, labels = STARTS / 100, list(names) * 12
    table = pd.DataFrame({"onset": onsets, "duration": 0.5, "trial_type": labels, "value": [1, 2] * 12})
    annotated = raw_of().set_annotations(mne.Annotations(onsets, 0.5, labels))
    for source, options in ((raw_of(), {"events_from": table}), (annotated, {}), (annotated, {"events_from": table})):
        assert list(cut(source, events=names, **options).trials["event"]) == labels
    assert len(cut(raw_of(), events_from=table, event_column="value", events="1,2")) == 24


def test_marks_still_count_beside_a_class_of_that_name():
    raw = raw_of().set_annotations(mne.Annotations([3, 6, 6.3, 9, 9.3], 0.1, ["bad", "bad", "BAD", "bad", "BAD_x"]))
    assert listed(cut(raw, events="bad"), "trial") == {1: "marked bad", 2: "marked bad"}
    table = pd.DataFrame({"onset": [2, 6, 20], "type": "bad"})
    raw.set_annotations(mne.Annotations(6.3, 0.1, "bad"))
    assert listed(cut(raw, events="bad", events_from=table), "trial") == {1: "marked bad"}


def test_a_pattern_makes_no_events_of_marks():
    raw = raw_of().set_annotations(mne.Annotations([3, 6, 6.3], 0.1, ["ball", "bat", "BAD_blink"]))
    epochs = cut(raw, events="ba*")
    assert list(epochs.trials["event"]) == ["ball"]
    assert listed(epochs, "event") == {2: "'BAD_blink' marks a bad stretch"}


@pytest.mark.parametrize("name", ["BADBLINK", "bad", "Bad Interval/x", "badSegment", "BAD boundary", "blink"])
def test_stretches_are_bad_as_in_mne(name):
    raw = raw_of(pulses_of(1)).set_annotations(mne.Annotations([4.3, 10.5, 19.8], [0.2, 3, 0], name))
    theirs = mne.Epochs(raw, mne.find_events(raw), tmax=0.8, preload=True)
    assert list(cut(raw).trials["number"]) == list(theirs.selection)


def test_trial_type_marks_stretches_whichever_column_names_the_events():
    table = pd.DataFrame({"onset": [3, 6, 6.2], "duration": 0.1, "trial_type": ["a", "a", "BAD_x"], "value": [1, 1, 9]})
    assert listed(cut(raw_of(), events_from=table, event_column="value"), "trial") == {1: "marked bad"}


@pytest.mark.parametrize("pattern", [(5, 1), (6, 2), (7, 3, 1), (1, 2, 3), (3, 4, 1, 8)])
def test_codes_with_no_zero_between_agree_with_mne(pattern):
    raw = raw_of(pulses_of(*pattern))
    theirs = mne.find_events(raw, consecutive=True)
    np.testing.assert_array_equal(cut(raw).trials[["onset", "code"]], theirs[:, [0, 2]])


@pytest.mark.parametrize("line", [-32768, 32768, 256, 128])
def test_a_code_under_a_held_line_is_found(line):
    pulses = pulses_of(5, 1)
    for start in STARTS[::3]:
        pulses[start - 20 : start + 30] += line
    assert list(cut(raw_of(pulses), events="1").trials["onset"]) == list(STARTS + 1005)
    assert len(cut(raw_of(pulses), events=abs(line))) == 8


def test_codes_that_use_high_lines_stay_whole():
    held = np.repeat([0, 1001, 1002, 1003, 256, 257, 258, 259], 500)
    assert list(cut(raw_of(held)).trials["code"]) == [1001, 1002, 1003, 256, 257, 258, 259]
    pulses = pulses_of(257, 0, 256, 0, 258)
    assert set(cut(raw_of(pulses)).trials["code"]) == {256, 257, 258}


def test_a_doubtful_step_is_reported_and_can_be_had():
    raw = raw_of(pulses_of(1, 3, 1))
    epochs = cut(raw, events="1")
    assert Counter(listed(epochs, "event").values()) == {"not in --events": 24, "the end of an overlapping pulse": 24}
    assert "--every-step" in epochs.account.notes[0]
    assert len(cut(raw, events="1", every_step=True)) == 48


def test_the_source_is_the_one_that_has_the_wanted_events():
    raw = raw_of(pulses_of(1)).set_annotations(mne.Annotations([3, 6], 0, "face"))
    assert (len(cut(raw)), len(cut(raw, events="face"))) == (24, 2)


def test_a_silent_trigger_gives_the_error_alone(recwarn):
    with pytest.raises(DataError, match="no events"):
        cut(raw_of())
    assert not recwarn.list


@given(
    st.lists(
        st.tuples(
            st.sampled_from([None, -1, 0.1, 3, 3, 5, 5.4, 12, 20, 39.9]), st.sampled_from(["a", "b", "c", "BAD"])
        ),
        max_size=12,
    )
)
def test_used_and_listed_are_what_came_in(rows):
    table = pd.DataFrame([*rows, (30, "a"), (33, "b")], columns=["onset", "trial_type"]).assign(duration=0.2)
    epochs = cut(raw_of(), events_from=table.assign(row=table.index), events="a,b")
    events, trials = listed(epochs, "event"), listed(epochs, "trial")
    assert len(epochs) + len(trials) + len(events) == len(table)
    assert sorted([*epochs.trials["number"], *trials]) == list(range(len(epochs) + len(trials)))
    assert not set(epochs.metadata["row"]) & set(events)
    np.testing.assert_allclose(epochs.trials["onset"], 1000 + 100 * table["onset"][epochs.metadata["row"]])


def test_numbers_join_a_log_although_an_onset_is_missing():
    table = pd.DataFrame({"onset": [0.1, 3, 4, None, 9], "trial_type": ["a", "a", "press", "a", "a"]})
    epochs = cut(raw_of(), events_from=table, events="a", metadata=pd.DataFrame({"rt": [10, 11, 12, 13]}))
    assert (list(epochs.trials["number"]), list(epochs.metadata["rt"])) == ([1, 3], [11, 13])
    assert listed(epochs, "trial") == {0: "outside the recording", 2: "without an onset"}


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("name", ["x-annot.fif", "x.txt", "x.csv"])
def test_annotation_files_agree_with_mne(tmp_path, name, dated):
    raw = raw_of().set_meas_date(1e9 + 0.25 if dated else None)
    annotations = mne.Annotations([13, 16, 16.5, 19], 0.1, ["a", "b", "BAD_x", "b"], raw.info["meas_date"])
    annotations.save(tmp_path / name)
    ours = cut(raw, events_from=tmp_path / name)
    theirs = mne.Epochs(raw.set_annotations(annotations), tmax=0.8, preload=True)
    assert (list(ours.trials["onset"]), list(ours.trials["event"])) == (list(theirs.events[:, 0]), ["a", "b"])


@pytest.mark.parametrize("name", ["x-eve.fif", "x-eve.txt", "x.eve"])
def test_mnes_files_of_events(tmp_path, name):
    mne.write_events(tmp_path / name, np.array([[1300, 0, 4], [1900, 0, 7]]))
    assert cut(raw_of(), events_from=tmp_path / name).trials[["onset", "code"]].values.tolist() == [
        [1300, 4],
        [1900, 7],
    ]


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"event_column": "value"}, "--event-column"),
        ({"trigger_mask": 3, "events_from": "annotations"}, "--trigger-mask"),
        ({"every_step": True, "events_from": pd.DataFrame({"onset": [3]})}, "--every-step"),
        ({"task": "x"}, "--task"),
        ({"notch": 49.5}, "--notch"),
        ({"shift": 30}, "did you mean 0.03"),
    ],
)
def test_an_option_that_cannot_act_is_refused(options, flag):
    with pytest.raises(MindflayError, match=flag):
        cut(raw_of(pulses_of(1)), **options)
