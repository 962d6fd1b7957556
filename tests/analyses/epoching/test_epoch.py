"""`epoch`, against MNE and against signals whose epochs are known."""

import json

import mne
import numpy as np
import pandas as pd
import pytest
from fixtures.writers import NAMES, smooth_noise, write_brainvision, write_edf

import mindflay
from mindflay import DataError, UsageError

CODES = {5: 1, 300: 1, 520: 2, 800: 1, 1100: 2, 1400: 1, 1700: 2, 1990: 2}
WHOLE = list(CODES)[1:-1]
MICROVOLTS = smooth_noise(4, 2000).round()


def trigger(codes=CODES):
    pulses = np.zeros(2000, int)
    for sample, code in codes.items():
        pulses[sample : sample + 3] = code
    return pulses


def raw_of(microvolts=MICROVOLTS, pulses=None):
    info = mne.create_info([*NAMES, "STI 014"], 100.0, ["eeg"] * 4 + ["stim"])
    return mne.io.RawArray([*(1e-6 * microvolts), trigger() if pulses is None else pulses], info, first_samp=1000)


def cut(source, **options):
    (epochs,) = mindflay.epoch(source, **options)
    return epochs


def test_every_step_agrees_with_mne(tmp_path):
    noisy = MICROVOLTS.copy()
    noisy[1, 1420:1430] += 500
    raw = raw_of(noisy).set_annotations(mne.Annotations(8.5, 0.1, "BAD_move"))
    raw.info["bads"] = ["Oz"]
    raw.save(tmp_path / "x_raw.fif", fmt="double")
    ours = cut(tmp_path / "x_raw.fif", reference="average", highpass=0.5, lowpass=30, notch=25, reject=150)
    raw.set_eeg_reference().filter(0.5, 30).notch_filter([25])
    theirs = mne.Epochs(raw, mne.find_events(raw), tmax=0.8, reject={"eeg": 150e-6}, preload=True)
    assert len(theirs) == 4
    np.testing.assert_array_equal(ours.trials[["onset", "code"]], theirs.events[:, [0, 2]])
    np.testing.assert_allclose(ours.data[:, :3], theirs.get_data()[:, :3], atol=1e-11)
    np.testing.assert_allclose(ours.times, theirs.times)
    info = mne.io.read_info(mindflay.write(ours, tmp_path / "x-epo.fif")[0])
    assert (info["highpass"], info["lowpass"], info["bads"]) == (0.5, 30, ["Oz"])


@pytest.mark.parametrize("name", ["x.edf", "x.bdf", "x.vhdr", "x.npz"])
def test_each_format_gives_the_same_epochs(tmp_path, name):
    path = tmp_path / name
    if name == "x.vhdr":
        write_brainvision(path, MICROVOLTS, 100, NAMES, CODES)
    elif name == "x.npz":
        np.savez(path, eeg=MICROVOLTS, trigger=trigger(), sfreq=100)
    else:
        idle = 0x13FF00 if name == "x.bdf" else 0
        write_edf(path, np.vstack([MICROVOLTS, trigger() + idle]), 100, [*NAMES, "Status"], name == "x.bdf")
    events = "left=S 1,right=s2" if name == "x.vhdr" else "left=1,right=2"
    epochs = cut(path, events=events, baseline=None, unit="uV" if name == "x.npz" else None)
    expected = [1e-6 * MICROVOLTS[:, at - 20 : at + 81] for at in WHOLE]
    np.testing.assert_allclose(epochs.data[:, :4], expected, atol=1e-11)
    assert epochs.trials[["event", "onset"]].values.tolist() == [[["left", "right"][CODES[at] - 1], at] for at in WHOLE]


def test_edf_annotations_are_events(tmp_path):
    lists = [f"+{second}\x14\x14\0" + ("+3.5\x14café\x14\0" if second == 3 else "") for second in range(20)]
    text = np.frombuffer(b"".join(each.encode().ljust(200, b"\0") for each in lists), "<i2")
    path = write_edf(tmp_path / "x.edf", np.vstack([MICROVOLTS, text]), 100, [*NAMES, "EDF Annotations"])
    assert cut(path).trials[["event", "onset"]].values.tolist() == [["café", 350]]
    discontinuous = bytearray(path.read_bytes())
    discontinuous[192:197] = b"EDF+D"
    path.write_bytes(discontinuous)
    assert cut(path).trials["onset"].tolist() == [350]
    path.write_bytes(discontinuous.replace(b"+19\x14\x14", b"+26\x14\x14"))
    with pytest.raises(DataError, match=r"x\.edf: It is discontinuous, with 7 s of gaps"):
        cut(path)


@pytest.mark.parametrize(("unit", "volts"), [("uV", 1e-6), ("UV", 1e-6), ("nV", 1e-9), ("mV", 1e-3)])
def test_edf_samples_are_in_their_stated_unit(unit, volts, tmp_path):
    recording = mindflay.read(write_edf(tmp_path / "x.edf", MICROVOLTS, 100, NAMES, unit=unit))
    np.testing.assert_allclose(recording.data[0] / volts, MICROVOLTS, atol=1e-6)
    assert set(recording.channels.units) == {"V"}


