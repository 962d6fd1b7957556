"""Fit a model to every fold of a batch: one of mindflay's solvers, or a plugin's model."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array, ArrayBackend
from mindflay.decoding.plans import Layout
from mindflay.decoding.scaling import Transform, feature_scale, principal_components
from mindflay.decoding.solvers.problem import Problem, Solution
from mindflay.decoding.training import TrainingSets
from mindflay.errors import MindflayError, PluginError, UsageError
from mindflay.options.decoding import Modelling


@dataclass(frozen=True)
class Task:
    """What a plugin's model is told. ``n_classes`` is 1 for a continuous target.

    Features are ``n_channels`` channels, each with its window of samples; after PCA, ``n_channels`` is 0.
    """

    model: str
    n_classes: int
    n_channels: int
    parameters: Mapping[str, Any]
    seed: int
    device: str

    @property
    def n_outputs(self) -> int:
        """One for two classes or a target, else one for each class (for one-versus-one svm, each pair)."""
        if self.n_classes <= 2:
            return 1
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
class _Linear:
    """``weights`` is (step, draw, fold, output, feature), and ``bias`` (step, draw, fold, output, 1)."""

    xp: Any
    weights: Array
    bias: Array
    n_unconverged: int

    def decide(self, fold: int, x: Array) -> Array:
        return self.weights[:, :, fold] @ x.mT + self.bias[:, :, fold]

    def decide_across(self, fold: int, x: Array) -> Array:
        xp, (n_steps, n_draws, _, n_outputs, n_features) = self.xp, self.weights.shape
        weights, trials = (
            xp.reshape(xp.permute_dims(each, (1, 0, 2, 3)), (n_draws, -1, n_features))
            for each in (self.weights[:, :, fold], x)
        )
        products = xp.reshape(weights @ trials.mT, (n_draws, n_steps, n_outputs, x.shape[0], -1))
        decisions = xp.permute_dims(products, (1, 3, 0, 2, 4))
        decisions += self.bias[:, None, :, fold]
        return decisions

    def filters(self, fold: int, x: Array) -> Array:
        return self.weights[:, :, fold]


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
        decisions: NDArray[np.float32] = self.call(lambda: np.asarray(decide(z), dtype=np.float32), task)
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
class _FittedPlugin:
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


@dataclass(frozen=True)
class Learner:
    """Scaling, PCA and a model. ``axes`` are the `typical_axes`, for solvers that use them."""

    arrays: ArrayBackend
    modelling: Modelling
    task: Task
    plugin: PluginModel | None = None
    axes: tuple[Array, Array] | None = None

    def fit(self, x: Array, layout: Layout, channel_scale: Array | None, truths: NDArray[Any] | None = None) -> Fitted:
        """Fit (step, draw, observation, feature); ``channel_scale`` is (draw, fold, feature).

        With (row, observation) ``truths``, fit each row in place of the layout's labels, outputs ordered by row.
        """
        xp, (n_steps, n_draws, n_observations, n_features) = self.arrays.xp, x.shape
        x = xp.reshape(x, (-1, n_observations, n_features))
        scales = None if channel_scale is None else xp.tile(channel_scale, (n_steps, 1, 1))
        if self.plugin:
            return self._fit_plugin(self.plugin, x, layout, scales, n_steps)
        size = max(
            1, self.arrays.batch_bytes // self._workspace(layout, n_features, 1 if truths is None else len(truths))
        )
        parts = [slice(start, start + size) for start in range(0, x.shape[0], size)]
        solved = [self._solve(x[part], layout, None if scales is None else scales[part], truths) for part in parts]
        weights, bias = (xp.concat([getattr(each, name) for each in solved]) for name in ("weights", "bias"))
        shape = (n_steps, n_draws, *weights.shape[1:3], -1)
        return _Linear(xp, xp.reshape(weights, shape), xp.reshape(bias, shape), sum(s.n_unconverged for s in solved))

    def _workspace(self, layout: Layout, n_features: int, n_truths: int) -> int:
        """Rough bytes that the solver works on for one step and draw."""
        n_folds, n_observations = layout.train.shape
        vectors = 8 * n_folds * n_truths * self.task.n_outputs * (n_observations + n_features)
        matrices = 0 if self.task.model == "logistic" else 3 * n_folds * min(n_observations, n_features) ** 2
        return int(4 * (2 * n_observations * n_features + vectors + matrices))

    def _prepare(self, x: Array, layout: Layout, scales: Array | None) -> tuple[TrainingSets, Array, Array]:
        """The training sets, their (batch, fold, feature) scales, and the origin that ``x`` was moved to.

        The origin only guards precision: every model and transform is centred on its own fold afterwards.
        """
        xp, trained = self.arrays.xp, layout.train.any(axis=0)
        origin = self.arrays.asarray((trained / trained.sum()).astype(np.float32)[None]) @ x
        sets = TrainingSets(self.arrays, x - origin, layout.train)
        scale_free = self.task.model == "lda" and not (self.plugin or self.modelling.pca)
        if scales is None and (self.modelling.scale == "none" or scale_free):
            scales = xp.broadcast_to(xp.ones_like(origin[:1]), (x.shape[0], len(layout.train), x.shape[2]))
        return sets, feature_scale(sets) if scales is None else scales, origin

    def _transform(self, sets: TrainingSets, scale: Array, fold: int) -> Transform:
        transform = Transform(sets.mean[:, fold, None, :], scale[:, fold, None, :], None)
        if self.modelling.pca is None:
            return transform
        return replace(
            transform, axes=principal_components(self.arrays, transform(sets.take(fold)), self.modelling.pca)
        )

    def _solve(self, x: Array, layout: Layout, scales: Array | None, truths: NDArray[Any] | None) -> Solution:
        xp, options = self.arrays.xp, self.modelling
        solver = import_module(f"mindflay.decoding.solvers.{self.task.model}")
        sets, scale, origin = self._prepare(x, layout, scales)
        penalty = options.alpha or 1 / (options.C or 1)
        problem = Problem(sets, scale, layout.truth, layout.n_classes, penalty, options.coding, self.axes)

        def solve(problem: Problem) -> Solution:
            solution: Solution = solver.fit(problem) if truths is None else solver.fit_many(problem, truths)
            return solution

        if options.pca is None:
            solution = solve(problem)
        else:
            weights, biases, n_unconverged = [], [], 0
            for fold in range(len(layout.train)):
                transform = self._transform(sets, scale, fold)
                reduced = TrainingSets(self.arrays, transform(sets.x), layout.train[fold : fold + 1])
                part = solve(replace(problem, sets=reduced, scale=xp.ones_like(reduced.x[:, :1]), axes=None))
                weights.append(transform.pull_back(part.weights[:, 0]))
                biases.append(part.bias[:, 0] - xp.vecdot(weights[-1], transform.mean))
                n_unconverged += part.n_unconverged
            solution = Solution(xp.stack(weights, axis=1), xp.stack(biases, axis=1), n_unconverged)
        flat = xp.reshape(solution.weights, (x.shape[0], -1, x.shape[2]))
        return replace(solution, bias=solution.bias - xp.reshape(flat @ origin.mT, solution.bias.shape))

    def _fit_plugin(self, plugin: PluginModel, x: Array, layout: Layout, scales: Array | None, n_steps: int) -> Fitted:
        sets, scale, origin = self._prepare(x, layout, scales)
        folds = []
        for fold, train in enumerate(layout.train):
            transform = self._transform(sets, scale, fold)
            # Only feature scaling and PCA centre each feature; otherwise a window keeps its evoked shape.
            centred = self.modelling.scale == "feature" or self.modelling.pca
            mean = transform.mean + origin
            if not centred and self.task.n_channels < x.shape[2]:
                by_channel = mean.reshape(len(x), 1, self.task.n_channels, -1)
                mean = np.broadcast_to(by_channel.mean(axis=-1, keepdims=True), by_channel.shape).reshape(mean.shape)
            transform = replace(transform, mean=mean)
            decide = plugin.call(plugin.fit, self.task, transform(x[:, train]), layout.truth[train], self.task)
            folds.append((transform, decide))
        return _FittedPlugin(plugin, self.task, folds, n_steps)
