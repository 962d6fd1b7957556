"""Gradient steps in Keras on TensorFlow, for the networks that `mindflay.networks` describes."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mindflay.compute.arrays import Floats
from mindflay.compute.networks import Layer, Mlp, Normalisation, training_pass
from mindflay.errors import UsageError
from mindflay.plugins.descriptors import redirected

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Networks run side by side, each in its own thread.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# They stay on the CPU, but TensorFlow would claim all the memory of every GPU as it starts.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ["KERAS_BACKEND"] = "tensorflow"
# TensorFlow's C++ code logs while it loads, before it has read any setting that could stop it.
with Path(os.devnull).open("wb") as _nowhere, redirected(2, _nowhere.fileno()):
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel("ERROR")
    tf.config.list_logical_devices()

# Keras does not promise that variables can be made and traced in several threads at once.
_building = threading.Lock()


class Network:
    def __init__(self, mlp: Mlp, layers: Sequence[Layer], device: str = "cpu") -> None:
        if keras.config.backend() != "tensorflow":
            raise UsageError(
                f"This session has already loaded Keras on {keras.config.backend()}. Start a new one, or use "
                "--backend torch."
            )
        self._mlp = mlp
        self._device = device
        norms = [Normalisation.neutral(layer) for layer in layers[:-1] if mlp.batch_norm]
        batch = tf.TensorSpec((None, None, None), tf.float32)
        masks = [batch for _ in mlp.hidden_units if mlp.dropout]
        with _building, tf.device(device):
            self._layers: list[Any] = [Layer(*map(keras.Variable, layer)) for layer in layers]
            self._norms: list[Any] = [Normalisation(*map(keras.Variable, norm)) for norm in norms]
            self._trained = [variable for group in self._layers + self._norms for variable in group[:2]]
            self._adam = keras.optimizers.Adam(mlp.learning_rate, epsilon=1e-8)
            self._adam.build(self._trained)
            self._graph = tf.function(self._descend, autograph=False).get_concrete_function(batch, batch, masks)

    def _descend(self, inputs: Any, targets: Any, masks: Sequence[Any]) -> None:
        with tf.device(self._device):
            with tf.GradientTape() as tape:
                loss, running = training_pass(
                    self._mlp, self._layers, self._norms, (inputs, targets), masks, keras.ops, keras.ops.relu
                )
            self._adam.apply(tape.gradient(loss, self._trained), self._trained)
            for norm, (mean, variance) in zip(self._norms, running, strict=True):
                norm.mean.assign(mean)
                norm.variance.assign(variance)

    def step(self, inputs: Floats, targets: Floats, masks: Sequence[Floats]) -> None:
        with tf.device(self._device):
            self._graph(tf.constant(inputs), tf.constant(targets), [tf.constant(mask) for mask in masks])

    def state(self) -> tuple[list[Layer], list[Normalisation]]:
        def copied(group: Any) -> Any:
            return group._make(variable.numpy().copy() for variable in group)

        return list(map(copied, self._layers)), list(map(copied, self._norms))
