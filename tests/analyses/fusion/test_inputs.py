"""What `fuse` takes and gives, in Python and in a shell."""

from dataclasses import replace

import mne
import numpy as np
import pytest
import xarray as xr
from analyses.fusion.planted import TIMES, cosines, matrices, recording, sources, study

import mindflay
from mindflay import DataError, UsageError, fuse

FIXED = {"components": 2, "l1": 0.01, "l2": 0.1}
FLAGS = "--components 2 --l1 0.01 --l2 0.1"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_topographies_are_in_sensor_units_and_rebuild_the_explained_variance(rng):
    subjects = study(rng, effect=1)
    result = fuse(subjects, generator_tmin=0, **FIXED)
    assert not result["generator"].sel(time=slice(None, -0.001)).any()
    for name, epochs in subjects.items():
        own = result.sel(subject=name, modality="eeg")
        norms = np.linalg.norm(epochs.data, axis=(1, 2))
        np.testing.assert_allclose(own["scale"], norms)
        modelled = np.einsum("kn,kct->cnt", own["topography"], own["mixing"]) / norms.mean()
        residual = np.square(epochs.data / norms[:, None, None] - modelled).sum()
        assert own["explained_variance"] == pytest.approx(1 - residual / 2)


def test_results_depend_on_neither_units_nor_order(rng):
    subjects = study(rng)
    factors = dict(zip(subjects, [1e-13, 1e-6, 1, 1e3], strict=True))
    scaled = {name: replace(subjects[name], data=subjects[name].data * factors[name]) for name in reversed(subjects)}
    first, second = fuse(subjects, components=2, l2=0.1), fuse(scaled, components=2, l2=0.1)
    np.testing.assert_allclose(second["mixing"], first["mixing"], atol=1e-6)
    np.testing.assert_allclose(second["topography"][0] * 1e13, first["topography"][0], atol=1e-6)


@pytest.mark.parametrize("model", ["spca", "aa"])
def test_without_normalising_the_search_follows_the_datas_scale(rng, model):
    (train, test), *_ = sources(rng, noise=0.2, repeats=2)
    one, tiny = (fuse(train * u, test=test * u, model=model, components=2, normalise=False) for u in (1, 2.0**-44))
    np.testing.assert_allclose(tiny["generator"], one["generator"], atol=1e-6)


def test_epochs_and_weighted_averages_give_the_same_blocks(rng):
    epochs = study(rng, 1, trials=(4, 4))["sub-00"]
    parts = [epochs.data[:1], epochs.data[1:4], epochs.data[4:]]
    averages = recording(np.stack([part.mean(axis=0) for part in parts]), ["A/x", "A/y", "B"], n_averaged=[1, 3, 4])
    ours, theirs = fuse(epochs, **FIXED), fuse(averages, classes="A,B", **FIXED)
    np.testing.assert_allclose(ours["mixing"], theirs["mixing"], atol=1e-7)
    assert ours["n_trials"].values.tolist() == theirs["n_trials"].values.tolist() == [[[4, 4]]]


@pytest.mark.parametrize(
    ("mixing", "dims"), [("subject", ("subject", "modality")), ("modality", ("modality",)), ("group", ())]
)
def test_arrays_by_modality(rng, mixing, dims):
    data = {"mag": rng.standard_normal((2, 3, 7, 20)), "eeg": rng.standard_normal((6, 5, 20))}
    result = fuse(data, mixing=mixing, sfreq=100, first_time=-0.05, generator_tmax=0, **FIXED)
    assert result["mixing"].dims == (*dims, "component", "condition", "time")
    assert result["topography"].shape == (6, 2, 12)
    assert np.flatnonzero(matrices(result)[0].any(axis=1)).max() == 5


def test_a_separate_source(rng):
    (data,), maps, _ = sources(rng)
    masked = fuse(data, mask=TIMES >= 0, **FIXED)
    np.testing.assert_allclose(fuse(data, source=data[..., TIMES >= 0], **FIXED)["mixing"], masked["mixing"], atol=1e-7)
    result = fuse(data, source=maps, components=3, l1=0.01, l2=0)
    assert result["generator"].dims == ("column", "component")
    assert cosines(result["generator"].values.T, np.eye(3)).max(axis=0).min() > 0.99


