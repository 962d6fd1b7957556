import numpy as np
import pytest

import mindflay
from mindflay.testing import check_model, example_epochs


@pytest.mark.parametrize("model", ["tangent", "mdm"])
def test_conformance(model):
    check_model(model, window=0.06)


@pytest.mark.parametrize("model", ["tangent", "mdm"])
def test_coupling_is_decoded_where_lda_fails(model):
    rng = np.random.default_rng(0)
    labels, data = rng.permutation(100) % 2, rng.standard_normal((100, 4, 30))
    data[:, 1] += np.where(labels, 1, -1)[:, None] * data[:, 0]
    data -= data.mean(axis=1, keepdims=True)  # An average reference makes every covariance singular.
    assert mindflay.decode(data, labels, model=model, window="all")["score"].item() > 0.95
    assert mindflay.decode(data, labels, window="all")["score"].item() < 0.7


def test_a_window_is_required():
    with pytest.raises(mindflay.UsageError, match="--window"):
        mindflay.decode(example_epochs(), model="mdm")
