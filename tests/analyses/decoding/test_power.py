"""Decoding power at each frequency, and through spatial filters."""

import tracemalloc

import mne
import numpy as np
import pytest
import xarray as xr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mindflay
from mindflay import Epochs, UsageError

RATE = 100
TIMES = np.arange(150) / RATE - 0.5
TOPOGRAPHY = np.array([2.0, 1, 0, 0, -1, 0])
LDA = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")


def trials(sizes, labels, seed=0, locked=False, **metadata):
    """Noise of 1 µV, and a 10 Hz burst around 0.3 s with each trial's amplitude in ``sizes``."""
    rng = np.random.default_rng(seed)
    phases = 0 if locked else rng.random((len(sizes), 1))
    bursts = np.exp(-((TIMES - 0.3) ** 2) / 0.05) * np.sin(2 * np.pi * (10 * TIMES + phases))
    samples = rng.standard_normal((len(sizes), len(TOPOGRAPHY), len(TIMES)))
    samples += TOPOGRAPHY[:, None] * (np.asarray(sizes)[:, None] * bursts)[:, None]
    return Epochs.from_arrays(samples, labels, times=TIMES, units="uV", metadata=metadata, subject=f"s{seed}")


def shuffled(n_trials=80, n_classes=2, seed=0):
    return np.random.default_rng([seed, 1]).permutation(np.arange(n_trials) % n_classes)


def planted(size=1.0, seed=0, n_classes=2, locked=False):
    labels = shuffled(40 * n_classes, n_classes, seed)
    return trials(size * labels, labels, seed, locked)


def decode(data, **options):
    return mindflay.decode(data, **{"jobs": 1, "decimate": 5} | options)


def test_a_map_equals_an_mne_script():
    epochs = planted(0.4)
    labels = epochs.trials["event"].to_numpy(int)
    score = decode(epochs, freqs="10,30", groups="none")["score"][0]
    power = mne.time_frequency.tfr_array_morlet(epochs.data, RATE, [10, 30], [5, 15], output="power")
    for index in range(2):
        features = np.log(power[:, :, index, 80])
        expected = cross_val_score(LDA, features, labels, cv=StratifiedKFold(5), scoring="roc_auc").mean()
        assert score[index].sel(time=0.3, method="nearest") == pytest.approx(expected, abs=0.005)
    assert score.dims == ("frequency", "time")
    assert (score.notnull() == (np.abs(score["time"] - 0.245) < 0.745 - score["smear"])).all()


def test_an_oscillation_is_found_where_it_was_planted_and_not_in_the_waveforms():
    epochs = planted()
    result = decode(epochs, freqs="10:30:10", permutations=5, confusion=True, decisions=True).isel(subject=0)
    alpha = result["score"].sel(frequency=10)
    assert alpha.sel(time=slice(0.2, 0.4)).min() > 0.95
    assert alpha.sel(time=slice(None, -0.15)).mean() < 0.65
    assert result["score"].sel(frequency=30).mean() == pytest.approx(0.5, abs=0.07)
    assert result["null"].mean() == pytest.approx(0.5, abs=0.03)
    assert result["decision"].dims == ("trial", "frequency", "time")
    assert decode(epochs)["score"].mean() < 0.58


def test_each_frequency_has_the_draws_that_it_would_have_alone():
    labels = (shuffled(90, 3) > 0).astype(int)
    epochs = trials(0.5 * labels, labels)
    together = decode(epochs, freqs="10,20,30", permutations=3)
    alone = decode(epochs, freqs=20, permutations=3)
    for name in ("score", "null"):
        xr.testing.assert_allclose(together[name].sel(frequency=[20]), alone[name])


