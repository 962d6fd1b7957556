"""Wavelet power against MNE's, its edges, and its options."""

import mne
import numpy as np
import pytest
import xarray as xr

from mindflay import DataError, Epochs, UsageError
from mindflay.options import Selection
from mindflay.options.spectral import Spectral
from mindflay.preprocessing.power import is_spectral, over_frequencies

RATE = 200


def noise(n_times=400, scale=1e-5, **given):
    samples = scale * np.random.default_rng(0).standard_normal((6, 3, n_times))
    return Epochs.from_arrays(samples, list("ababab"), **{"sfreq": RATE, "first_time": -0.5, "units": "V"} | given)


def as_dataset(epochs):
    return xr.Dataset({"level": (("trial", "channel", "time"), epochs.data)})


def levels(epochs, selection=None, window=None, erp_groups=None, **options):
    selection = selection or Selection()
    found = over_frequencies(as_dataset, epochs, selection, Spectral(window=window, **options), erp_groups=erp_groups)
    return found["level"]


def mne_power(samples, frequencies, cycles):
    return mne.time_frequency.tfr_array_morlet(samples, RATE, frequencies, cycles, output="power")


@pytest.mark.parametrize(("cycles", "expected"), [(None, [2, 6, 10]), (3, 3), ("3:7", [3, 5, 7]), ("f/4", [1, 3, 5])])
@pytest.mark.parametrize(("unit", "scale", "factor"), [("V", 1e-5, 1e6), ("T", 1e-13, 1e15), ("", 1e-24, 1)])
def test_power_is_mnes(cycles, expected, unit, scale, factor):
    epochs = noise(scale=scale, units=unit)
    found = levels(epochs, Selection(decimate=5), freqs="4:20:8", cycles=cycles)
    reference = mne_power(epochs.data * factor, [4, 12, 20], expected)[..., ::5]
    errors = np.abs(10 ** (found.values.astype(float) / 10) - reference) / reference.max()
    assert np.nanmax(errors) < 1e-5


def test_edges_are_three_deviations_whatever_is_selected():
    found = levels(noise(), Selection(tmin=0), freqs=[5, 20], cycles=5)
    reach = 3 * 5 / (2 * np.pi * found["frequency"])
    is_within = (found["time"] >= -0.5 + reach) & (found["time"] <= 1.495 - reach)
    assert (found.notnull() == is_within).all()
    assert found.sel(time=0).notnull().all()
    np.testing.assert_allclose(found["smear"], reach)


def test_a_window_averages_power_before_the_logarithm():
    epochs = noise()
    reference = mne_power(epochs.data * 1e6, [10], 5)[..., 100:300]
    whole = levels(epochs, Selection(tmin=0, tmax=0.995), "all", freqs=10)
    np.testing.assert_allclose(whole[..., 0], 10 * np.log10(reference.mean(axis=-1)), atol=1e-4)
    sliding = levels(epochs, Selection(tmin=0, tmax=0.995), 0.1, freqs=10)
    np.testing.assert_allclose(sliding[..., 7], 10 * np.log10(reference[..., 7:27].mean(axis=-1)), atol=1e-4)
    assert sliding["time"][7] == pytest.approx(16.5 / RATE)


def test_induced_power_is_that_of_the_residuals():
    epochs = noise()
    groups = np.array([0, 0, 1, 1, 1, 1])
    residuals = [(own - own.mean(axis=0)) / np.sqrt(1 - 1 / len(own)) for own in np.split(epochs.data * 1e6, [2])]
    reference = 10 * np.log10(mne_power(np.concatenate(residuals), [10], 5))
    found = levels(epochs, freqs=10, induced=True, erp_groups=groups)
    assert np.nanmax(np.abs(found - reference)) < 1e-2


@pytest.mark.parametrize(
    ("text", "expected"), [("4:8:2", [4, 6, 8]), ("4:6", [4, 5, 6]), ("0.1:0.3:0.1", [0.1, 0.2, 0.3]), ("8, 9", [8, 9])]
)
def test_frequencies_include_both_ends(text, expected):
    assert Spectral(freqs=text).frequencies == expected
    assert Spectral(freqs=np.array(expected)).frequencies == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freqs": "8-12"}, "as in 4:40:2"),
        ({"freqs": "0:10"}, "positive"),
        ({"freqs": "nan"}, "positive"),
        ({"freqs": "4:2:40"}, "step last"),
        ({"freqs": "10,8"}, "must rise"),
        ({"freqs": "1:90:1e-9"}, "larger step"),
        ({"freqs": "8,10,12", "cycles": "3,4"}, "each of the 3"),
        ({"freqs": "8", "cycles": 0}, "positive"),
        ({"freqs": "90:110:10"}, "110 Hz.*Nyquist"),
        ({"freqs": "10", "window": 1.8}, "--window is 360 samples"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        levels(noise(), **options)


def test_data_that_cannot_give_power_are_refused():
    with pytest.raises(DataError, match=r"too short for the wavelet at 4 Hz.*fewer --cycles"):
        levels(noise(100), freqs="4,30", cycles=5)
    with pytest.raises(UsageError, match="--sfreq"):
        levels(noise(sfreq=None), freqs=10)
    with pytest.raises(UsageError, match="Give --freqs too"):
        is_spectral(noise(), Spectral(induced=True))
