"""Plain arrays in HDF5, MAT and NumPy files."""

from itertools import permutations

import h5py
import numpy as np
import pytest
import xarray as xr
from fixtures.writers import NAMES, cell, smooth_noise, write_mat

import mindflay
from mindflay import DataError

X = smooth_noise(6, 4, 50)
Y = np.array([1, 2, 1, 2, 1, 2])
TIMES = np.arange(50) / 100 - 0.1
KINDS = ["h5", "npz", "7", "7.3"]


def save(folder, kind, **arrays):
    path = folder / f"x.{kind if kind.isalnum() and kind != '7' else 'mat'}"
    if kind == "npz":
        np.savez(path, **arrays)
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        write_mat(path, {name: cell(a) if isinstance(a, list) else a for name, a in arrays.items()}, kind)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_trials_with_labels_and_columns(tmp_path, kind):
    names = ["Fz", "Cz", "VEOG", "Trigger"]
    epochs = mindflay.read(save(tmp_path, kind, X=X, y=Y, times=TIMES, ch_names=names, rt=Y / 4), unit="uV")
    np.testing.assert_allclose(epochs.data, X * np.array([1e-6, 1e-6, 1e-6, 1])[:, None])
    assert (epochs.sfreq, epochs.channels.types) == (100, ("eeg", "eeg", "eog", "stim"))
    assert (epochs.trials["event"].tolist(), epochs.metadata["rt"].tolist()) == (list("121212"), list(Y / 4))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_sizes_settle_the_axis_order(tmp_path, order):
    epochs = mindflay.read(save(tmp_path, "h5", X=X.transpose(order), y=Y, times=TIMES))
    np.testing.assert_array_equal(epochs.data, X)


@pytest.mark.parametrize(("order", "axes"), [((0, 2, 1), "trial,time,channel"), ((1, 2, 0), "channel,time,trial")])
def test_an_open_axis_order_names_the_option(tmp_path, order, axes):
    path = save(tmp_path, "h5", X=X.transpose(order), y=Y, sfreq=100)
    with pytest.raises(DataError, match=f"--axes {axes}"):
        mindflay.read(path)
    np.testing.assert_array_equal(mindflay.read(path, axes=axes).data, X)


@pytest.mark.parametrize("shape", [(6, 4, 50), (6, 60, 20), (6, 6, 6), (6, 3, 1)])
def test_white_noise_in_the_usual_order_needs_no_option(tmp_path, shape):
    noise = np.random.default_rng(0).normal(size=shape)
    np.testing.assert_array_equal(mindflay.read(save(tmp_path, "npz", X=noise, y=Y)).data, noise)


def test_other_layouts_and_names(tmp_path):
    path = save(tmp_path, "h5", **{"eeg/trials": X, "eeg/ica": X, "design/condition": Y, "design/run": Y})
    path = path.rename(tmp_path / "export.dat")
    with pytest.raises(DataError, match="--map data="):
        mindflay.read(path)
    epochs = mindflay.read(path, map=["data=/eeg/trials", "labels=design/condition"], sfreq=100, first_time=-0.1)
    np.testing.assert_allclose(epochs.times, TIMES)
    assert list(epochs.metadata) == ["run"]


def test_milliseconds_are_not_taken_for_seconds(tmp_path):
    with pytest.raises(DataError, match="--time-unit"):
        mindflay.read(save(tmp_path, "h5", X=X, times=1000 * TIMES))
    exact = np.arange(-10, 40) / 256
    rounded = mindflay.read(save(tmp_path, "h5", X=X, times=np.round(1000 * exact), fs=256))
    np.testing.assert_allclose(rounded.times, exact)


@pytest.mark.parametrize(("unit", "factor"), [("Milliseconds", 1e3), ("µs", 1e6), ("s", 1)])
def test_times_are_read_in_their_stated_unit(tmp_path, unit, factor):
    with h5py.File(path := save(tmp_path, "h5", X=X, times=factor * TIMES), "a") as file:
        file["times"].attrs["units"] = unit
    np.testing.assert_allclose(mindflay.read(path).times, TIMES, atol=1e-12)