@pytest.mark.parametrize("model", ["lda", "csp"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_induced_drops_evoked_differences_and_keeps_the_rest(model, n_classes):
    options = {"freqs": 10, "window": "all", "tmin": 0.1, "tmax": 0.5, "model": model}
    evoked = [planted(0.7, seed, n_classes, locked=True) for seed in range(10)]
    assert decode(evoked, **options)["score"].mean() > 0.85
    assert decode(evoked, induced=True, **options)["score"].mean() == pytest.approx(0.5, abs=0.09)
    assert decode(planted(1, 0, n_classes), induced=True, **options)["score"].mean() > 0.85


@pytest.mark.parametrize("model", ["lda", "csp"])
def test_induced_never_reads_the_labels_of_test_trials(model):
    labels = shuffled()
    is_tested = np.arange(len(labels)) >= 60
    options = {"freqs": 10, "window": 0.2, "induced": True, "decisions": True, "model": model, "floor": False}
    found = [
        decode(trials(labels, named, locked=True, tested=is_tested), test_where="tested", groups="none", **options)
        for named in (labels, np.where(is_tested, 1 - labels, labels))
    ]
    np.testing.assert_allclose(found[0]["decision"], found[1]["decision"], atol=1e-3)


def test_an_artefact_does_not_spread_through_its_classes_erp():
    subjects = [planted(0, seed) for seed in range(12)]
    for subject in subjects:
        subject.data[7] *= 100
    score = decode(subjects, freqs="10,30", induced=True, decimate=20)["score"]
    assert score.mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("model", ["lda", "csp"])
def test_drift_in_power_is_not_decoded(model):
    def subject(seed):
        progress = np.linspace(0, 1, 100)
        labels = (np.random.default_rng([seed, 2]).random(100) < 0.15 + 0.7 * progress).astype(int)
        return trials(0.5 * np.exp(2 * progress), labels, seed)

    subjects = [subject(seed) for seed in range(12)]
    options = {"freqs": 10, "window": "all", "tmin": 0.1, "tmax": 0.5, "model": model}
    assert decode(subjects, groups="none", **options)["score"].mean() > 0.62
    assert decode(subjects, **options)["score"].mean() < 0.55
    assert decode(subjects, groups="none", leave_subject_out=True, permutations=0, **options)["score"].mean() > 0.62
    assert decode(subjects, leave_subject_out=True, permutations=0, **options)["score"].mean() < 0.55


def test_memory_does_not_grow_with_the_frequencies():
    epochs = planted()
    peaks = []
    for freqs in ("10,20", "10,20", "10:40"):
        tracemalloc.start()
        decode(epochs, freqs=freqs, decimate=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_patterns_of_power_are_in_decibels_at_the_sources_sensors():
    result = mindflay.patterns(planted(2), freqs="10,30", window="all", tmin=0.2, tmax=0.4, jobs=1)
    pattern = result["pattern"][0, 0, :, :, 0]
    assert pattern.attrs["units"] == "dB"
    assert pattern.dims == ("channel", "frequency")
    assert np.argsort(-pattern.values[:, 0])[0] == 0
    assert pattern[[0, 1, 4], 0].min() > 8 > 3 > np.abs(pattern[[2, 3, 5], 0]).max()
    assert np.abs(pattern[:, 1]).max() < 3


def centred(epochs):
    return epochs.data - epochs.data.mean(axis=2, keepdims=True)


def test_csp_equals_mnes_on_the_same_folds():
    epochs = planted(0.4)
    labels = epochs.trials["event"].to_numpy(int)
    with mne.use_log_level("error"):
        model = make_pipeline(mne.decoding.CSP(4, log=True), LDA)
        expected = cross_val_score(model, centred(epochs), labels, cv=StratifiedKFold(5), scoring="roc_auc").mean()
    options = {"model": "csp", "groups": "none", "decimate": 1}
    assert 0.6 < expected < 0.99
    assert decode(epochs, **options)["score"].item() == pytest.approx(expected, abs=0.004)


def test_spoc_equals_mnes_on_the_same_folds():
    target = np.random.default_rng(5).random(80)
    epochs = trials(target, None, size=target)
    with mne.use_log_level("error"):
        model = make_pipeline(mne.decoding.SPoC(4, log=True), StandardScaler(), Ridge())
        expected = cross_val_score(model, centred(epochs), target, cv=KFold(5), scoring=get_scorer("r2")).mean()
    found = decode(epochs, model="spoc", target="size", metric="r2", groups="none", decimate=1)
    assert expected > 0.3
    assert found["score"].item() == pytest.approx(expected, abs=0.002)


def test_csp_finds_the_band_and_the_window_at_any_rank_and_unit():
    epochs = planted(0.6)
    epochs.data[:] -= epochs.data.mean(axis=1, keepdims=True)
    options = {"model": "csp", "band": "8-12", "window": 0.3}
    score = decode(epochs, **options)["score"][0]
    assert score.sel(time=0.3, method="nearest") > 0.95
    assert score.sel(time=slice(None, -0.25)).mean() < 0.65
    epochs.data[:, :3] *= 0.3
    np.testing.assert_allclose(decode(epochs, **options)["score"][0], score, atol=0.01)
    by_frequency = decode(epochs, model="csp", freqs="10,30", permutations=4)
    assert by_frequency["score"][0, 0, 0] > 0.95 > 0.7 > by_frequency["score"][0, 1, 0]
    assert by_frequency["null"].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("source", [{"band": "6-14"}, {"freqs": 10, "cycles": 3}])
def test_a_csp_pattern_is_the_sources_amplitude_at_each_sensor(source):
    result = mindflay.patterns(planted(4), model="csp", tmin=0.25, tmax=0.35, jobs=1, **source)
    pattern = result["pattern"].isel(subject=0, component=0).squeeze()
    assert pattern.attrs["units"] == "V"
    # An amplitude of 4 µV in one of two classes has a root mean square of 2 µV.
    np.testing.assert_allclose(1e6 * pattern, 2 * TOPOGRAPHY, atol=0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freqs": 10, "band": "8-12"}, "--band and --freqs"),
        ({"induced": True}, "Give --freqs too"),
        ({"model": "spoc"}, "--target"),
        ({"model": "csp", "target": "x"}, "--model spoc"),
        ({"model": "csp", "pca": 3}, "--pca"),
        ({"model": "csp", "average": True}, "--average"),
        ({"model": "csp", "param": "n=3"}, "components and shrinkage"),
        ({"model": "csp", "param": "components=0"}, "whole number"),
        ({"model": "csp", "param": "shrinkage=2"}, "0 to 1"),
        ({"model": "csp", "band": "40-60"}, "end below 50 Hz"),
    ],
)
def test_options_that_cannot_act_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        decode(planted(), **options)


def test_subjects_are_classified_by_their_mean_power():
    subjects = [trials(np.full(20, 0.5 + seed % 2), ["x"] * 20, seed, group=[seed % 2] * 20) for seed in range(10)]
    result = decode(subjects, freqs=10, label="group", leave_subject_out=True, permutations=0)
    assert result["score"].sel(time=0.3, method="nearest") == 1
    assert "smear" in result.coords


def test_flicker_is_decoded_at_its_own_frequencies(data):
    epochs = mindflay.read(data / "ssvep")
    options = {"freqs": "20:30:5", "tmin": 1, "tmax": 2.5, "window": "all", "model": "logistic", "decimate": 1}
    by_run = [decode(epochs, test_where=f"run == {run}", groups="none", floor=False, **options) for run in (1, 2, 3)]
    score = np.mean([each["score"].values.ravel() for each in by_run], axis=0)
    np.testing.assert_allclose(score, [0.9987, 0.533, 0.9934], atol=1e-4)


def test_a_map_is_tested_and_drawn_from_a_shell(shell, tmp_path):
    mindflay.write([planted(seed=seed) for seed in range(6)], tmp_path / "study.mfs")
    done = shell("mindflay decode study.mfs --freqs 10:30:10 --decimate 10 | mindflay cluster-test -o tested.nc")
    assert "at 10 Hz" in done.stderr
    assert "RuntimeWarning" not in done.stderr
    assert "smeared" in shell("mindflay plot tested.nc -o map.png").stderr
    p_values = xr.load_dataset(tmp_path / "tested.nc")["p_value"]
    assert p_values.sel(frequency=10).sel(time=0.3, method="nearest") < 0.05
    assert (p_values.isel(time=0) == 1).all()
