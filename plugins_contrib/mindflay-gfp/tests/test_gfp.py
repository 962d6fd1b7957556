import itertools

import numpy as np
import pytest

import mindflay
from mindflay.testing import check_analysis


def subject(rng, counts=(12, 4), field=0.0):
    labels = rng.permutation(np.repeat(["many", "few"], counts))
    data = rng.standard_normal((len(labels), 6, 20))
    data[labels == "few", :, 10:] += field * np.array([1, -1, 1, -1, 1, -1])[:, None]
    return mindflay.Epochs.from_arrays(data, labels, sfreq=100, units="V")


def test_conformance():
    check_analysis("gfp", test={"contrast": "A,B"})


def test_both_measures_equal_their_definitions():
    epochs = subject(np.random.default_rng(0))
    result = mindflay.gfp(epochs).sel(condition="few").isel(subject=0)
    trials = epochs.data[epochs.trials["event"] == "few"]
    np.testing.assert_allclose(result["gfp"], trials.mean(axis=0).std(axis=0), rtol=1e-5)
    centred = trials - trials.mean(axis=1, keepdims=True)
    products = [(one * other).mean(axis=0) for one, other in itertools.combinations(centred, 2)]
    np.testing.assert_allclose(result["power"], np.mean(products, axis=0), atol=1e-5)


def test_a_field_is_found_and_unequal_counts_are_not():
    rng = np.random.default_rng(1)
    result = mindflay.gfp([subject(rng, field=1.0) for _ in range(10)], jobs=1)
    before = result["gfp"].isel(time=slice(10)).mean(["subject", "time"])
    assert before.sel(condition="few") > 1.5 * before.sel(condition="many")
    p = mindflay.cluster_test(result, contrast="few,many", jobs=1)["p_value"].values
    assert p[10:].max() < 0.05 < p[:10].min()
    with pytest.raises(mindflay.MindflayError, match="--var power"):
        mindflay.cluster_test(result, var="gfp", contrast="few,many")


def test_a_single_trial_is_refused():
    with pytest.raises(mindflay.DataError, match="two single trials"):
        mindflay.gfp(subject(np.random.default_rng(0), counts=(5, 1)))
