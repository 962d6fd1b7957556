"""Finding files, naming subjects, damaged files, and the options that correct what files say."""

import mne
import numpy as np
import pytest
from fixtures.writers import NAMES, eeglab_dataset, mne_epochs, smooth_noise, write_brainvision, write_edf, write_mat

import mindflay
from mindflay import Channels, DataError, Epochs, UsageError
from mindflay.io.inputs.discovery import expand, subjects_of
from mindflay.io.inputs.montages import with_positions
from mindflay.options import Reading


def subjects_in(folder, paths, **options):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(b"unread")
    return {subject.name: len(subject.files) for subject in subjects_of(expand([folder]), Reading(**options))}


@pytest.mark.parametrize(
    ("paths", "subjects"),
    [
        (["n400_p2-ave.fif", "n400_p10-ave.fif", "._n400_p2-ave.fif", "p2-trans.fif", "log.mat"], {"p2": 1, "p10": 1}),
        (["Ann/clean.set", "Ann/clean.fdt", "Bob/clean.set"], {"Ann": 1, "Bob": 1}),
        (["S-1.FIF", "S-2.FIF"], {"1": 1, "2": 1}),
        (
            [
                f"{root}sub-01/eeg/sub-01_run-{run}_eeg.edf"
                for run in "12"
                for root in ("", "derivatives/", "sourcedata/")
            ],
            {"sub-01": 2},
        ),
    ],
)
def test_files_become_subjects(tmp_path, paths, subjects):
    assert list(subjects_in(tmp_path, paths).items()) == list(subjects.items())


def test_runs_without_bids_names(tmp_path, caplog):
    paths = ["P1_block1.set", "P1_block2.set", "P2_block1.set"]
    caplog.set_level("INFO")
    assert subjects_in(tmp_path, paths) == {"P1": 2, "P2": 1}
    assert "--subject-pattern" in caplog.text
    assert len(subjects_in(tmp_path, paths, subject_pattern="P.*[0-9]")) == 3
    with pytest.raises(UsageError, match="does not match"):
        subjects_in(tmp_path, paths, subject_pattern="^Q")


def test_runs_are_joined_by_channel_name_and_copies_refused(tmp_path):
    first, second = mne_epochs(seed=1), mne_epochs(seed=2)
    first.save(tmp_path / "sub-01_run-2_epo.fif")
    second.copy().reorder_channels(second.ch_names[::-1]).save(tmp_path / "sub-01_run-10_epo.fif")
    joined = mindflay.read(tmp_path)
    np.testing.assert_allclose(joined.data[12:], second.get_data(), atol=1e-11)
    assert (joined.metadata["run"].tolist(), joined.trials["recording"].sum()) == ([2] * 12 + [10] * 12, 12)
    mindflay.write(first, tmp_path / "sub-01_run-2_epo.h5")
    with pytest.raises(DataError, match="same trials"):
        mindflay.read(tmp_path)


@pytest.mark.parametrize(("name", "naming"), [("ann-epo.fif", "neuromag"), ("sub-01_meg.fif", "bids")])
def test_a_split_recording_is_read_once(tmp_path, name, naming):
    info, samples = mne.create_info(NAMES, 100.0, "eeg"), smooth_noise(40, 4, 4000)
    whole = mne.EpochsArray(samples, info) if "epo" in name else mne.io.RawArray(np.hstack(samples), info)
    assert len(whole.save(tmp_path / name, split_size="2MB", split_naming=naming)) > 1
    np.testing.assert_allclose(np.hstack(mindflay.read(tmp_path).data), np.hstack(samples), rtol=1e-6)


def test_numbered_files_that_are_no_parts_are_kept(tmp_path):
    mindflay.write(mne_epochs(), tmp_path / "ann.fif")
    mindflay.write(mne_epochs(), tmp_path / "ann-1.fif")
    assert len(mindflay.read(tmp_path).names) == 2


def write_sample(path):
    samples = smooth_noise(4, 4000).round()
    if path.name.startswith("raw"):
        mne.io.RawArray(samples, mne.create_info(NAMES, 100.0, "eeg")).save(path)
    elif path.name.startswith("averages"):
        mne.write_evokeds(path, [mne_epochs().average()] * 8)
    elif path.suffix in (".edf", ".bdf"):
        write_edf(path, samples, 100, NAMES, path.suffix == ".bdf")
    elif path.suffix in (".set", ".mat"):
        write_mat(path, {"EEG": eeglab_dataset(samples[None], 100, 0, NAMES)}, "7" if path.suffix == ".set" else "7.3")
    elif path.suffix == ".npz":
        np.savez(path, X=samples[None])
    else:
        mindflay.write(mne_epochs(), path)