def test_a_stored_first_time_places_the_samples(tmp_path):
    np.testing.assert_allclose(mindflay.read(save(tmp_path, "npz", X=X, sfreq=100, tmin=-0.1)).times, TIMES)
    path = save(tmp_path, "npz", X=X, sfreq=100, tmin=-100)
    with pytest.raises(DataError, match="--time-unit"):
        mindflay.read(path)
    np.testing.assert_allclose(mindflay.read(path, time_unit="ms").times, TIMES)


def test_hdf5_links_types_and_packing(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        samples = file.create_dataset("raw/a", data=np.int16(100 * X), chunks=(4, 3, 7), compression="gzip")
        samples.attrs["scale_factor"] = 0.01
        file["y"] = file.create_dataset("design/kind", data=Y, dtype=h5py.enum_dtype({"face": 1, "house": 2}))
        file.update(X=h5py.SoftLink("/raw/a"), gone=h5py.SoftLink("/nowhere"), ch_names=[b"Fz  ", b"Cz", b"a", b"b"])
        file.create_dataset("spikes", (6,), h5py.vlen_dtype("f4"))
    epochs = mindflay.read(tmp_path / "x.h5")
    np.testing.assert_allclose(epochs.data, X, atol=0.01)
    assert (epochs.trials["event"].tolist(), epochs.channels.names[0]) == (["face", "house"] * 3, "Fz")


def save_netcdf(folder, samples, dims=("trial", "channel", "time"), **encoding):
    dataset = xr.Dataset({"X": (dims, samples), "y": ("trial", Y)}, {"time": TIMES})
    dataset.to_netcdf(folder / "x.h5", engine="h5netcdf", encoding={"X": encoding})
    return folder / "x.h5"


@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"_FillValue": -9999.0},
        {"_FillValue": None, "missing_value": 1e20},
        {"dtype": "int16", "scale_factor": 0.01, "add_offset": 3.0, "_FillValue": -32767},
    ],
)
def test_netcdf_gaps_are_not_samples(tmp_path, encoding):
    samples = X.copy()
    samples[3, 1, 5:9] = np.nan
    epochs = mindflay.read(save_netcdf(tmp_path, samples, **encoding))
    np.testing.assert_allclose(epochs.data, samples, atol=0.005)
    assert list(epochs.metadata) == []


def test_netcdf_dimensions_give_the_axis_order(tmp_path):
    noise = np.random.default_rng(0).normal(size=(6, 6, 50))
    epochs = mindflay.read(save_netcdf(tmp_path, noise.swapaxes(0, 1), ("channel", "trial", "time")))
    np.testing.assert_array_equal(epochs.data, noise)


@pytest.mark.parametrize("version", ["7", "7.3"])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_one_channel_keeps_its_axis_in_matlab(tmp_path, version, nested, order):
    arrays = {"X": X[:, :1].transpose(order), "y": Y, "times": TIMES}
    epochs = mindflay.read(write_mat(tmp_path / "x.mat", {"eeg": arrays} if nested else arrays, version))
    np.testing.assert_array_equal(epochs.data, X[:, :1])


def test_a_last_axis_that_matlab_dropped_can_be_named(tmp_path):
    path = save(tmp_path, "7", X=X[:, 0], y=Y)
    np.testing.assert_array_equal(mindflay.read(path, axes="trial,time,channel").data, X[:, :1])


@pytest.mark.parametrize(
    ("kind", "arrays", "name"),
    [
        ("h5", {"mnepython/key_data": X, "mnepython/key_freqs": Y}, "time-frequency"),
        ("h5", {"formatVersion": "1.0", "nirs/data1/dataTimeSeries": X[0].T, "nirs/data1/time": TIMES}, "SNIRF"),
        ("npz", {"power": np.stack([X, X], 2), "y": Y, "times": TIMES}, "time-frequency"),
        ("npz", {"power": X, "freqs": [4, 8, 12, 16], "times": TIMES}, "time-frequency"),
        ("7", {"X": X, "y": Y, "frex": np.arange(50)}, "spectra"),
    ],
)
def test_other_kinds_of_data_are_refused_by_name(tmp_path, kind, arrays, name):
    with pytest.raises(DataError, match=name):
        mindflay.read(save(tmp_path, kind, **arrays))


