"""Fit a model to every fold of a batch: one of mindflay's solvers, or a plugin's model."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.decoding.models import Fitted, FittedPlugin, PluginModel, Task
from mindflay.analyses.decoding.options import Modelling
from mindflay.analyses.decoding.scaling import Transform, feature_scale, principal_components
from mindflay.compute.arrays import Array, ArrayBackend
from mindflay.compute.solvers.coordinates import is_by_observation
from mindflay.compute.solvers.problem import Problem, Solution
from mindflay.compute.solvers.training import Drift, TrainingSets
from mindflay.errors import DataError
from mindflay.trials.plans import Layout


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
class Learner:
    """Scaling, PCA and a model. ``axes`` are the `typical_axes`, for solvers that use them."""

    arrays: ArrayBackend
    modelling: Modelling
    task: Task
    plugin: PluginModel | None = None
    axes: tuple[Array, Array] | None = None

    def fit(
        self,
        x: Array,
        layout: Layout,
        channel_scale: Array | None,
        drift: Drift | None,
        truths: NDArray[Any] | None = None,
    ) -> Fitted:
        """Fit (step, draw, observation, feature); ``channel_scale`` is (draw, fold, feature).

        With (row, observation) ``truths``, fit each row in place of the layout's labels, outputs ordered by row.
        """
        xp, (n_steps, n_draws, n_observations, n_features) = self.arrays.xp, x.shape
        x = xp.reshape(x, (-1, n_observations, n_features))
        scales = None if channel_scale is None else xp.tile(channel_scale, (n_steps, 1, 1))
        if self.plugin:
            return self._fit_plugin(self.plugin, x, layout, scales, drift, n_steps)
        size = max(
            1, self.arrays.batch_bytes // self._workspace(layout, n_features, 1 if truths is None else len(truths))
        )
        parts = [slice(start, start + size) for start in range(0, x.shape[0], size)]
        solved = [
            self._solve(x[part], layout, None if scales is None else scales[part], drift and drift.part(part), truths)
            for part in parts
        ]
        weights, bias = (xp.concat([getattr(each, name) for each in solved]) for name in ("weights", "bias"))
        if not xp.all(xp.isfinite(bias)):  # A broken weight always reaches the bias.
            raise DataError("A fit overflowed. Reject trials with extreme values, or use --scale feature.")
        shape = (n_steps, n_draws, *weights.shape[1:3], -1)
        return _Linear(xp, xp.reshape(weights, shape), xp.reshape(bias, shape), sum(s.n_unconverged for s in solved))

    def _workspace(self, layout: Layout, n_features: int, n_truths: int) -> int:
        """Rough bytes that the solver works on for one step and draw."""
        n_folds, n_observations = layout.train.shape
        vectors = 8 * n_folds * n_truths * self.task.n_outputs * (n_observations + n_features)
        matrix_free = self.task.model == "logistic" and not is_by_observation(n_observations, n_features)
        matrices = 0 if matrix_free else 2 * n_folds * min(n_observations, n_features) ** 2
        return int(4 * (2 * n_observations * n_features + vectors + matrices))

    def _prepare(
        self, x: Array, layout: Layout, scales: Array | None, drift: Drift | None
    ) -> tuple[TrainingSets, Array, Array]:
        """The training sets, their (batch, fold, feature) scales, and the origin that ``x`` was moved to.

        The origin only guards precision: every model and transform is centred on its own fold afterwards.
        """
        xp, trained = self.arrays.xp, layout.train.any(axis=0, keepdims=True)
        origin = xp.astype(self.arrays.asarray(trained / trained.sum()), x.dtype) @ x
        sets = TrainingSets(self.arrays, x - origin, layout.train, drift)
        scale_free = self.task.model == "lda" and not (self.plugin or self.modelling.pca)
        if scales is None and (self.modelling.scale == "none" or scale_free):
            scales = xp.broadcast_to(xp.ones_like(origin[:1]), (x.shape[0], len(layout.train), x.shape[2]))
        return sets, feature_scale(sets) if scales is None else scales, origin

    def _transform(self, sets: TrainingSets, scale: Array, fold: int) -> tuple[Transform, Array]:
        """A fold's scaling and PCA, and its training rows before them."""
        centred = sets.centred(fold)
        transform = Transform(sets.mean[:, fold, None, :], scale[:, fold, None, :], None)
        if self.modelling.pca is not None:
            axes = principal_components(self.arrays, centred * transform.scale, self.modelling.pca)
            transform = replace(transform, axes=axes)
        return transform, centred + transform.mean

    def _solve(
        self, x: Array, layout: Layout, scales: Array | None, drift: Drift | None, truths: NDArray[Any] | None
    ) -> Solution:
        xp, options = self.arrays.xp, self.modelling
        solver = import_module(f"mindflay.compute.solvers.{self.task.model}")
        sets, scale, origin = self._prepare(x, layout, scales, drift)
        penalty = options.alpha or 1 / (options.C or 1)
        problem = Problem(sets, scale, layout.truth, layout.n_classes, penalty, options.coding, self.axes)

        def solve(problem: Problem, truths: NDArray[Any] | None) -> Solution:
            solution: Solution = solver.fit(problem) if truths is None else solver.fit_many(problem, truths)
            return solution

        if options.pca is None:
            solution = solve(problem, truths)
        else:
            weights, biases, n_unconverged = [], [], 0
            for fold, train in enumerate(layout.train):
                transform, rows = self._transform(sets, scale, fold)
                reduced = TrainingSets(self.arrays, transform(rows), train[None, train])
                unscaled = xp.ones_like(reduced.x[:, :1])
                own = replace(problem, sets=reduced, scale=unscaled, truth=layout.truth[train], axes=None)
                part = solve(own, None if truths is None else truths[:, train])
                weights.append(transform.pull_back(part.weights[:, 0]))
                biases.append(part.bias[:, 0] - xp.vecdot(weights[-1], transform.mean))
                n_unconverged += part.n_unconverged
            solution = Solution(xp.stack(weights, axis=1), xp.stack(biases, axis=1), n_unconverged)
        flat = xp.reshape(solution.weights, (x.shape[0], -1, x.shape[2]))
        return replace(solution, bias=solution.bias - xp.reshape(flat @ origin.mT, solution.bias.shape))

    def _fit_plugin(
        self, plugin: PluginModel, x: Array, layout: Layout, scales: Array | None, drift: Drift | None, n_steps: int
    ) -> Fitted:
        sets, scale, origin = self._prepare(x, layout, scales, drift)
        folds = []
        for fold, train in enumerate(layout.train):
            transform, rows = self._transform(sets, scale, fold)
            # Only feature scaling and PCA centre each feature; otherwise a window keeps its evoked shape.
            centred = self.modelling.scale == "feature" or self.modelling.pca
            mean = transform.mean + origin
            if not centred and self.task.n_channels < x.shape[2]:
                by_channel = mean.reshape(len(x), 1, self.task.n_channels, -1)
                mean = np.broadcast_to(by_channel.mean(axis=-1, keepdims=True), by_channel.shape).reshape(mean.shape)
            transform = replace(transform, mean=mean)
            decide = plugin.call(
                plugin.fit,
                self.task,
                transform(rows + origin).astype(np.float32, copy=False),
                layout.truth[train],
                self.task,
            )
            folds.append((transform, decide))
        return FittedPlugin(plugin, self.task, folds, n_steps)
