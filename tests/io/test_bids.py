"""BIDS datasets: inheritance, channels, electrodes, tasks, and what a search passes over."""

import json

import mne
import numpy as np
import pandas as pd
import pytest
from fixtures.writers import NAMES, mne_epochs, smooth_noise, write_edf

import mindflay
from mindflay import DataError
from mindflay.data.channel_names import find_rows
from mindflay.data.selection import unusable_channels
from mindflay.io.inputs.bids import sidecar

MICROVOLTS = smooth_noise(4, 2000).round()


def tsv(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


@pytest.fixture
def root(tmp_path):
    (tmp_path / "bids").mkdir()
    (tmp_path / "bids" / "dataset_description.json").write_text("{}")
    return tmp_path / "bids"


def add(root, subject="01", task="x", names=NAMES, **columns):
    """A recording with four events, or with none if it is resting."""
    stem = root / f"sub-{subject}" / "eeg" / f"sub-{subject}_task-{task}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    if task != "rest":
        tsv(stem.with_name(f"{stem.name}_events.tsv"), onset=[3, 6, 9, 12], trial_type=list("abab"), **columns)
    microvolts = smooth_noise(len(names), 2000, seed=sum(stem.name.encode())).round()
    return write_edf(stem.with_name(f"{stem.name}_eeg.edf"), microvolts, 100, names)


def used(epochs):
    return [name for name in epochs.channels.names if name not in unusable_channels(epochs)]


def listed(epochs, kind):
    return {name: entry.reason for entry in epochs.account.left_out if entry.kind == kind for name in entry.names}


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        (["channels.tsv"], 0),
        (["channels.tsv", "task-a+b_channels.tsv"], 1),
        (["task-a_channels.tsv", "task-A+B_channels.tsv", "acq-x_task-a+b_channels.tsv"], None),
        (["task-a+b_run-01_channels.tsv", "sub-01/sub-01_channels.tsv"], 1),
        (["channels.tsv", "sub-01/ses-1/sub-01_ses-1_run-1_channels.tsv"], 1),
        (["channels.tsv", "sub-01/ses-1/eeg/sub-01_ses-1_task-a+b_run-02_channels.tsv"], 0),
        (["../channels.tsv"], None),
    ],
)
def test_inheritance_follows_the_specification(root, tables, expected):
    paths = [tsv(root / name, name=["Cz"]) for name in tables]
    found = sidecar(root / "sub-01/ses-1/eeg/sub-01_ses-1_task-a+b_run-01_eeg.edf", "channels")
    assert found == (None if expected is None else paths[expected])


def test_two_tables_that_apply_alike_are_refused(root):
    for name in ("task-a_channels.tsv", "run-1_channels.tsv"):
        tsv(root / name, name=["Cz"])
    with pytest.raises(DataError, match="all apply"):
        sidecar(root / "sub-01/eeg/sub-01_task-a_run-1_eeg.edf", "channels")


def test_loose_files_inherit_no_events(tmp_path):
    tsv(tmp_path / "sub-01_events.tsv", onset=[1])
    assert sidecar(tmp_path / "sub-01_run-1_eeg.edf", "events") is None


def test_only_types_of_brain_signals_are_used(root):
    kinds = ["EEG", "n/a", "ACCEL", "GYRO", "MAGN", "REF", "POS", "MEGOTHER", "TREADMILL"]
    names = [f"E{number}" for number in range(len(kinds))]
    add(root, names=names)
    tsv(root / "channels.tsv", name=names, type=kinds)
    assert used(mindflay.read(root)) == ["E0", "E1"]


def test_rows_match_edf_labels_that_carry_a_type(root):
    labels = ["EEG F3", "EEG F4", "EEG C3", "EEG C4"]
    path = add(root, names=labels)
    tsv(root / "channels.tsv", name=labels, type=["EEG"] * 3 + ["ECOG"], status=["bad"] + ["good"] * 3)
    channels = mindflay.read(path).channels
    assert (channels.bads, channels.types[3]) == ({"F3"}, "ecog")
    rows, names = ["EOG 1", "EEG 1", "MLC11", "cz", "gone"], ["1-0", "1-1", "Cz", "MLC11-606"]
    assert find_rows(names, rows) == {0: 0, 1: 1, 2: 3, 3: 2}