def test_a_given_start_is_trained(rng):
    (data,), *_ = sources(rng)
    result = fuse(data, model="aa", components=4, start=rng.random((60, 4)))
    assert result.attrs["explained"] > 0.95


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"components": "5:2"}, UsageError, "rising range"),
        ({"components": "0"}, UsageError, "from 1 to"),
        ({"components": 61}, DataError, "more than the 60 samples"),
        ({"model": "aa"}, UsageError, "penalties of spca"),
        ({"generator_tmin": 0}, UsageError, "no times"),
        ({"mask": [True] * 7}, DataError, "mask has 7 values"),
        ({"start": np.ones((60, 3))}, DataError, r"shape \(60, 3\)"),
        ({"start": np.zeros((60, 2))}, DataError, "zero throughout"),
        ({"source": np.ones((4, 5, 9))}, UsageError, "only in their last dimension"),
        ({"tmin": 0}, UsageError, "Slice the arrays"),
        ({"backend": "sklearn"}, UsageError, "does not run this solver"),
    ],
)
def test_bad_settings_are_explained(rng, settings, error, message):
    with pytest.raises(error, match=message):
        fuse(sources(rng)[0][0], **FIXED | settings)


def test_bad_data_are_explained(rng):
    good = study(rng, 1)["sub-00"]
    for other, message in [
        (recording(good.data, ["A", "C"], n_averaged=9), "b .eeg. has conditions A, C"),
        (good.crop(slice(1, None)), "b .eeg. has 59 samples"),
        (replace(good, data=good.data * [[[1]], [[0]]]), "zero throughout in condition B"),
        (good, "a and b hold the same data"),
        (replace(good, data=good.data * np.nan), "b: There are NaN"),
    ]:
        with pytest.raises(DataError, match=message):
            fuse({"a": good, "b": other}, **FIXED)


def test_modalities_in_one_file_or_several(rng, shell, tmp_path):
    for name, n_eeg in (("sub-1", 6), ("sub-2", 5)):
        eeg = recording(1e-6 * rng.standard_normal((2, n_eeg, 60)), n_averaged=9, units="V")
        mag = recording(1e-13 * rng.standard_normal((2, 8, 60)), kind="mag", n_averaged=9, units="T")
        mindflay.write(eeg, tmp_path / "apart" / f"{name}_eeg_ave.fif")
        mindflay.write(mag, tmp_path / "apart" / f"{name}_meg_ave.fif")
        details = {key: getattr(mag.channels, key) + getattr(eeg.channels, key) for key in ("names", "types", "units")}
        both = recording(
            np.concatenate([mag.data, eeg.data], 1), n_averaged=9, channels=details.pop("names"), **details
        )
        mindflay.write(both, tmp_path / "together" / f"{name}_ave.fif")
    shell(f"mindflay fuse apart {FLAGS} -o apart.nc")
    apart = xr.load_dataset(tmp_path / "apart.nc")
    xr.testing.assert_allclose(apart, fuse(tmp_path / "together", **FIXED))
    assert apart["topography"].isnull().sum(["component", "channel"]).values.tolist() == [0, 2]
    assert fuse(tmp_path / "apart", channels="mag", **FIXED)["modality"].values.tolist() == ["mag"]
    (tmp_path / "apart" / "sub-2_meg_ave.fif").unlink()
    assert fuse(tmp_path / "apart", **FIXED)["explained_variance"].isnull().values.tolist() == [[0, 0], [0, 1]]


def test_a_pipeline_with_test_files(shell, tmp_path):
    simulate = "mindflay simulate --subjects 3 --trials 10 --sfreq 40"
    shell(f"{simulate} --seed 1 -o 'test/{{subject}}_epo.fif'")
    done = shell(f"{simulate} | mindflay fuse --components 1:2 --l2 0.1 --test test -o fused.nc")
    assert "Unexplained in held-out trials" in done.stderr
    result = xr.load_dataset(tmp_path / "fused.nc")
    assert result["validation_loss"].shape == (2, 7, 1)
    assert result.attrs["history"].endswith("mindflay fuse --test test --components 1:2 --l2 0.1")
    refused = shell(f"mindflay fuse test --test test {FLAGS} -o never.nc", status=1)
    assert "equal its training data" in refused.stderr
    shell("cp -r test train")
    assert "Quote the glob" in shell(f"mindflay fuse train --test test/*.fif {FLAGS} -o never.nc", status=2).stderr
    assert not (tmp_path / "never.nc").exists()


