"""Continuous formats, against MNE's readers and against files whose content is known."""

import sys

import h5py
import mne
import numpy as np
import pytest
from fixtures.writers import NAMES, smooth_noise, write_brainvision, write_edf

import mindflay
from mindflay import DataError
from mindflay.data.selection import unusable_channels
from mindflay.io.formats.choosing import split_suffix

MICROVOLTS = smooth_noise(4, 2000).round()


def used(epochs):
    return [name for name in epochs.channels.names if name not in unusable_channels(epochs)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["MB0400FU.EEG", "chtypes_edf.edf", "somMDYO-18av.ds", "test_1ch.gdf", "test_as-raw.con"]
)
def test_real_recordings_equal_mnes(data, name):
    ours, theirs = mindflay.read(data / "vendors" / name), mne.io.read_raw(data / "vendors" / name)
    np.testing.assert_allclose(ours.data[0], theirs.get_data(), rtol=1e-12)
    assert (ours.sfreq, ours.channels.bads) == (theirs.info["sfreq"], set(theirs.info["bads"]))
    assert list(ours.markers["event"]) == list(theirs.annotations.description)
    assert not {"ECG", "POL DC01", "POL $A1", "X9", "BG1-606", "MISC 001"} & set(used(ours))


def test_a_folder_of_vendors_has_one_subject_for_each_recording(data):
    assert len(mindflay.read(data / "vendors")) == 5


def test_every_suffix_of_read_raw_is_known(tmp_path):
    supported = mne.io._read_raw._get_supported()
    read_with_another = {".rs3", ".cdt.dpa", ".cdt.cef", ".cef"}
    assert {suffix for suffix in supported if not split_suffix(tmp_path / f"x{suffix}")[1]} == read_with_another


@pytest.mark.parametrize(("name", "package"), [("x.mefd", "pymef"), ("x.cnt", "antio")])
def test_a_missing_reader_gets_its_install_line(tmp_path, monkeypatch, name, package):
    monkeypatch.setitem(sys.modules, package, None)
    path = tmp_path / name
    path.mkdir() if name == "x.mefd" else path.write_bytes(b"RIFF" + bytes(60))
    with pytest.raises(DataError, match=f"{name}: .*pip install --upgrade {package}"):
        mindflay.read(path)


def test_snirf_is_a_continuous_recording(tmp_path):
    light = 1 + np.random.default_rng(0).random((200, 2))
    content = {
        "data1/dataTimeSeries": light,
        "data1/time": np.arange(200) / 10,
        "probe/wavelengths": [760.0, 850.0],
        "probe/sourcePos3D": [[0.0, 0.08, 0.04]],
        "probe/detectorPos3D": [[0.03, 0.08, 0.04]],
        "stim1/name": "tap",
        "stim1/data": [[5.0, 1.0, 1.0], [12.0, 1.0, 1.0]],
    }
    tags = {"SubjectID": "x", "MeasurementDate": "2020-01-01", "MeasurementTime": "10:00:00", "LengthUnit": "m"}
    content |= {f"metaDataTags/{key}": value for key, value in (tags | {"TimeUnit": "s"}).items()}
    for number in (1, 2):
        indices = {"sourceIndex": 1, "detectorIndex": 1, "wavelengthIndex": number, "dataType": 1, "dataTypeIndex": 1}
        content |= {f"data1/measurementList{number}/{key}": value for key, value in indices.items()}
    with h5py.File(tmp_path / "x.snirf", "w") as file:
        file.update({f"nirs/{key}": value for key, value in content.items()} | {"formatVersion": "1.0"})
    (epochs,) = mindflay.epoch(tmp_path / "x.snirf", tmin=0, tmax=2)
    np.testing.assert_allclose(epochs.data, [light[50:71].T, light[120:141].T], rtol=1e-6)
    assert (list(epochs.trials["event"]), used(epochs)) == (["tap", "tap"], ["S1_D1 760", "S1_D1 850"])


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("name", ["x.edf", "x.rec"])
def test_edf_annotations_in_either_encoding(tmp_path, encoding, name):
    texts = {3: "ñ", 7: "größe 5 µV"}
    lists = [f"+{at}\x14\x14\0" + (f"+{at}\x14{texts[at]}\x14\0" if at in texts else "") for at in range(20)]
    text = np.frombuffer(b"".join(each.encode(encoding).ljust(200, b"\0") for each in lists), "<i2")
    path = write_edf(tmp_path / name, np.vstack([MICROVOLTS, text]), 100, [*NAMES, "EDF Annotations"])
    assert mindflay.read(path).markers[["time", "event"]].values.tolist() == [list(pair) for pair in texts.items()]


def test_an_edf_with_no_count_of_records_opens_but_a_cut_one_does_not(tmp_path):
    path = write_edf(tmp_path / "x.edf", MICROVOLTS, 100, NAMES)
    whole = path.read_bytes()
    path.write_bytes(whole[:236] + b"-1      " + whole[244:])
    np.testing.assert_allclose(1e6 * mindflay.read(path).data[0], MICROVOLTS, atol=1e-6)
    path.write_bytes(whole[:-800])
    with pytest.raises(DataError, match="cut short"):
        mindflay.read(path)


def test_a_trigger_of_any_name_keeps_its_codes(tmp_path):
    codes = np.repeat([0, 7, 0, 0], 500)
    recording = mindflay.read(write_edf(tmp_path / "x.edf", np.vstack([MICROVOLTS, codes]), 100, [*NAMES, "Marker"]))
    np.testing.assert_allclose(recording.data[0, 4], codes)


@pytest.mark.parametrize("name", ["x.bdf", "x.edf", "x.vhdr"])
def test_auxiliary_channels_are_no_eeg_unless_the_user_says_so(tmp_path, name):
    names, path = ["Cz", "EXG1", "UADC001", "Acc_X"], tmp_path / name
    if name == "x.vhdr":
        write_brainvision(path, MICROVOLTS, 100, names, {})
    else:
        write_edf(path, MICROVOLTS, 100, names, bdf=name == "x.bdf")
    assert used(mindflay.read(path)) == ["Cz"]
    assert used(mindflay.read(path, channel_types="EXG*=eeg")) == ["Cz", "EXG1"]


def test_files_that_belong_to_a_header_are_read_once(tmp_path):
    write_brainvision(tmp_path / "x.vhdr", MICROVOLTS, 100, NAMES, {})
    (tmp_path / "log.dat").write_text("1 2 3")
    for source in (tmp_path, tmp_path / "x.*"):
        assert mindflay.read(source).data.shape == (1, 4, 2000)
    with pytest.raises(DataError, match=r"only the samples of x\.vhdr"):
        mindflay.read(tmp_path / "x.eeg")


def test_a_vague_suffix_yields_to_the_first_bytes(tmp_path):
    assert mindflay.read(write_edf(tmp_path / "x.dat", MICROVOLTS, 100, NAMES)).data.shape == (1, 4, 2000)