def test_rows_that_match_no_channel_are_reported(root):
    path = add(root)
    tsv(root / "channels.tsv", name=[*NAMES, "M1"], status=["good"] * 4 + ["bad"])
    assert "Warning: The recording lacks M1" in mindflay.read(path).account.notes[0]
    tsv(root / "channels.tsv", name=["1", "2", "3", "4"], status=["bad"] + ["good"] * 3)
    with pytest.raises(DataError, match="marks 1 as bad"):
        mindflay.read(path)


def test_the_table_supplies_a_unit_that_the_file_lacks(tmp_path):
    path = write_edf(tmp_path / "x.edf", MICROVOLTS, 100, NAMES, unit="")
    tsv(tmp_path / "x_channels.tsv", name=NAMES, type="EEG", units="µV")
    np.testing.assert_allclose(mindflay.read(path).data[0], 1e-6 * MICROVOLTS, atol=1e-12)


def test_the_table_applies_to_epochs(tmp_path):
    mne_epochs().save(tmp_path / "sub-01_task-x_epo.fif")
    tsv(tmp_path / "sub-01_task-x_channels.tsv", name=["Fz", "Cz"], type=["EEG", "EOG"], status=["bad", "good"])
    assert used(mindflay.read(tmp_path)) == ["Pz"]


def test_bad_channels_are_known_before_projectors_apply(tmp_path):
    raw = mne.io.RawArray(1e-6 * MICROVOLTS * [[1], [100], [1], [1]], mne.create_info(NAMES, 100.0, "eeg"))
    raw.set_eeg_reference(projection=True).save(tmp_path / "sub-01_task-x_meg.fif", fmt="double")
    tsv(tmp_path / "sub-01_task-x_channels.tsv", name=NAMES, status=["good", "bad", "good", "good"])
    raw.info["bads"] = ["Cz"]
    np.testing.assert_allclose(mindflay.read(tmp_path).data[0], raw.apply_proj().get_data(), atol=1e-11)


@pytest.mark.parametrize("tasks", [["x", "control", "x", "control"], ["colour", "colour", "shape", "shape"]])
def test_a_column_task_selects_no_rows(root, tasks):
    path = add(root)
    table = tsv(sidecar(path, "events"), onset=[3, 6, 9, 12], trial_type=list("abab"), task=tasks)
    for options in ({}, {"events_from": table}):
        (epochs,) = mindflay.epoch(root, **options)
        assert (list(epochs.metadata["task"]), set(epochs.metadata["file_task"])) == (tasks, {"x"})


def test_a_table_for_several_recordings_lists_the_rows_of_others(root, tmp_path):
    add(root, task="x"), add(root, task="y")
    table = tsv(tmp_path / "all.tsv", onset=[2, 4, 6], type=list("abc"), task=list("xyz"))
    (epochs,) = mindflay.epoch(root, events_from=table)
    assert (list(epochs.trials["event"]), list(epochs.metadata["task"])) == (["a", "b"], ["x", "y"])
    assert listed(epochs, "event") == {"2": "in a recording that was not given"}


