"""Results of format 1 open whole, and describe themselves afterwards."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import mindflay
from mindflay.data.description import chance_of
from mindflay.data.upgrade import upgraded, upgraded_history

FIXTURES = Path(__file__).parents[1] / "fixtures"


def stored(name):
    return xr.load_dataset(FIXTURES / f"{name}.nc", engine="h5netcdf", decode_timedelta=False)


@pytest.mark.parametrize("name", ["result-v1", "trf-v1", "fuse-v1", "model-v1", "cluster-test-v1"])
def test_the_upgrade_loses_nothing_and_changes_no_input(name):
    old = stored(name)
    new = upgraded(old)
    xr.testing.assert_identical(old, stored(name))
    for key, variable in old.variables.items():
        assert new.variables[key].equals(variable)
        assert variable.attrs.items() <= new[key].attrs.items()
    assert all(new.attrs[key] == old.attrs[key] for key in old.attrs.keys() - {"format_version"})
    xr.testing.assert_identical(upgraded(new), new)


def test_each_variable_gets_its_own_chance_and_plan():
    assert chance_of(upgraded(stored("result-v1"))["score"]) == 0.5
    trf = upgraded(stored("trf-v1").assign(accuracy=("subject", [0.6, 0.7, 0.4])))
    assert [chance_of(trf[name]) for name in ("score", "pattern", "accuracy", "penalty")] == [0, 0, 0.5, None]
    assert (trf["pattern"].attrs["plan"], trf["score"].attrs.get("plan")) == ("penalty", None)
    assert float(json.loads(trf["plan"].values[0])["penalty"]) == pytest.approx(trf["penalty"].values[0], rel=0.01)
    assert "--contrast" in upgraded(stored("fuse-v1"))["mixing"].attrs["uncontrasted"]


def test_arithmetic_before_the_upgrade_shows():
    old = stored("result-v1")
    for changed in (old["score"] * 100, old["score"] - np.array([0.5, 1])):
        assert chance_of(upgraded(old.assign(score=changed))["score"]) is None


def decoded(n_subjects, validation="5 folds of contiguous trials", **attrs):
    """A result of decode with a null, as format 1 stored it."""
    values = np.random.default_rng(0).uniform(0.4, 0.6, (n_subjects, 40, 6))
    variables = {
        "score": (("subject", "time"), values[:, 0]),
        "null": (("subject", "permutation", "time"), values[:, 1:]),
        "validation": ("subject", np.array([validation] * n_subjects, dtype=object)),
    }
    coords = {"subject": [f"s{i}" for i in range(n_subjects)], "time": np.arange(6) / 10}
    return xr.Dataset(variables, coords, stored("result-v1").attrs | attrs)


def test_the_safeguards_hold_for_old_results():
    pooled = decoded(4, options='{"leave_subject_out": true}')
    assert mindflay.cluster_test(pooled).attrs["design"] == "joint-null"
    with pytest.raises(mindflay.DataError, match=r"unequal validation .*whole runs"):
        mindflay.cluster_test([decoded(4), decoded(4, "2 folds of whole runs")])
    abba = decoded(1, "5 folds of contiguous trials, corrected for drift", notes="Each lies in too few stretches.")
    with pytest.raises(mindflay.DataError, match="too narrow"):
        mindflay.cluster_test(abba)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("[cfrt]*-v*")), ids=lambda path: path.name)
def test_every_stored_result_opens_tests_and_plots(path):
    result = mindflay.read(path)
    assert mindflay.plot(result).axes
    if "p_value" not in result:
        tested = mindflay.cluster_test(path, adjacency="none", contrast="A,B" if "mixing" in result else ())
        assert tested.attrs["n_observations"] == result.sizes["subject"]
        assert tested.attrs["chance"] == (0.5 if result.attrs.get("metric") == "auc" else 0)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*-v1.*")), ids=lambda path: path.name)
def test_every_file_of_format_1_reports_and_claims_no_later_safeguard(path):
    page = mindflay.report(path)
    assert "<img" in page
    assert not any(words in page for words in ("processed by", "analysis of covariance", "mean validation curve"))


def test_the_options_of_format_1_are_read_from_its_history():
    history = "mindflay decode 'a b.fif' --model svm --C 0.5 --tmin -0.1 --no-floor --classes 01,02\nother tool"
    decoding, other = upgraded_history(xr.Dataset(attrs={"history": history}))
    assert (decoding.analysis, decoding.inputs, other.analysis) == ("decode", ("a b.fif",), "")
    assert decoding.options.items() >= {"C": 0.5, "tmin": -0.1, "floor": False, "classes": "01,02"}.items()
