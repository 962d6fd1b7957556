"""Sound features, against Eelbrain's and against SciPy's gammatone filter."""

import numpy as np
import pytest
import soundfile
from scipy import signal

from mindflay import DataError
from mindflay.io.stimuli.sound import read_sound
from mindflay.io.stimuli.words import read_words
from mindflay.preprocessing import sound

RATE = 16000


def babble(seconds=3.0, seed=0):
    """Noise below 6 kHz whose loudness changes at the pace of syllables."""
    rng = np.random.default_rng(seed)
    noise = signal.sosfilt(signal.butter(12, 6000, fs=RATE, output="sos"), rng.standard_normal(round(seconds * RATE)))
    loudness = np.exp(signal.resample(rng.standard_normal(round(seconds * 8)), len(noise)))
    return (0.01 * noise * loudness).astype(np.float32)


def test_features_agree_with_eelbrain(data):
    reference = np.load(data / "speech" / "eelbrain_reference.npz")
    features = sound.sound_features(*read_sound(data / "speech" / "test1.wav"), jobs=1)
    n_frames = len(reference["envelope"])
    assert np.corrcoef(features.envelope[:n_frames], reference["envelope"])[0, 1] > 0.98
    assert np.corrcoef(features.onsets[:n_frames], reference["onsets"])[0, 1] > 0.9


def test_a_band_is_scipys_gammatone_filter_across_blocks():
    samples, band = babble(4.5), 60
    centre = sound.centre_frequencies()[band]
    filtered = signal.fftconvolve(samples, signal.gammatone(centre, "fir", numtaps=1600, fs=RATE)[0])
    twice_a_frame = signal.hilbert(filtered)[: len(samples) : RATE // 2000].reshape(-1, 2)
    rms = np.sqrt(np.mean(np.abs(twice_a_frame) ** 2, axis=1) / 2)
    expected = np.log1p(rms / (1e-3 * sound.level_of(samples, RATE)))
    found = sound.sound_features(samples, RATE, sound.most_spectrogram_bands(), 1).spectrogram[band]
    assert np.abs(found - expected).mean() < 0.03
    assert np.corrcoef(found, expected)[0, 1] > 0.995


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
def test_rate_gain_and_added_silence_change_nothing(rate):
    samples = babble()
    other = 30 * signal.resample_poly(np.pad(samples, (0, 4 * RATE)), rate, RATE)
    ours, theirs = sound.sound_features(samples, RATE, 4, 1), sound.sound_features(other, rate, 4, 1)
    for name in ("envelope", "onsets", "spectrogram"):
        expected, found = getattr(ours, name), getattr(theirs, name)[..., :3000]
        assert np.abs(found - expected).mean() < 0.05 * expected.mean(), name


def test_one_talker_in_stereo_is_read_and_two_are_refused(tmp_path):
    first, second, path = babble(), babble(seed=1), tmp_path / "sound.wav"
    for right in (-0.5 * np.roll(first, 9), 0 * first):
        soundfile.write(path, np.column_stack([first, right]), RATE, "FLOAT")
        np.testing.assert_array_equal(read_sound(path)[0], first)
    soundfile.write(path, np.column_stack([first, second]), RATE, "FLOAT")
    with pytest.raises(DataError, match=r"sound\.wav.*two talkers.*#left"):
        read_sound(path)
    np.testing.assert_array_equal(read_sound(path, 1)[0], second)


@pytest.mark.parametrize("samples", [np.zeros(0), np.zeros(800), np.resize([1, 0, -1], 800) / 2**15])
def test_silence_is_refused(tmp_path, samples):
    soundfile.write(tmp_path / "sound.wav", samples, RATE)
    with pytest.raises(DataError, match=r"sound\.wav: It is silent"):
        read_sound(tmp_path / "sound.wav")


def test_a_textgrid_gives_its_words_without_pauses(data):
    tiers = read_words(data / "speech" / "test1.TextGrid")
    assert [name for name, tier in tiers.items() if tier.is_default] == ["words"]
    assert tiers["words"].onsets[0] == tiers["phones"].onsets[0] == 0.07


def test_a_table_gives_its_numeric_columns_but_not_its_bookkeeping(tmp_path):
    (tmp_path / "words.csv").write_text("Index;Word;Start;End;Surprisal\n1;a;0,5;1;2,5\n2;sp;1;2;0\n3;b;2;3;n/a\n")
    features = read_words(tmp_path / "words.csv")
    assert [name for name, feature in features.items() if feature.is_default] == ["words", "Surprisal"]
    np.testing.assert_array_equal(features["Surprisal"].onsets, [0.5, 2])
    np.testing.assert_array_equal(features["Surprisal"].heights, [2.5, np.nan])