def test_a_trigger_channel_has_no_unit_whatever_its_header_says(tmp_path):
    path = write_edf(tmp_path / "x.bdf", np.arange(300).reshape(3, 100), 100, ["Fz", "Cz", "Status"], bdf=True)
    path.write_bytes(path.read_bytes().replace(b"uV", b"  ", 2))
    channels = mindflay.read(path).channels
    assert (channels.types, channels.units) == (("eeg", "eeg", "stim"), ("", "", ""))


@pytest.mark.parametrize("rate", [50, 64, 128])
def test_resampling_keeps_timing_and_does_not_alias(rate):
    seconds = np.arange(2000) / 100
    waves = np.sin(2 * np.pi * 7 * seconds) + (rate < 100) * np.sin(2 * np.pi * 41 * seconds)
    epochs = cut(raw_of(np.tile(waves, (4, 1))), resample=rate, baseline="none")
    expected = np.sin(2 * np.pi * 7 * (np.array(WHOLE)[:, None] / 100 + epochs.times))
    np.testing.assert_allclose(1e6 * epochs.data[:, 0], expected, atol=0.01)
    assert (epochs.sfreq, 0 in epochs.times) == (rate, True)


def test_breaks_are_neither_filtered_nor_cut_across():
    jump = np.where(np.arange(2000) < 1050, 0.0, 5000.0) * np.ones((4, 1))
    epochs = cut(raw_of(jump).set_annotations(mne.Annotations(10.5, 0, "boundary")), highpass=1, tmin=-0.6)
    assert (epochs.trials["onset"] - 1000).tolist() == [300, 520, 800, 1400, 1700]
    assert np.abs(epochs.data[:, :4]).max() < 1e-9


def test_overlapping_and_ragged_pulses_give_no_false_events():
    pulses = np.zeros(2000, int)
    pulses[300:330] = 5
    pulses[310:315] |= 32
    pulses[600:610], pulses[600] = 3, 1
    pulses[900:910], pulses[909] = 3, 2
    trials = cut(raw_of(pulses=pulses)).trials
    assert trials[["onset", "code"]].values.tolist() == [[1300, 5], [1310, 37], [1601, 3], [1900, 3]]
    assert cut(raw_of(pulses=pulses), trigger_mask=31).trials["code"].tolist() == [5, 3, 3]
    held = np.repeat([7, 3, 1, 3], 500)
    assert cut(raw_of(pulses=held)).trials["code"].tolist() == [3, 1, 3]


def test_simultaneous_events_are_one_trial():
    raw = raw_of().set_annotations(mne.Annotations([3, 3, 3, 6], 0, ["face", "face", "left", "house"]))
    assert cut(raw, events_from="annotations").trials["event"].tolist() == ["face/left", "house"]


def test_a_log_of_all_trials_fits_although_some_are_dropped(tmp_path):
    (tmp_path / "log.csv").write_text("number\n" + "\n".join("12345678"))
    assert cut(raw_of(), metadata=tmp_path / "log.csv").metadata["number"].tolist() == [2, 3, 4, 5, 6, 7]


def test_a_bids_folder_through_the_shell(tmp_path, shell):
    root = tmp_path / "bids"
    for subject, run in ("11", "12", "21"):
        (folder := root / f"sub-0{subject}" / "eeg").mkdir(parents=True, exist_ok=True)
        write_edf(folder / f"sub-0{subject}_task-a_run-{run}_eeg.edf", MICROVOLTS * int(run), 100, NAMES)
        if subject == "1":
            rows = "\ufeffonset\tduration\ttrial_type\trt\n3\t0\tface\t0.4\nn/a\t0\tface\t1\n6\tn/a\thouse\tn/a\n"
            (folder / f"sub-01_task-a_run-{run}_events.tsv").write_text(rows, "utf-8")
    (root / "dataset_description.json").write_text("{}")
    (root / "task-a_events.tsv").write_text("onset\tvalue\n2\t9\n")
    (root / "task-a_channels.tsv").write_text("name\ttype\tstatus\nFz\tVEOG\tgood\nCz\tEEG\tbad\n")
    done = shell("mindflay epoch bids --baseline -0.1,0 | mindflay info --json")
    first, second = json.loads(done.stdout)
    assert (first["events"], first["column run"]) == ({"face": 2, "house": 2}, {"1": 2, "2": 2})
    assert (first["column rt"], second["events"]) == ({"0.4": 2, "(none)": 2}, {"9": 1})
    assert (first["bad channels"], first["channel types"]["eog in V"]) == (["Cz"], 1)
    assert "sub-01: 4 of 6 epochs kept" in done.stderr
    assert "Dropped: 2 without an onset" in done.stderr
    with pytest.raises(DataError, match="which recording"):
        list(mindflay.epoch(root, events_from=root / "task-a_events.tsv"))


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"tmin": -200, "tmax": 800}, UsageError, "did you mean -0.2 to 0.8"),
        ({"baseline": "-200,0"}, UsageError, "seconds"),
        ({"reject": 150e-6}, UsageError, "µV"),
        ({"lowpass": 60}, UsageError, "below 50 Hz"),
        ({"reject": 1}, DataError, "No epoch is left .*large in Fz"),
        ({"flat": {"eeg": 900}}, DataError, "No epoch is left .*flat in Fz"),
        ({"events": "3"}, DataError, "no event '3'.*1, 2"),
        ({"events_from": "Cz"}, DataError, "whole numbers"),
        ({"events_from": "annotations"}, DataError, "no events"),
        ({"reference": "M1"}, DataError, "no channel 'M1'"),
    ],
)
def test_mistakes_get_their_remedy(options, error, cause):
    with pytest.raises(error, match=cause):
        cut(raw_of(), **options)


