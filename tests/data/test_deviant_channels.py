"""The rule that finds an unmarked bad channel."""

from dataclasses import replace

import numpy as np
import pytest
from analyses.fusion.planted import TIMES, bumps, recording, smooth_noise
from scipy.io import loadmat

import mindflay
from mindflay import Epochs
from mindflay.data.deviant_channels import deviant_channels

CLEAN = [
    "priming/subject04-epo.fif",
    "eeglab/eeglab_data.set",
    "eeglab/eeglab_data_epochs_ica.set",
    "erplab/S1_ERPs.erp",
    "muse-p300/sub-01_task-p300_run-1_epo.fif",
    "muse-p300/sub-03_task-p300_run-3_epo.fif",
    "n400/sentence_n400_p07-ave.fif",
    "ssvep/sub-01_run-1_epo.fif",
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_channel(epochs, row, samples):
    data = epochs.data.copy()
    data[:, row] = samples
    return replace(epochs, data=data)


@pytest.mark.parametrize("name", CLEAN)
def test_real_recordings_are_clean_until_a_channel_is_spoilt(data, rng, name):
    epochs = mindflay.read(data / name)
    assert deviant_channels(epochs) == []
    usual = np.median(epochs.data.std(axis=2))
    own = epochs.data[:, 2]
    for spoilt in (30 * usual * rng.standard_normal(own.shape), 30 * usual * own / np.median(own.std(axis=1))):
        assert deviant_channels(with_channel(epochs, 2, spoilt)) == [epochs.channels.names[2]]


def test_the_gradiometer_that_mne_marks_in_its_sample_recording_is_found(data):
    assert deviant_channels(mindflay.read(data / "meg-eeg" / "sample-ave.fif.gz")) == ["MEG 2443"]


def test_firing_rates_truly_differ(data):
    rates = loadmat(data / "reach" / "mihi_demo.mat")["Yte"].T
    assert deviant_channels(Epochs.from_arrays(rates[None], sfreq=5)) == []
    trials = rates[:, :400].reshape(len(rates), -1, 10).swapaxes(0, 1)
    assert deviant_channels(Epochs.from_arrays(trials, sfreq=5)) == []


def test_channels_that_all_differ_widely_are_kept(rng):
    gains = np.exp(1.2 * rng.standard_normal((100, 1)))
    assert gains.max() > 10 * np.median(gains)
    assert deviant_channels(Epochs.from_arrays(gains * rng.standard_normal((20, 100, 40)), types="ecog")) == []


@pytest.mark.parametrize(("n_averaged", "first"), [(0, 0), (40, 0), (40, 10)])
def test_a_strong_response_in_one_channel_is_no_fault(rng, n_averaged, first):
    values = smooth_noise(rng, 2 if n_averaged else 40, 8, len(TIMES))
    values[:, 3] += 100 * bumps([0.25], 0.06)
    values[::2, 3] += 50 * bumps([0.3], 0.04)
    epochs = recording(values, ["A", "B"] * (len(values) // 2), n_averaged=n_averaged).crop(slice(first, None))
    assert deviant_channels(epochs) == []
    assert deviant_channels(with_channel(epochs, 5, 30 * epochs.data[:, 5])) == ["eeg5"]


def test_blinks_offsets_and_slow_drift_are_no_fault_but_a_channel_that_comes_loose_is(rng):
    seconds = np.arange(20_000) / 100
    values = smooth_noise(rng, 1, 8, len(seconds))
    values[:, 0] += 40 * np.exp(-0.5 * ((seconds % 2 - 1) / 0.05) ** 2)
    values[:, 1] += 1e4 + seconds
    assert deviant_channels(Epochs.from_arrays(values, sfreq=100)) == []
    values[:, 4, 13_000:] *= 30
    assert deviant_channels(Epochs.from_arrays(values, sfreq=100)) == ["ch5"]


def test_only_like_is_compared_with_like(rng):
    values = rng.standard_normal((10, 20, 30))
    values[:, :4] *= 1e6
    assert deviant_channels(Epochs.from_arrays(values, types=["eeg"] * 4 + ["mag"] * 16)) == []
    assert deviant_channels(Epochs.from_arrays(values)) == []
    in_volts = Epochs.from_arrays(values, units="V")
    assert deviant_channels(in_volts, ignored={"ch2"}) == ["ch1", "ch3", "ch4"]


def test_awkward_samples_are_passed_over(rng):
    trials = [rng.standard_normal((6, length)) for length in (50, 900, 70)]
    for trial in trials:
        trial *= np.array([0, np.nan, 30, 1, 1, 1])[:, None]
    epochs = Epochs.from_arrays(trials)
    assert deviant_channels(epochs) == ["ch3"]
    assert deviant_channels(epochs.crop(slice(1))) == []
    assert deviant_channels(epochs.take(np.zeros(3, bool))) == []
