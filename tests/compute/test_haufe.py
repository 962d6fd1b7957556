"""Activation patterns against the regression of the data on the filters' outputs."""

import numpy as np
import pytest

from mindflay.compute.haufe import activation_patterns


@pytest.mark.parametrize(("dependent", "rank"), [(False, None), (True, None), (True, 2)])
def test_patterns_are_the_slopes_of_the_data_on_the_outputs(dependent, rank):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 200, 6)) @ rng.normal(size=(6, 6))
    x -= x.mean(axis=1, keepdims=True)
    filters = rng.normal(size=(2, 6, 3))
    if dependent:
        filters -= filters.mean(axis=2, keepdims=True)
    outputs = x @ filters

    patterns = activation_patterns(x.mT @ outputs, filters, rank=rank)

    for found, own_outputs, own_x in zip(patterns, outputs, x, strict=True):
        slopes = np.linalg.lstsq(own_outputs, own_x, rcond=1e-8)[0]
        np.testing.assert_allclose(found, slopes.T, atol=1e-10)


def test_a_filter_of_zeros_has_a_pattern_of_zeros():
    zeros = np.zeros((4, 1))
    np.testing.assert_array_equal(activation_patterns(zeros, zeros), zeros)
