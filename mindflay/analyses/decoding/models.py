"""The contract between the engine and a model, and the guard around a plugin's model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.decoding.scaling import Transform
from mindflay.compute.arrays import Array
from mindflay.errors import MindflayError, PluginError, UsageError


@dataclass(frozen=True)
class Task:
    """What a plugin's model is told. ``n_classes`` is 1 for a continuous target.

    Features are ``n_channels`` channels, each with its window of samples; after PCA, ``n_channels`` is 0.
    ``n_target_outputs`` is always 1 for a plugin.
    """

    model: str
    n_classes: int
    n_channels: int
    parameters: Mapping[str, Any]
    seed: int
    device: str
    n_target_outputs: int = 1

    @property
    def n_outputs(self) -> int:
        """One for two classes or a target, else one for each class (for one-versus-one svm, each pair)."""
        if self.n_classes <= 2:
            return self.n_target_outputs
        return (
            math.comb(self.n_classes, 2)
            if self.model == "svm" and self.parameters["coding"] == "ovo"
            else self.n_classes
        )


Decide = Callable[[NDArray[np.float32]], NDArray[Any]]
"""Maps (batch, trial, feature) to (batch, trial, output). Higher means likelier; with one output, the second class."""

FitModel = Callable[[NDArray[np.float32], NDArray[Any], Task], Decide]
"""A plugin's model: fits one model for each of the batch of (batch, trial, feature), all to the same (trial,)
class indices or targets."""


class Fitted(Protocol):
    """The models of (step, draw) for every fold."""

    @property
    def n_unconverged(self) -> int: ...

    def decide(self, fold: int, x: Array) -> Array:
        """(step, draw, trial, feature) → (step, draw, output, trial), each step by its own model."""

    def decide_across(self, fold: int, x: Array) -> Array:
        """(test step, draw, trial, feature) → (step, test step, draw, output, trial)."""

    def filters(self, fold: int, x: Array) -> Array:
        """(step, draw, output, feature) weights, given the training observations; refuses a nonlinear model."""


@dataclass(frozen=True)
class PluginModel:
    """A plugin's `FitModel`, with whatever it raises or returns checked and put down to ``owner``."""

    fit: FitModel
    owner: str

    def call(self, function: Callable[..., Any], task: Task, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (MindflayError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(task, f"failed ({type(error).__name__}: {error})") from error

    def decisions(self, decide: Decide, z: NDArray[np.float32], task: Task) -> NDArray[np.float32]:
        decisions: NDArray[np.float32] = self.call(
            lambda: np.asarray(decide(z.astype(np.float32, copy=False)), dtype=np.float32), task
        )
        if decisions.shape != (expected := (*z.shape[:2], task.n_outputs)):
            raise self._failure(task, f"returned shape {decisions.shape}, not (batch, trial, output) = {expected}")
        if not np.isfinite(decisions).all():
            raise self._failure(task, "returned NaN or infinite decisions")
        return decisions

    def _failure(self, task: Task, what: str) -> PluginError:
        return PluginError(
            f"The model '{task.model}' of plugin {self.owner} {what}. Check its --param values, or choose another."
        )


@dataclass(frozen=True)
class FittedPlugin:
    """Plugins work on NumPy arrays, whatever their backend."""

    plugin: PluginModel
    task: Task
    folds: list[tuple[Transform, Decide]]
    n_steps: int
    n_unconverged: int = 0

    def decide(self, fold: int, x: Array) -> Array:
        transform, decide = self.folds[fold]
        decisions = self.plugin.decisions(decide, transform(x.reshape(-1, *x.shape[2:])), self.task)
        return decisions.reshape(*x.shape[:3], -1).mT

    def decide_across(self, fold: int, x: Array) -> Array:
        n_tests, n_draws, n_trials, n_features = x.shape
        trials = x.transpose(1, 0, 2, 3).reshape(n_draws, -1, n_features)
        decisions = self.decide(fold, np.broadcast_to(trials, (self.n_steps, *trials.shape)))
        return decisions.reshape(self.n_steps, n_draws, -1, n_tests, n_trials).transpose(0, 3, 1, 2, 4)

    def filters(self, fold: int, x: Array) -> Array:
        """Probe the model one feature at a time, then check that those weights explain its decisions."""
        transform, decide = self.folds[fold]
        z = transform(x.reshape(-1, *x.shape[2:]))
        n_batch, _, n_features = z.shape
        size = np.float32(z.std() or 1)

        def answers(probes: Any) -> NDArray[np.float32]:
            return self.plugin.decisions(
                decide, np.broadcast_to(probes, (n_batch, *probes.shape[-2:])).copy(), self.task
            )

        at_origin = answers(np.zeros((1, n_features), np.float32))
        probes = (np.eye(min(256, n_features - i), n_features, i, np.float32) for i in range(0, n_features, 256))
        weights = (np.concatenate([answers(size * probe) for probe in probes], axis=1) - at_origin) / size
        actual = answers(z)
        if np.abs(z @ weights + at_origin - actual).max() > 1e-2 * np.abs(actual - at_origin).max() + 1e-6:
            raise UsageError(
                f"The decisions of '{self.task.model}' are not linear in the features, so it has no filter from "
                "which to compute a pattern. Use lda, logistic, svm, ridge or another linear model."
            )
        return transform.pull_back(weights.mT).reshape(*x.shape[:2], -1, x.shape[3])