@pytest.mark.parametrize(
    "name", ["x.fif", "x.fif.gz", "raw.fif", "averages.fif", "x.h5", "x.set", "x.mat", "x.npz", "x.edf", "x.bdf"]
)
def test_a_file_is_known_by_its_content_and_refused_when_cut(tmp_path, name):
    write_sample(path := tmp_path / name)
    content = path.read_bytes()
    if path.suffix != ".gz":
        (tmp_path / "export.001").write_bytes(content)
        np.testing.assert_array_equal(mindflay.read(tmp_path / "export.001").data, mindflay.read(path).data)
    for length in (0, 5, 200, len(content) // 2, len(content) * 9 // 10):
        path.write_bytes(content[:length])
        with pytest.raises(DataError, match=name):
            mindflay.read(path)


def test_a_damaged_hdf5_header_is_reported(tmp_path):
    content = bytearray(mindflay.write(mne_epochs(), tmp_path / "x.h5")[0].read_bytes())
    content[content.index(b"OHDR") + 30] ^= 0xFF
    (tmp_path / "x.h5").write_bytes(content)
    with pytest.raises(DataError, match=r"x\.h5: .*damaged"):
        mindflay.read(tmp_path / "x.h5")


def test_brainvision_stays_in_its_folder_and_notices_lost_samples(tmp_path, caplog):
    (tmp_path / "inner").mkdir()
    path = write_brainvision(tmp_path / "inner" / "x.vhdr", smooth_noise(4, 100), 100, NAMES, {50: 1, 150: 1})
    mindflay.read(path)
    assert "outside the samples" in caplog.text
    path.with_suffix(".eeg").rename(tmp_path / "other.eeg")
    path.write_text(path.read_text("utf-8").replace("x.eeg", "../other.eeg"), "utf-8")
    with pytest.raises(DataError, match="does not follow"):
        mindflay.read(path)


def test_damaged_channel_types(tmp_path):
    damaged = mne.EpochsArray(smooth_noise(2, 4, 9), mne.create_info(["Fz", "Cz", "EXG1", "HEOG"], 100.0, "misc"))
    damaged.info["chs"][3]["kind"] = 12345
    assert mindflay.read(damaged).channels.types == ("misc", "misc", "misc", "eog")
    stream = mindflay.write(damaged, tmp_path / "x.mfs")
    repaired = mindflay.read(stream, channel_types=["misc=EEG", "exg*=emg"], unit="V")
    mindflay.write(repaired, tmp_path / "x-epo.fif")
    assert mne.read_epochs(tmp_path / "x-epo.fif").get_channel_types() == ["eeg", "eeg", "emg", "eog"]


def test_positions_come_from_names_only_where_they_fit():
    reference = mne.create_info(["Fp1", "Cz"], 1.0, "eeg").set_montage("colin27_1005")
    placed = with_positions(Channels.named(["FP1", "EEG Cz-REF", "X9", "HEOG"]), None).positions
    np.testing.assert_allclose(placed[:2], [channel["loc"][:3] for channel in reference["chs"]])
    assert np.isnan(placed[2:]).all()
    numbered = Channels.named([f"{bank}{i}" for bank in "ABCD" for i in range(1, 33)])
    assert np.isnan(with_positions(numbered, None).positions).all()
    assert np.isfinite(with_positions(numbered, "BioSemi128").positions).all()
    with pytest.raises(DataError, match="No electrode"):
        with_positions(Channels.named(["x", "y"]), "biosemi32")


def test_a_montage_file_is_applied_on_reading(tmp_path):
    (tmp_path / "cap.sfp").write_text("ch1 0 9 0\nch2 9 0 0\n")
    positions = mindflay.read(smooth_noise(2, 2, 9), montage=str(tmp_path / "cap.sfp")).channels.positions
    np.testing.assert_allclose(positions / np.linalg.norm(positions, axis=1, keepdims=True), [[0, 1, 0], [1, 0, 0]])


def with_table(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    one = Epochs.from_arrays(smooth_noise(3, 2, 9), list("aba"))
    return [
        e.metadata["x"].tolist() for e in mindflay.read({"sub-01": one, "sub-02": one}, metadata=tmp_path / "table.csv")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Subject;x\n2;4\n1;0,5\n1;2\n2;5\n1;3\n2;6\n", [[0.5, 2, 3], [4, 5, 6]]),
        ("participant_id\tx\nsub-02\told\nsub-01\tyoung\n", [["young"] * 3, ["old"] * 3]),
        ("Event,x\nB,01\nA,02\nC,03\n", [["02", "01", "02"]] * 2),
    ],
)
def test_metadata_is_joined_by_row_subject_or_column(tmp_path, text, expected):
    assert with_table(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x\n1\n2\n3\n", "whose trials"),
        ("subject,x\n1,1\n", "no sub-02"),
        ("subject,x\n1,1\n1,2\n2,1\n", "2 rows for 3 trials"),
        ("subject,event,x\n1,a,1\n1,a,2\n1,b,3\n2,a,1\n", "trial 2 has event = a"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(tmp_path, text, cause):
    with pytest.raises(DataError, match=f"table.csv: .*{cause}"):
        with_table(tmp_path, text)
