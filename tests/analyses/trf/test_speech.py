"""From raw recordings, sound files and word tables."""

import shutil

import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from analyses.trf.listening import LATENCY, STORIES, WORD_LATENCY, listener, write_stories
from analyses.trf.planted import epochs_of, fit, planted
from fixtures.writers import cell, write_mat

import mindflay
from mindflay import DataError, UsageError
from mindflay.preprocessing import sound

FILTERS = {"highpass": 1, "lowpass": 8, "resample": 64, "jobs": 1}
FRAME = 1 / 64


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    return folder, write_stories(folder)


@pytest.fixture
def stories(study, tmp_path, monkeypatch):
    """A copy of the sounds and words in the working folder."""
    shutil.copytree(study[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return study[1]


def heard(raw, *files, **options):
    return mindflay.trf(raw, stimulus_file=files or "audio/{event}.wav", **FILTERS | options).isel(subject=0)


def peak(result, feature):
    return float(result["weights"].sel(input=feature).mean("output").idxmax("lag"))


def test_the_whole_study_in_one_line(stories, shell):
    for subject in range(1, 6):
        listener(stories, subject).save(f"sub-{subject}_raw.fif", verbose=False)
    shell(
        "mindflay trf sub-*_raw.fif --stimulus-file 'audio/{event}.wav' --stimulus-file 'words/{event}.tsv' "
        "--features envelope,onsets,spectrogram:8 --highpass 1 --lowpass 8 --resample 64 --unique "
        "| tee fit.mfs | mindflay cluster-test --var gain -o test.nc"
    )
    result = mindflay.read("fit.mfs")
    assert result["gain"].dims == ("subject", "feature", "output")
    assert result["feature"].values.tolist() == ["envelope", "onsets", "spectrogram", "words", "useless"]
    gains = result["gain"].mean(["subject", "output"])
    assert gains.sel(feature="words") > 0.05
    assert abs(gains.sel(feature="useless")) < 0.01
    # The top bands are empty in the stories at lower rates, and must not spoil the prediction of the others.
    assert gains.sel(feature="spectrogram") > -0.02
    significant = (mindflay.read("test.nc")["p_value"] <= 0.05).any("output")
    assert significant.sel(feature="words")
    assert not significant.sel(feature="useless")
    assert set(mindflay.left_out(result)["reason"]) == {"no stimulus file of its name"}


def test_planted_latencies_come_back_from_shuffled_stories(stories):
    result = heard(listener(stories, 0), "audio/{event}.wav", "words/{event}.tsv", features="envelope,words")
    assert abs(peak(result, "envelope") - LATENCY) <= FRAME
    assert abs(peak(result, "words") - WORD_LATENCY) <= FRAME
    assert result["score"].min() > 0.6


def test_each_sound_is_computed_once_for_all_subjects_and_again_when_it_changes(stories, monkeypatch):
    calls, compute = [], sound.sound_features
    monkeypatch.setattr(sound, "sound_features", lambda *arguments: calls.append(1) or compute(*arguments))
    listeners = [listener(stories, seed) for seed in range(3)]
    options = FILTERS | {"stimulus_file": "audio/{event}.wav", "cache": "cache", "jobs": 2}
    before = mindflay.trf(listeners, **options)
    assert len(calls) == len(STORIES)
    shutil.copy("audio/ant.wav", "audio/bee.wav")
    assert (mindflay.trf(listeners, **options)["score"] < before["score"] - 0.05).all()
    assert len(calls) == len(STORIES) + 1


def test_triggers_tables_and_epochs_name_the_same_stories(stories):
    raw = listener(stories, 0)
    expected = heard(raw, highpass=None, lowpass=None)["score"]
    events, codes = mne.events_from_annotations(raw, verbose=False)
    wanted = {name: codes[name] for name in STORIES}
    epochs = mne.Epochs(raw, events, wanted, -0.5, 12.2, baseline=None, preload=True, verbose=False)
    np.testing.assert_allclose(heard(epochs, highpass=None, lowpass=None)["score"], expected, atol=1e-3)

    onsets = (events[:, 0] - raw.first_samp) / raw.info["sfreq"]
    files = [f"{name}.wav" if name in STORIES else "n/a" for name in raw.annotations.description]
    pd.DataFrame({"onset": onsets, "stim_file": files}).to_csv("sub-1_task-a_events.tsv", sep="\t", index=False)
    bare = raw.copy().set_annotations(None)
    bare.save("sub-1_task-a_eeg.fif", fmt="double", verbose="error")
    from_table = heard("sub-1_task-a_eeg.fif", "audio/{stim_file}", highpass=None, lowpass=None)
    np.testing.assert_allclose(from_table["score"], expected, atol=1e-3)

    trigger = np.zeros((1, raw.n_times))
    for sample, _, code in events:
        trigger[0, sample - raw.first_samp :][:5] = code
    channel = mne.io.RawArray(trigger, mne.create_info(["STI"], 250, "stim"), first_samp=1234, verbose=False)
    named = [f"{name}={code}" for name, code in wanted.items()]
    from_codes = heard(bare.add_channels([channel], force_update_info=True), events=named, highpass=None, lowpass=None)
    np.testing.assert_allclose(from_codes["score"], expected, atol=1e-3)


def test_filters_are_mnes_and_bad_stretches_do_not_ring(stories):
    raw = listener(stories, 0)
    ours = heard(raw, "words/{event}.tsv", events=STORIES, penalty=1)
    filtered = raw.copy().filter(1, 8, verbose=False)
    theirs = heard(filtered, "words/{event}.tsv", events=STORIES, penalty=1, highpass=None, lowpass=None)
    np.testing.assert_allclose(ours["weights"], theirs["weights"], atol=0.01 * float(theirs["weights"].max()))

    clean = heard(raw)["score"]
    raw._data[:, 1000:1100], raw._data[:, 1100:1250] = np.nan, 1e-2
    raw.annotations.append(raw.first_time + 4, 1, "BAD_jump")
    np.testing.assert_allclose(heard(raw)["score"], clean, atol=0.03)


def test_a_missing_or_silent_sound_is_named(stories, tmp_path):
    raw = listener(stories, 0)
    soundfile.write("audio/cat.wav", np.zeros(9000), 8000)
    with pytest.raises(DataError, match=r"cat\.wav: It is silent"):
        heard(raw)
    (tmp_path / "audio/cat.wav").unlink()
    with pytest.raises(DataError, match=r"no stimulus file audio/cat\.wav.*--events"):
        heard(raw)
    assert heard(raw, where="event != 'cat'")["score"].min() > 0.5
    with pytest.raises(DataError, match=r"no column 'story'"):
        heard(raw, "audio/{story}.wav")
    with pytest.raises(DataError, match=r"no feature 'envelop'.*Did you mean 'envelope'"):
        heard(raw, features="envelop", where="event != 'cat'")


def test_a_stimulus_longer_than_its_trial_is_cut_with_a_warning(stories):
    raw = listener(stories, 0, order=STORIES)
    raw.crop(tmax=raw.times[-1] - 15)
    result = heard(raw)
    assert "elk.wav" in result.attrs["notes"]
    assert "longer than their trials" in result.attrs["notes"]
    assert abs(peak(result, "envelope") - LATENCY) <= FRAME


@pytest.mark.parametrize(("scale", "shift", "remedy"), [(1000, 0, "milliseconds"), (1, 5, "belong"), (1, -3, "belong")])
def test_words_outside_their_sound_are_refused(stories, scale, shift, remedy):
    words = pd.read_csv("words/dog.tsv", sep="\t")
    words.assign(onset=words["onset"] * scale + shift).to_csv("words/dog.tsv", sep="\t", index=False)
    with pytest.raises(DataError, match=rf"dog\.tsv: Its onsets run.*dog\.wav lasts 12 s.*{remedy}"):
        heard(listener(stories, 0), "audio/{event}.wav", "words/{event}.tsv")


def test_two_talkers_in_one_file_are_attended_and_ignored(stories, tmp_path):
    (tmp_path / "other").mkdir()
    write_stories(tmp_path / "other", seed=1)
    for name in STORIES:
        (left, rate), (right, _) = soundfile.read(f"audio/{name}.wav"), soundfile.read(f"other/audio/{name}.wav")
        soundfile.write(f"audio/{name}.wav", np.column_stack([left, right]), rate, "FLOAT")
    raw = listener(stories, 0)
    with pytest.raises(DataError, match="two talkers"):
        heard(raw)
    ears = "left=audio/{event}.wav#left", "right=audio/{event}.wav#right"
    result = heard(raw, *ears, stimulus="left", competing="right", by="attention")
    assert result["score"].sel(attention="attended").min() > 0.5 > 0.15 > result["score"].sel(attention="ignored").max()
    assert abs(peak(result.sel(attention="attended"), "left_envelope") - LATENCY) <= FRAME


def test_one_sound_needs_a_known_start(stories):
    raw = listener(stories, 0, order=["ant"] * 3)
    with pytest.raises(DataError, match="Name the event that starts it with --events: ant, key"):
        heard(raw, "audio/ant.wav")
    assert abs(peak(heard(raw, "audio/ant.wav", events="ant"), "envelope") - LATENCY) <= FRAME
    with pytest.raises(UsageError, match="Two stimulus files give 'envelope'"):
        heard(raw, "audio/ant.wav", "audio/bee.wav", events="ant")


def test_stored_features_are_paired_by_name_or_refused(tmp_path):
    fields = planted((300,) * 5)
    for name, trial in zip(STORIES, fields["sound"], strict=True):
        np.savez(tmp_path / f"{name}.npz", sound=trial[0], sfreq=50)
    order = [3, 0, 4, 2, 1]
    eeg, files = [fields["eeg"][index] for index in order], str(tmp_path / "*.npz")
    named = epochs_of(eeg=eeg, metadata={"story": np.take(STORIES, order)})
    assert fit(named, stimulus_file=files)["score"].min() > 0.4
    assert fit(named, stimulus_file=str(tmp_path / "{story}.npz"))["score"].min() > 0.4
    with pytest.raises(DataError, match=r"Neither names nor lengths.*--in-order"):
        fit({"eeg": eeg}, stimulus_file=files)
    assert fit({"eeg": fields["eeg"]}, stimulus_file=files, in_order=True)["score"].min() > 0.4
    (tmp_path / "cat.npz").unlink()
    with pytest.raises(DataError, match="No stimulus has the story cat"):
        fit(named, stimulus_file=files)


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_a_cnd_folder_brings_its_stimuli_and_conditions(tmp_path, version):
    fields = planted()
    features = np.empty((1, 6), object)
    features[0] = cell([trial.T for trial in fields["sound"]])
    stim = {"data": features if version == "7" else features[0], "names": cell(["Envelope"]), "fs": 50}
    stim |= {"condIdxs": np.array([1, 2] * 3), "condNames": cell(["clear", "noisy"])}
    write_mat(tmp_path / "dataStim.mat", {"stim": stim}, version)
    for subject in (1, 2):
        noise = planted((340,) * 6, effect=0, seed=subject)["eeg"]
        trials = [(np.pad(own, ((0, 0), (0, 40))) + 2 * more).T for own, more in zip(fields["eeg"], noise, strict=True)]
        eeg = {"data": cell(trials), "fs": 50, "dataType": "EEG", "origTrialPosition": np.array([4, 2, 6, 1, 3, 5])}
        write_mat(tmp_path / f"dataSub{subject}.mat", {"eeg": eeg}, version)
    result = mindflay.trf(tmp_path, tmax=0.2, by="condition", folds=3, jobs=1)
    assert dict(result["score"].sizes) == {"subject": 2, "condition": 2, "output": 4}
    assert result["condition"].values.tolist() == ["clear", "noisy"]
    assert (result["weights"].mean("output").idxmax("lag") == 0.1).all()
