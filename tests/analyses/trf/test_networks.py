"""The shared description of a network, on both frameworks."""

from itertools import repeat
from pkgutil import resolve_name

import numpy as np
import pytest
from scipy.special import log_softmax

from mindflay.compute import networks
from mindflay.compute.networks import Mlp
from mindflay.errors import DataError

BACKENDS = ["torch_network", "keras_network"]


def trained(backend, mlp, batch):
    network = resolve_name(f"mindflay.plugins.builtin.{backend}:Network")
    return networks.train(network, mlp, repeat(batch), batch, np.random.default_rng(0))


def xor_and_and():
    inputs = np.random.default_rng(1).standard_normal((2, 200, 2), np.float32)
    signs = inputs > 0
    labels = np.stack([signs[0, :, 0] ^ signs[0, :, 1], signs[1, :, 0] & signs[1, :, 1]]).astype(int)
    return inputs, np.eye(2, dtype=np.float32)[labels]


def test_losses_match_their_definitions():
    outputs, targets = np.random.default_rng(0).standard_normal((2, 1, 50, 3))
    r = [np.corrcoef(outputs[0, :, i], targets[0, :, i])[0, 1] for i in range(3)]
    assert networks.losses("pearson", outputs, targets) == pytest.approx(-np.mean(r), abs=1e-4)
    assert networks.losses("mse", outputs, targets) == pytest.approx(np.mean((outputs - targets) ** 2))
    classes = targets.argmax(2)
    entropy = -log_softmax(outputs, 2)[0, np.arange(50), classes[0]].mean()
    assert networks.losses("softmax", outputs, np.eye(3)[classes]) == pytest.approx(entropy)


@pytest.mark.parametrize("backend", BACKENDS)
def test_stacked_models_each_solve_their_own_problem(backend):
    inputs, targets = xor_and_and()
    mlp = Mlp(hidden_units=(16,), loss="softmax", learning_rate=0.03, steps=150, batch_norm=True, dropout=0.1)
    outputs = networks.forward(trained(backend, mlp, (inputs, targets)).layers, inputs)
    assert (outputs.argmax(2) == targets.argmax(2)).mean(1).min() > 0.93


def test_a_model_does_not_depend_on_its_neighbours():
    inputs, targets = xor_and_and()
    mlp = Mlp(hidden_units=(8,), loss="softmax", steps=30, dropout=0.2)
    both, alone = (trained("torch_network", mlp, (inputs[rows], targets[rows])) for rows in ([0, 1], [1]))
    np.testing.assert_allclose(both.layers[0].weights[1], alone.layers[0].weights[0], atol=1e-5)


def test_the_frameworks_agree():
    batch = xor_and_and()
    mlp = Mlp(hidden_units=(8, 4), loss="pearson", steps=25, dropout=0.2)
    first, second = (networks.forward(trained(backend, mlp, batch).layers, batch[0]) for backend in BACKENDS)
    np.testing.assert_allclose(first[..., 0].std(1), second[..., 0].std(1), rtol=0.01)
    assert np.corrcoef(first[0, :, 0], second[0, :, 0])[0, 1] > 0.999


def test_training_stops_early_and_keeps_the_best_weights():
    inputs, targets = xor_and_and()
    network = resolve_name("mindflay.plugins.builtin.torch_network:Network")
    batches = iter([(inputs, targets)] * 1000)
    mlp = Mlp(hidden_units=(8,), loss="softmax", learning_rate=0.02, patience=2)
    outcome = networks.train(network, mlp, batches, (inputs, 1 - targets), np.random.default_rng(0))
    assert outcome.steps.tolist() == [25, 25]
    assert len(list(batches)) == 1000 - 75


def test_torch_training_ignores_the_caller_s_settings():
    import torch

    mlp, batch = Mlp(hidden_units=(4,), steps=25, batch_norm=True), xor_and_and()
    expected = trained("torch_network", mlp, batch).layers[0].weights
    torch.set_default_dtype(torch.float64)
    try:
        # A tensor that is made without a device lands on "meta" and fails, as it would beside a GPU's.
        with torch.no_grad(), torch.device("meta"):
            found = trained("torch_network", mlp, batch).layers[0].weights
    finally:
        torch.set_default_dtype(torch.float32)
    np.testing.assert_array_equal(found, expected)


def test_divergence_is_an_error():
    with pytest.raises(DataError, match="--learning-rate"):
        trained("torch_network", Mlp(learning_rate=1e30, steps=25), xor_and_and())
