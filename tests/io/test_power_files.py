"""MNE's and FieldTrip's time-frequency files."""

import h5py
import mne
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

import mindflay
from mindflay import DataError, UsageError
from mindflay.options import Selection
from mindflay.options.spectral import Spectral
from mindflay.preprocessing.power import is_spectral, over_frequencies, select_for_power

FREQUENCIES = np.array([8.0, 12.5, 20.0])
NAMES = ["Fz", "Cz", "Oz"]


@pytest.fixture(scope="module")
def waveforms():
    samples = 1e-5 * np.random.default_rng(0).standard_normal((6, 3, 150))
    events = np.column_stack([200 * np.arange(6), np.zeros(6, int), [1, 2] * 3])
    metadata = pd.DataFrame({"rt": np.arange(6.0)})
    info = mne.create_info(NAMES, 100, "eeg")
    return mne.EpochsArray(samples, info, events, -0.5, {"a": 1, "b": 2}, metadata=metadata, verbose=False)


def tfr(waveforms, **options):
    return waveforms.compute_tfr("morlet", FREQUENCIES, n_cycles=FREQUENCIES / 2, verbose=False, **options)


def levels(source, channels=(), **options):
    def analyse(power):
        dims = ("trial", "channel", "time")
        return xr.Dataset({"level": (dims, power.data)}, {"channel": list(power.channels.names)})

    selection = Selection(channels=channels)
    epochs = select_for_power(mindflay.read(source), selection)
    return over_frequencies(analyse, epochs, selection, Spectral(**options))["level"]


@pytest.mark.parametrize("output", ["power", "complex"])
def test_an_mne_file_gives_the_power_of_its_epochs(waveforms, tmp_path, output):
    path = tmp_path / "sub-01_tfr.h5"
    tfr(waveforms, output=output).save(path)
    xr.testing.assert_allclose(levels(path, cycles="f/2"), levels(waveforms, freqs=FREQUENCIES), atol=1e-3)
    read = mindflay.read(path)
    assert read.trials["event"].tolist() == list("ababab")
    assert read.metadata["rt"].tolist() == list(range(6))


def test_sensors_and_frequencies_are_chosen_by_their_own_names(waveforms):
    power = tfr(waveforms)
    power.info["bads"] = ["Cz"]
    assert levels(power)["channel"].values.tolist() == ["Fz", "Oz"]
    chosen = levels(power, channels="Oz", freqs=12.5)
    np.testing.assert_allclose(chosen[:, 0, 0], 10 * np.log10(power.data[:, 2, 1] * 1e12), atol=1e-3)
    with pytest.raises(DataError, match=r"no power at 10 Hz.*8, 12.5"):
        levels(power, freqs=10)
    with pytest.raises(UsageError, match="no ERP can be removed"):
        is_spectral(mindflay.read(power), Spectral(induced=True))


def test_averages_with_a_baseline_are_used_as_they_are(waveforms, tmp_path):
    averages = [tfr(waveforms[name], average=True).apply_baseline((None, 0), "logratio") for name in "ab"]
    for average, name in zip(averages, "ab", strict=True):
        average.comment = name
    mne.time_frequency.write_tfrs(tmp_path / "x-tfr.h5", averages)
    for source in (tmp_path / "x-tfr.h5", averages):
        assert mindflay.read(source).trials[["event", "n_averaged"]].values.tolist() == [["a", 3], ["b", 3]]
        np.testing.assert_allclose(levels(source), [each.data for each in averages], atol=1e-6)


def test_what_is_not_power_is_refused(waveforms, tmp_path):
    with pytest.raises(DataError, match="phase, not power"):
        mindflay.read(tfr(waveforms, output="phase"))
    with pytest.raises(DataError, match="coherence, not power"):
        mindflay.read(tfr(waveforms, average=True, return_itc=True)[1])
    tfr(waveforms).save(tmp_path / "x-tfr.h5")
    with h5py.File(tmp_path / "x-tfr.h5", "a") as file:
        file["mnepython/key_method"].attrs["TITLE"] = "pd_dataframe"
    with pytest.raises(DataError, match="Python object"):
        mindflay.read(tmp_path / "x-tfr.h5")


def fieldtrip(path, power, **fields):
    labels = np.array(NAMES, dtype=object)
    structure = {"label": labels, "freq": FREQUENCIES, "time": np.arange(20) / 20, "powspctrm": power} | fields
    scipy.io.savemat(path, {"freq": structure})
    return path


def test_fieldtrips_edges_stay_unscored(tmp_path):
    power = np.random.default_rng(0).exponential(size=(4, 3, 3, 20))
    power[:, :, 0, :4] = power[:, :, 1, :2] = power[..., -1] = np.nan
    path = fieldtrip(tmp_path / "x.mat", power, dimord="rpt_chan_freq_time", trialinfo=np.array([[1], [2], [1], [2]]))
    np.testing.assert_allclose(levels(path), 10 * np.log10(power), atol=1e-4)
    assert mindflay.read(path).trials["event"].tolist() == list("1212")
    average = fieldtrip(tmp_path / "y.mat", power[0], dimord="chan_freq_time")
    assert mindflay.read(average).is_average
    np.testing.assert_allclose(levels(average), 10 * np.log10(power[:1]), atol=1e-4)
    with pytest.raises(DataError, match="subj_chan_freq_time"):
        mindflay.read(fieldtrip(tmp_path / "z.mat", power, dimord="subj_chan_freq_time"))


def test_a_channel_that_one_trial_lacks_is_named(tmp_path):
    power = np.random.default_rng(0).exponential(size=(4, 3, 3, 20))
    power[..., :3] = power[2, 1] = np.nan
    path = fieldtrip(tmp_path / "x.mat", power, dimord="rpt_chan_freq_time")
    with pytest.raises(DataError, match=r"NaN.*Cz.*trials 3"):
        levels(path)
    np.testing.assert_allclose(levels(path, channels="Fz,Oz"), 10 * np.log10(power[:, ::2]), atol=1e-4)


def test_stored_power_is_floored_placed_and_tested_but_not_taken_for_waveforms(waveforms, tmp_path):
    power = tfr(waveforms, decim=10)
    floored = mindflay.floor(power, channels="Fz,Oz", montage="colin27_1020")
    mindflay.write(floored, tmp_path / "floored.mfs")
    score = mindflay.decode(tmp_path / "floored.mfs", folds=3, groups="none", searchlight=True, jobs=1)["score"]
    assert score.sizes == {"subject": 1, "channel": 2, "frequency": 3, "time": 15}
    tested = mindflay.cluster_test(power, contrast="a,b", window=0.3, detrend=False, jobs=1)
    assert tested["p_value"].sizes == {"channel": 3, "frequency": 3, "time": 13}
    with pytest.raises(DataError, match="time-frequency data"):
        mindflay.write(floored, tmp_path / "x_epo.fif")
    with pytest.raises(DataError, match="time-frequency data"):
        mindflay.fuse(power)