def test_a_frequency_for_each_trial_is_a_column(tmp_path):
    epochs = mindflay.read(save(tmp_path, "npz", X=X, y=Y, freq=np.arange(6) + 8))
    assert epochs.metadata["freq"].tolist() == [8, 9, 10, 11, 12, 13]


@pytest.mark.parametrize("cause", ["not written to its end", "filter 32001", "does not follow"])
def test_hdf5_samples_that_are_not_there_are_refused(tmp_path, cause):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        if cause == "filter 32001":
            samples = file.create_dataset("X", X.shape, "f8", chunks=X.shape, compression=32001, allow_unknown_filter=1)
            samples.id.write_direct_chunk((0, 0, 0), b"packed")
        elif cause == "does not follow":
            file.create_dataset("X", data=X, external=tmp_path / "x.bin")
        else:
            file.create_dataset("X", X.shape, "f8", chunks=(1, 4, 50))[:4] = X[:4]
    with pytest.raises(DataError, match=cause):
        mindflay.read(tmp_path / "x.h5")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("time_first", [True, False])
def test_continuous_fields_share_the_time_axis(tmp_path, kind, time_first):
    eeg, envelope = smooth_noise(4, 300), smooth_noise(300)
    arrays = {"eeg": eeg.T if time_first else eeg, "envelope": envelope, "gains": np.ones(4), "fs": 64}
    epochs = mindflay.read(save(tmp_path, kind, **arrays, channels=NAMES))
    np.testing.assert_array_equal(epochs.data, [[*eeg, envelope]])
    assert (epochs.channels.names, epochs.channels.types) == ((*NAMES, "envelope"), ("eeg",) * 4 + ("envelope",))
    assert epochs.sfreq == 64


@pytest.mark.parametrize("layout", ["groups", "7", "7.3"])
def test_continuous_trials_may_differ_in_length(tmp_path, layout):
    eeg = [smooth_noise(100 + n, 3, seed=n) for n in range(11)]
    if layout == "groups":
        parts = {"resp": eeg, "stim": [each[:, 0] for each in eeg], "speaker": np.arange(11) % 2}
        path = save(tmp_path, "h5", **{f"trial{i}/{name}": parts[name][i] for name in parts for i in range(11)}, fs=64)
    else:
        path = save(tmp_path, layout, resp=eeg, stim=[each[:, :1] for each in eeg], fs=64)
    epochs = mindflay.read(path)
    assert epochs.trials["length"].tolist() == list(range(100, 111))
    assert epochs.trials["recording"].is_unique
    np.testing.assert_array_equal(epochs.trial(2), eeg[2].T[[0, 1, 2, 0]])
    assert layout != "groups" or epochs.metadata["speaker"].sum() == 5


@pytest.mark.parametrize(
    ("kind", "arrays", "cause"),
    [
        ("npz", {"X": X, "y": Y.astype(object)}, "'y' holds Python objects"),
        ("h5", {"X": X, "y": Y[:5]}, "5 labels"),
        ("h5", {"X": X + 1j}, "real numbers"),
        ("h5", {"X": X, "ch_names": ["a", "a", "b", "c"]}, "repeat"),
        ("h5", {"X": X, "sfreq": 0}, "positive rate"),
        ("h5", {"version": 2}, "no samples"),
        ("h5", {"eeg": np.ones((1000, 3)), "envelope": np.ones(1001)}, "one length"),
        ("h5", {"a1/eeg": X[0], "a1/env": TIMES, "a2/eeg": X[1]}, "same signals"),
        ("h5", {"X": h5py.ExternalLink("other.h5", "X")}, "does not follow"),
    ],
)
def test_faulty_arrays_are_refused(tmp_path, kind, arrays, cause):
    with pytest.raises(DataError, match=f"x.{kind}: .*{cause}"):
        mindflay.read(save(tmp_path, kind, **arrays))


@pytest.mark.parametrize("kind", ["h5", "7.3"])
@pytest.mark.parametrize("shape", [(10**6, 10**4, 10**4), (10**12, 64)])
def test_an_absurd_size_is_refused_before_it_is_read(tmp_path, kind, shape):
    with h5py.File(path := save(tmp_path, kind, fs=1), "a") as file:
        file.create_dataset("X", shape, "f4", chunks=True)
    with pytest.raises(DataError, match="GB of memory"):
        mindflay.read(path)
