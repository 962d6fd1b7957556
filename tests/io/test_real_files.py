"""The real recordings, against MNE's readers."""

import h5py
import mne
import numpy as np
import pytest
from fixtures.writers import eeglab_dataset, struct_array, write_mat

import mindflay


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("muse-p300/sub-01*", (580, 4, 116)),
        ("n400/*p01-ave.fif", (4, 64, 615)),
        ("meg-eeg", (4, 376, 421)),
        ("erplab", (2, 17, 500)),
        ("fieldtrip/CNT*", (3, 125, 8)),
    ],
)
def test_recordings_open_and_convert(data, tmp_path, name, shape):
    epochs = mindflay.read(data / name, unit="uV" if name.startswith("fieldtrip") else None)
    assert epochs.data.shape == shape
    back = mindflay.read(mindflay.write(epochs, tmp_path / "x.fif"))
    np.testing.assert_allclose(back.data, epochs.data, rtol=1e-5)
    np.testing.assert_allclose(back.channels.positions, epochs.channels.positions, atol=1e-7)
    assert (back.channels.types, list(back.trials["event"])) == (epochs.channels.types, list(epochs.trials["event"]))


def test_eeglab_epochs_equal_mnes_and_those_cut_here(data):
    path = data / "eeglab" / "eeglab_data_epochs_ica.set"
    ours, theirs = mindflay.read(path), mne.read_epochs_eeglab(path)
    np.testing.assert_allclose(ours.data, theirs.get_data(), rtol=1e-6)
    np.testing.assert_allclose(ours.channels.positions, [each["loc"][:3] for each in theirs.info["chs"]], atol=1e-9)
    (cut,) = mindflay.epoch(data / "eeglab" / "eeglab_data.set", events="square", tmin=-1, tmax=1.99)
    assert cut.metadata["position"].tolist() == ours.metadata["position"].tolist()
    assert cut.trials["onset"].tolist() == ours.trials["onset"].tolist()
    centred = [each.data - each.data.mean(axis=2, keepdims=True) for each in (cut, ours)]
    np.testing.assert_allclose(*centred, atol=1e-9)


def test_fieldtrip_meg_equals_mnes(data):
    path = data / "fieldtrip" / "neuromag306_epoched_v73.mat"
    ours, theirs = mindflay.read(path), mne.read_epochs_fieldtrip(path, None)
    np.testing.assert_array_equal(ours.data, theirs.get_data())
    assert list(ours.channels.types) == theirs.get_channel_types()


@pytest.mark.parametrize(("task", "event"), [("audiovisual", "Auditory/Right"), ("facerecognition", "13")])
def test_bids_event_tables(data, task, event):
    (table,) = (data / "bids-events").glob(f"*{task}*")
    raw = mne.io.RawArray(np.zeros((1, 50_000)), mne.create_info(1, 100.0, "eeg"))
    (epochs,) = mindflay.epoch(raw, events_from=table)
    assert epochs.trials["event"].iat[0] == event


def test_priming_scores_do_not_depend_on_the_format(data, tmp_path):
    (path,) = (data / "priming").glob("*.fif")
    source = mne.read_epochs(path)
    microvolts, names = 1e6 * source.get_data(), {code: name for name, code in source.event_id.items()}
    labels = [names[code] for code in source.events[:, 2]]
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update({"X": microvolts, "y": labels, "times": source.times})
    numbers = np.arange(len(labels))
    events = struct_array(type=labels, latency=60 * numbers + 11, epoch=numbers + 1)
    write_mat(tmp_path / "x.set", {"EEG": eeglab_dataset(microvolts, 50, -0.2, source.ch_names, event=events)})
    mindflay.write(path, tmp_path / "x.tfrecords")
    expected = mindflay.decode(path)["score"].values
    # The reference peak is that of an analysis without the correction for drift.
    assert mindflay.decode(path, groups="none")["score"].values.max() == pytest.approx(0.675, abs=0.005)
    for name in ("x.h5", "x.set", "x.tfrecords"):
        np.testing.assert_allclose(mindflay.decode(tmp_path / name)["score"].values, expected, atol=1.1e-3)