def test_unusable_inputs(tmp_path):
    (tmp_path / "events.csv").write_text("onset;type\n3000;a\n6000;b\n")
    with pytest.raises(DataError, match="in seconds"):
        cut(raw_of(), events_from=tmp_path / "events.csv")
    with pytest.raises(DataError, match="already cut"):
        cut(cut(raw_of()))
    with pytest.raises(DataError, match="NaN"):
        cut(raw_of(np.where(np.arange(2000) == 9, np.nan, MICROVOLTS)), lowpass=20)


@pytest.mark.parametrize("shift", [0.03, -0.05, 0.0167])
def test_a_shift_moves_time_zero_exactly(shift):
    wave = np.sin(2 * np.pi * 7 * np.arange(2000) / 100)
    epochs = cut(raw_of(np.tile(wave, (4, 1))), shift=shift, baseline="none")
    expected = np.sin(2 * np.pi * 7 * (np.array(WHOLE)[:, None] / 100 + shift + epochs.times))
    np.testing.assert_allclose(1e6 * epochs.data[:, 0], expected, atol=1e-5)
    assert epochs.trials["onset"].tolist() == [1000 + at + round(100 * shift) for at in WHOLE]


@pytest.fixture
def long_epochs():
    raw = raw_of()
    return mne.Epochs(raw, mne.find_events(raw), tmin=-1, tmax=1.5, baseline=None, preload=True)


def test_existing_epochs_go_through_the_named_steps_as_in_mne(long_epochs):
    ours = cut(long_epochs, reference="average", lowpass=20, tmin=-0.2, baseline="-0.2,0")
    theirs = long_epochs.copy().set_eeg_reference().filter(None, 20).crop(-0.2).apply_baseline((-0.2, 0))
    np.testing.assert_allclose(ours.data, theirs.get_data(), atol=1e-12)
    np.testing.assert_allclose(ours.times, theirs.times)
    averages = cut(long_epochs.average(), lowpass=20)
    np.testing.assert_allclose(averages.data[0], long_epochs.average().filter(None, 20).data, atol=1e-12)


def test_existing_epochs_keep_their_identity(long_epochs):
    long_epochs.metadata = pd.DataFrame({"rt": np.arange(len(long_epochs))})
    before = mindflay.read(long_epochs)
    after = cut(long_epochs, events="left=1", shift=0.02)
    is_left = (before.trials["event"] == "1").to_numpy()
    np.testing.assert_array_equal(after.data, before.data[is_left])
    np.testing.assert_allclose(after.times, before.times - 0.02)
    assert list(after.trials["number"]) == list(before.trials["number"][is_left])
    assert (list(after.metadata["rt"]), set(after.trials["event"])) == (list(np.flatnonzero(is_left)), {"left"})


@pytest.mark.parametrize("rate", [50, 64, 128])
def test_existing_epochs_are_resampled_without_aliasing(rate):
    times = np.arange(-100, 151) / 100
    waves = np.sin(2 * np.pi * 7 * times) + (rate < 100) * np.sin(2 * np.pi * 41 * times)
    epochs = mindflay.Epochs.from_arrays(np.tile(waves, (3, 2, 1)), list("aba"), times=times)
    resampled = cut(epochs, resample=rate, tmin=-0.5, tmax=1)
    np.testing.assert_allclose(resampled.times, np.arange(-rate // 2, rate + 1) / rate)
    np.testing.assert_allclose(resampled.data[1, 1], np.sin(2 * np.pi * 7 * resampled.times), atol=0.01)


def test_what_existing_epochs_cannot_give_is_refused_or_warned_of(long_epochs):
    for options, cause in (({"tmin": -2}, "lengthened"), ({"trigger_mask": 3}, "--trigger-mask does not apply")):
        with pytest.raises(DataError, match=cause):
            cut(long_epochs, **options)
    assert any("longer than the epochs" in text for text in cut(long_epochs, highpass=0.1).account.notes)


def test_what_each_stored_run_left_out_stays_listed(tmp_path):
    for run, code in ((1, "1"), (2, "2")):
        epochs = cut(raw_of(smooth_noise(4, 2000, seed=run)), events=code)
        mindflay.write(epochs, tmp_path / f"sub-01_run-{run}.h5")
    entries = cut(tmp_path, lowpass=20).account.left_out
    assert sorted(entry.names for entry in entries if entry.kind == "trial") == [("0",), ("3",)]
