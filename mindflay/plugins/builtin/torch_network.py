"""Gradient steps in PyTorch, for the networks that `mindflay.networks` describes."""

from collections.abc import Sequence
from typing import Any

import torch

from mindflay.networks import Floats, Layer, Mlp, Normalisation, training_pass
from mindflay.plugins.builtin.torch_arrays import TorchArrays


class Network:
    def __init__(self, mlp: Mlp, layers: Sequence[Layer], device: str = "cpu") -> None:
        self._mlp, self._arrays = mlp, TorchArrays(device)
        norms = [Normalisation.neutral(layer) for layer in layers[:-1] if mlp.batch_norm]
        self._layers: list[Any] = [Layer(*map(self._variable, layer)) for layer in layers]
        self._norms: list[Any] = [Normalisation(*map(self._variable, norm)) for norm in norms]
        trained = [tensor.requires_grad_() for group in self._layers + self._norms for tensor in group[:2]]
        self._adam = torch.optim.Adam(trained, lr=mlp.learning_rate, fused=True)

    def _variable(self, values: Floats) -> Any:
        return self._arrays.asarray(values.copy())

    def step(self, inputs: Floats, targets: Floats, masks: Sequence[Floats]) -> None:
        tensors = [self._arrays.asarray(values) for values in (inputs, targets, *masks)]
        loss, running = training_pass(self._mlp, self._layers, self._norms, tensors[:2], tensors[2:], self._arrays.xp)
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        for norm, (mean, variance) in zip(self._norms, running, strict=True):
            norm.mean.copy_(mean.detach())
            norm.variance.copy_(variance.detach())

    def state(self) -> tuple[list[Layer], list[Normalisation]]:
        def copied(group: Any) -> Any:
            return group._make(self._arrays.to_numpy(tensor.detach()).copy() for tensor in group)

        return list(map(copied, self._layers)), list(map(copied, self._norms))
