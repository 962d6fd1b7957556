"""One description of a multilayer perceptron, and all of its training that needs no framework.

A network is a stack of independent models that are trained as one: every array has a leading ``model`` axis, and
the loss is the sum of the models' own losses. The first weights, the batches and the dropout masks are drawn
here, so that the backends agree, and a trained network is plain arrays that predict without a framework.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Floats
from mindflay.errors import DataError

Batch = tuple[Floats, Floats]
"""Inputs (model, row, input) and targets (model, row, output), in float32. Classes are one-hot targets."""

EPSILON = 1e-5
"""Added to a variance, in batch normalisation and in the Pearson loss."""
MOMENTUM = 0.1
"""Weight of each batch in batch normalisation's running moments."""
STEPS_PER_CHECK = 25


@dataclass(frozen=True, kw_only=True)
class Mlp:
    """Each hidden layer is dense, then batch normalisation if wanted, ReLU and dropout. The last is linear.

    ``loss`` is ``mse``, ``pearson`` (−r, averaged over outputs) or ``softmax`` (cross-entropy). Adam takes at most
    ``steps`` steps, and stops once ``patience`` checks in a row have not lowered any model's validation loss.
    """

    hidden_units: tuple[int, ...] = (64, 32)
    dropout: float = 0.0
    batch_norm: bool = False
    learning_rate: float = 1e-3
    loss: str = "mse"
    steps: int = 2000
    batch_size: int = 256
    patience: int = 10


class Layer(NamedTuple):
    """``weights`` (model, input, output) and ``bias`` (model, 1, output)."""

    weights: Floats
    bias: Floats


class Normalisation(NamedTuple):
    """gain × (x − mean) / √(variance + EPSILON) + shift, each (model, 1, unit)."""

    gain: Floats
    shift: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def neutral(cls, layer: Layer) -> "Normalisation":
        return cls(*(np.full_like(layer.bias, value) for value in (1, 0, 0, 1)))


class Network(Protocol):
    """What a backend supplies: gradient steps on a given network."""

    def __init__(self, mlp: Mlp, layers: Sequence[Layer], device: str) -> None: ...

    def step(self, inputs: Floats, targets: Floats, masks: Sequence[Floats]) -> None:
        """Take one Adam step. With dropout, ``masks`` multiply the hidden layers' outputs; else there are none."""

    def state(self) -> tuple[list[Layer], list[Normalisation]]:
        """Copies of the layers and, with batch normalisation, of each hidden layer's normalisation."""


@dataclass(frozen=True)
class Trained:
    """Each model's ``layers`` as they were after ``steps`` (model,) steps, where its validation loss was lowest."""

    layers: list[Layer]
    steps: NDArray[np.int64]


def first_layers(widths: Sequence[int], n_models: int, rng: np.random.Generator) -> list[Layer]:
    """Weights uniform within ±1/√inputs, and no bias. All models start alike, so none depends on its neighbours."""
    return [
        Layer(
            np.tile((rng.uniform(-1, 1, (n_in, n_out)) / np.sqrt(n_in)).astype(np.float32), (n_models, 1, 1)),
            np.zeros((n_models, 1, n_out), np.float32),
        )
        for n_in, n_out in pairwise(widths)
    ]


def forward(layers: Sequence[Layer], inputs: Floats) -> Floats:
    """Outputs (model, row, output) for inputs (model, row, input); logits under the softmax loss."""
    for layer in layers[:-1]:
        inputs = np.maximum(inputs @ layer.weights + layer.bias, 0)
    return inputs @ layers[-1].weights + layers[-1].bias


