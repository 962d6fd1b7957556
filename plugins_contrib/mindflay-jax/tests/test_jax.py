import numpy as np
import pytest

import mindflay
from mindflay.testing import check_backend, example_epochs


@pytest.mark.parametrize("model", ["lda", "logistic", "svm", "ridge"])
def test_conformance(model):
    check_backend("jax", models=(model,))


def test_patterns_equal_numpy():
    ours, theirs = (mindflay.patterns(example_epochs(), backend=name)["pattern"] for name in ("jax", "numpy"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-9)


def test_a_missing_device_is_refused():
    with pytest.raises(mindflay.UsageError, match="no device 'cuda:99'"):
        mindflay.decode(example_epochs(), backend="jax", device="cuda:99")