def test_resting_recordings_and_unread_subjects_are_listed(root):
    add(root, "01"), add(root, "01", "rest", names=["Cz"]), add(root, "02", "rest")
    (root / "task-rest_events.tsv").write_text("onset\tduration\n")
    for name in ("sub-03/ieeg/sub-03_task-x_ieeg.nwb", "derivatives/sub-01_epo.fif"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text("x")
    (epochs,) = mindflay.epoch(root, events="a,b")
    assert len(epochs) == 4
    assert listed(epochs, "file") == {
        "sub-01_task-rest_eeg.edf": "no events",
        "sub-02_task-rest_eeg.edf": "no events",
        "sub-03/ieeg/sub-03_task-x_ieeg.nwb": "in a format that is not read",
        "derivatives": "a folder that is not searched",
    }
    assert listed(epochs, "subject").keys() == {"sub-02", "sub-03"}
    warnings = [text for text in epochs.account.notes if text.startswith("Warning")]
    assert ["sub-03" in warnings[0], "sub-02" in warnings[1]] == [True, True]


def test_task_chooses_recordings_without_reading_the_others(root, shell):
    add(root, "01", "x"), add(root, "02", "y")
    add(root, "01", "y").write_text("damaged")
    done = shell("mindflay epoch bids --task x | mindflay info --json")
    assert [subject["column task"] for subject in json.loads(done.stdout)] == [{"x": 4}]
    assert "sub-01_task-y_eeg.edf, sub-02_task-y_eeg.edf (not in --task)" in done.stderr
    with pytest.raises(DataError, match=r"no task 'z'.*x, y"):
        mindflay.epoch(root, task="z")


def test_task_chooses_among_recordings_in_memory(root):
    add(root, task="x"), add(root, task="y")
    (epochs,) = mindflay.epoch(mindflay.read(root), task="y", events_from=tsv(root / "e.tsv", onset=[5]))
    assert list(epochs.metadata["task"]) == ["y"]


HEAD = np.array([[0, 0.06, 0.08], [0, 0, 0.1], [0.01, -0.06, 0.08], [-0.07, -0.05, 0.02]])
LANDMARKS = np.array([[0, 0.1, 0], [-0.08, 0, 0], [0.07, 0, 0]])
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
TURN *= np.linalg.det(TURN)


@pytest.mark.parametrize(
    ("stored", "described"),
    [
        (HEAD, {"EEGCoordinateSystem": "CapTrak", "EEGCoordinateUnits": "m"}),
        (1000 * HEAD[:, [1, 0, 2]] * [1, -1, 1], {"EEGCoordinateSystem": "CTF", "EEGCoordinateUnits": "mm"}),
        (100 * HEAD, {"iEEGCoordinateSystem": "ACPC", "iEEGCoordinateUnits": "cm"}),
        (
            1000 * (HEAD @ TURN + 0.3),
            {
                "EEGCoordinateSystem": "Other",
                "EEGCoordinateUnits": "mm",
                "AnatomicalLandmarkCoordinateUnits": "m",
                "AnatomicalLandmarkCoordinates": dict(
                    zip(["NAS", "LPA", "RPA"], (LANDMARKS @ TURN + 0.3).tolist(), strict=True)
                ),
            },
        ),
    ],
)
def test_electrodes_are_metres_in_head_coordinates(root, stored, described):
    path = add(root, names=[*NAMES, "E5"])
    x, y, z = np.vstack([stored, [np.nan] * 3])[::-1].T
    tsv(path.with_name("sub-01_space-any_electrodes.tsv"), name=[*NAMES, "E5"][::-1], x=x, y=y, z=z)
    path.with_name("sub-01_space-any_coordsystem.json").write_text(json.dumps(described))
    np.testing.assert_allclose(mindflay.read(root).channels.positions, [*HEAD, [np.nan] * 3], atol=1e-9)


def test_electrodes_without_a_unit(root):
    path = add(root)
    x, y, z = (HEAD / np.linalg.norm(HEAD, axis=1, keepdims=True)).T
    tsv(path.with_name("sub-01_electrodes.tsv"), name=NAMES, x=x, y=y, z=z)
    np.testing.assert_allclose(mindflay.read(root).channels.positions, 0.095 * np.transpose([x, y, z]))
    tsv(root / "channels.tsv", name=NAMES, type="SEEG")
    recording = mindflay.read(root)
    assert np.isnan(recording.channels.positions).all()
    assert "coordsystem.json" in recording.account.notes[0]


def test_trials_are_counted_across_runs_with_those_that_are_dropped(root):
    for task in "xyz":
        path = add(root, task=task)
        onsets = [0.1, 19.9] if task == "y" else [3, 6, 19.9]
        tsv(sidecar(path, "events"), onset=onsets, trial_type="a")
    (epochs,) = mindflay.epoch(root)
    assert list(epochs.trials["offset"] + epochs.trials["number"]) == [0, 1, 5, 6]


def test_a_filtered_copy_of_a_recording_is_no_second_run(tmp_path):
    volts = 1e-5 * np.random.default_rng(0).normal(size=(4, 6000))
    raw = mne.io.RawArray(volts, mne.create_info(NAMES, 100.0, "eeg"))
    raw.set_annotations(mne.Annotations(np.arange(2, 58, 1.4), 0, "a")).save(tmp_path / "sub-01_raw.fif")
    raw.filter(1, 30).save(tmp_path / "sub-01_proc-filt_raw.fif")
    with pytest.raises(DataError, match="hold the same trials"):
        list(mindflay.epoch(tmp_path))