@pytest.mark.parametrize("model", ["spca", "aa", "daa"])
def test_three_sensor_types_of_a_real_recording(data, model):
    path = data / "meg-eeg" / "sample-ave.fif.gz"
    result = fuse(path, model=model, decimate=8, generator_tmin=0, tolerance=1e-6, **FIXED if model == "spca" else {})
    assert result["modality"].values.tolist() == ["eeg", "grad", "mag"]
    assert result.attrs["converged"]
    assert (result["explained_variance"] > 0.15).all()
    assert "sample (eeg) had channel offsets" in result.attrs["notes"]
    recorded = mne.read_evokeds(path, 0, baseline=(None, 0), verbose="error")
    assert "MEG 2443" not in result["channel"]
    recorded.drop_channels("MEG 2443")
    for kind in result["modality"].values:
        peak = np.abs(result["topography"].values[..., result["channel_type"].values == kind]).max()
        assert 0.1 < peak / np.abs(recorded.get_data(kind)).max() < 30


def test_channel_offsets_are_removed_from_every_average(rng):
    train, test = study(rng, trials=(4, 4), interleaved=True), study(rng)

    def changed(subjects, change):
        return {name: replace(epochs, data=change(name, epochs.data)) for name, epochs in subjects.items()}

    def shifted(name, data):
        return data + (name == "sub-01") * rng.standard_normal((10, 1))

    def corrected(_, data):
        return data - data[..., TIMES < 0].mean(axis=2, keepdims=True)

    for held_out in (None, test):
        found, expected = (
            fuse(changed(train, change), test=held_out and changed(held_out, change), allow_overfit=True, **FIXED)
            for change in (shifted, corrected)
        )
        assert (found.attrs["baseline_subtracted"], expected.attrs["baseline_subtracted"]) == (1, 0)
        for name in ("topography", "contrast_mixing", "held_out_loss"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-3)
    assert not fuse(changed(test, shifted), baseline="none", **FIXED).attrs["baseline_subtracted"]
    level = changed(test, lambda _, x: x + 9)
    with pytest.raises(DataError, match=r"nearly all channel offsets.*--baseline none"):
        fuse(level, tmin=0, **FIXED)
    assert fuse(level, tmin=0, baseline="none", **FIXED).attrs["explained"] > 0.9
    with pytest.raises(UsageError, match="samples before time 0"):
        fuse(test, tmin=0, baseline="subtract", **FIXED)


def test_activity_that_builds_up_before_time_zero_is_no_offset(rng):
    ramp = np.interp(TIMES, [TIMES[0], 0], [0, 1])
    values = rng.standard_normal((2, 10, 1)) * ramp + 0.01 * rng.standard_normal((2, 10, len(TIMES)))
    assert not fuse(recording(values, n_averaged=9), **FIXED).attrs["baseline_subtracted"]


def test_cluster_test_takes_the_contrast_mixing_from_a_pipe(shell, tmp_path):
    done = shell(
        f"mindflay simulate --effect 25 --trials 20 --sfreq 30 | mindflay fuse {FLAGS} -q "
        "| mindflay cluster-test --var mixing --contrast A,B -o test.nc"
    )
    assert "held-out trials" in done.stderr
    assert xr.load_dataset(tmp_path / "test.nc")["p_value"].sel(time=slice(0.2, 0.5)).min() < 0.01


@pytest.mark.parametrize(("components", "window"), [(2, (0.35, 0.67)), (3, (0.35, 0.67)), (5, (0.1, 0.67))])
def test_a_component_separates_violation_from_control(data, components, window):
    """Five components divide the N400 between two of them, so there the conditions differ most clearly before it."""
    settings = FIXED | {"components": components, "generator_tmin": 0, "decimate": 4}
    fused = fuse(data / "n400", classes="Violation,Control", **settings)
    assert (fused.sizes["subject"], fused.attrs["converged"]) == (26, 1)
    p_values = mindflay.cluster_test(fused, var="mixing", contrast="Violation,Control", permutations=2000)["p_value"]
    assert p_values.sel(time=slice(*window)).min() < 0.05
    assert p_values.sel(time=slice(None, 0)).min() > 0.05
