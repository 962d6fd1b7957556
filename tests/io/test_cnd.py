"""Datasets in the Continuous-event Neural Data format."""

import numpy as np
import pytest
import scipy.io
from fixtures.writers import cell, smooth_noise, write_mat

import mindflay


def test_real_files_hold_what_scipy_reads(data):
    stored = scipy.io.loadmat(data / "cnd" / "dataSub1.mat", simplify_cells=True)["eeg"]
    subject = mindflay.read(data / "cnd" / "dataSub1.mat")
    np.testing.assert_allclose(subject.trial(3), stored["data"][3].T)
    assert subject.channels.names == ("A1", "A2", "A3", "A4")
    assert np.isfinite(subject.channels.positions).all()

    stored = scipy.io.loadmat(data / "cnd" / "dataStim.mat", simplify_cells=True)["stim"]
    stimuli = mindflay.read(data / "cnd" / "dataStim.mat")
    assert list(dict.fromkeys(stimuli.channels.types)) == list(stored["names"])
    np.testing.assert_allclose(stimuli.trial(5)[2:18], stored["data"][2, 5].T)
    assert set(stimuli.metadata["condition"]) == {"Listening"}


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_padding_is_cut_and_an_empty_trial_keeps_the_others_places(tmp_path, version):
    trials = smooth_noise(2, 3, 50)
    eeg = {"data": cell([trials[0].T, np.zeros((0, 0)), trials[1].T]), "fs": 64, "dataType": "EEG"}
    subject = mindflay.read(write_mat(tmp_path / "dataSub1.mat", {"eeg": eeg | {"paddingStartSample": 10}}, version))
    np.testing.assert_allclose(subject.data, trials[..., 10:])
    assert subject.metadata["cnd_trial"].tolist() == [1, 3]
    assert mindflay.left_out(subject)["reason"].tolist() == ["empty in the file"]