def losses(name: str, outputs: Any, targets: Any, xp: Any = np) -> Any:
    """Each model's loss, (model,). ``xp`` is NumPy, or a framework's namespace of the same functions."""
    if name == "mse":
        return xp.mean((outputs - targets) ** 2, axis=(1, 2))
    if name == "softmax":
        logits = outputs - xp.max(outputs, axis=2, keepdims=True)
        log_chances = logits - xp.log(xp.sum(xp.exp(logits), axis=2, keepdims=True))
        return -xp.mean(xp.sum(targets * log_chances, axis=2), axis=1)
    a, b = (values - xp.mean(values, axis=1, keepdims=True) for values in (outputs, targets))
    spread = xp.sqrt((xp.mean(a * a, axis=1) + EPSILON) * (xp.mean(b * b, axis=1) + EPSILON))
    return -xp.mean(xp.mean(a * b, axis=1) / spread, axis=1)


def training_pass(
    mlp: Mlp,
    layers: Sequence[Any],
    norms: Sequence[Any],
    batch: Sequence[Any],
    masks: Sequence[Any],
    xp: Any,
    relu: Any,
) -> tuple[Any, list[tuple[Any, Any]]]:
    """The loss to differentiate, and each normalisation's next running mean and variance.

    ``layers`` and ``norms`` are `Layer` and `Normalisation` in a framework's own variables.
    """
    values, targets = batch
    running = []
    for index, layer in enumerate(layers[:-1]):
        values = xp.matmul(values, layer.weights) + layer.bias
        if norms:
            norm = norms[index]
            mean = xp.mean(values, axis=1, keepdims=True)
            variance = xp.mean((values - mean) ** 2, axis=1, keepdims=True)
            values = (values - mean) / xp.sqrt(variance + EPSILON) * norm.gain + norm.shift
            keep = 1 - MOMENTUM
            running.append((MOMENTUM * mean + keep * norm.mean, MOMENTUM * variance + keep * norm.variance))
        values = relu(values)
        if masks:
            values = values * masks[index]
    outputs = xp.matmul(values, layers[-1].weights) + layers[-1].bias
    return xp.sum(losses(mlp.loss, outputs, targets, xp)), running


def _plain_layers(network: Network) -> list[Layer]:
    """At prediction a normalisation is affine, so it folds into the layer before it."""
    layers, norms = network.state()
    for index, norm in enumerate(norms):
        factor = norm.gain / np.sqrt(norm.variance + EPSILON)
        layers[index] = Layer(layers[index].weights * factor, (layers[index].bias - norm.mean) * factor + norm.shift)
    return layers


def _dropout_masks(mlp: Mlp, n_rows: int, rng: np.random.Generator) -> list[Floats]:
    keep = np.float32(1 - mlp.dropout)
    return [(rng.random((1, n_rows, width)) < keep) / keep for width in mlp.hidden_units if mlp.dropout]


def train(
    make_network: Callable[[Mlp, Sequence[Layer]], Network],
    mlp: Mlp,
    batches: Iterable[Batch],
    validation: Batch,
    rng: np.random.Generator,
) -> Trained:
    """Train on an endless supply of ``batches``, stopping each model early on ``validation``."""
    inputs, targets = validation
    n_models = len(inputs)
    best = first_layers((inputs.shape[2], *mlp.hidden_units, targets.shape[2]), n_models, rng)
    network = make_network(mlp, best)
    lowest = np.full(n_models, np.inf)
    best_steps = np.zeros(n_models, np.int64)
    for step, batch in enumerate(islice(batches, mlp.steps), 1):
        network.step(*batch, _dropout_masks(mlp, batch[0].shape[1], rng))
        if step % STEPS_PER_CHECK and step < mlp.steps:
            continue
        with np.errstate(all="ignore"):
            layers = _plain_layers(network)
            loss = losses(mlp.loss, forward(layers, inputs), targets)
        better = (loss < lowest) & (step - best_steps <= mlp.patience * STEPS_PER_CHECK)
        lowest[better] = loss[better]
        best_steps[better] = step
        for kept, layer in zip(best, layers, strict=True):
            kept.weights[better] = layer.weights[better]
            kept.bias[better] = layer.bias[better]
        if step - best_steps.max() >= mlp.patience * STEPS_PER_CHECK:
            break
    if not best_steps.all():
        raise DataError("The network's loss is not finite, so its training diverged. Lower --learning-rate.")
    return Trained(best, best_steps)
