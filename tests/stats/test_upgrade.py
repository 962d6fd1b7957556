"""Results of format 1 open whole, and describe themselves afterwards."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from mindflay.description import chance_of
from mindflay.upgrade import upgraded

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
