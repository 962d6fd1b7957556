"""Ridge, banded ridge, shrinkage and CCA, tuned by nested cross-validation on each fold's moments.

Ridge solves (C + λV) w = c, for the lagged inputs' covariance C, their covariance c with the outputs, and a
diagonal V of input variances. Shrinkage solves ((1 − γ)C + γV) w = c. The intercept is free.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from mindflay.arrays import Array, ArrayBackend
from mindflay.limits import require_memory
from mindflay.options import Running
from mindflay.options.regression import Regression
from mindflay.parallel import Item, Outcome, job_count, spread
from mindflay.regression import penalties, solvers
from mindflay.regression.cca import canonical_pairs
from mindflay.regression.lags import Floats, Signals, divisor
from mindflay.regression.models import Model
from mindflay.regression.moments import Covariance, Moments, measure
from mindflay.regression.repeats import Indices
from mindflay.regression.splits import Folds, Plan, Split

_CANDIDATES_AT_ONCE = 12
_WORKING_BYTES = 1.5e9
# Relative errors of the weights. A held-out r moves far less: such errors hardly correlate with the data.
_TUNING, _TESTING, _REPORTING = 1e-3, 1e-4, 1e-10


@dataclass(frozen=True)
class Setup:
    """``input_fields`` and ``output_fields`` number each channel's field."""

    options: Regression
    input_fields: Indices
    output_fields: Indices
    arrays: ArrayBackend
    running: Running


class LinearLearner:
    """With ``n_problems`` above 1, the outputs are that many problems side by side, each tuned on its own."""

    def __init__(self, signals: Signals, plan: Plan, setup: Setup, n_problems: int = 1) -> None:
        self._signals, self._plan, self._setup, self._n_problems = signals, plan, setup, n_problems
        self._arrays, self._xp, self._options = setup.arrays, setup.arrays.xp, setup.options
        self._is_cca = setup.options.model == "cca"
        self.candidates = penalties.candidates(setup.options, setup.input_fields.max() + 1, setup.running.seed)
        self.is_tuned = len(self.candidates) > 1 and setup.options.model != "shrinkage"
        self.shrinkage = np.nan
        """The final model's, once it is fitted."""
        n_columns = len(signals.inputs[0]) * len(signals.offsets)
        n_outputs = len(signals.outputs[0]) * len(signals.output_offsets)
        self._n_components = min(setup.options.components, n_columns, n_outputs)
        self._iterates = solvers.prefers_iteration(n_columns, n_outputs)

        one_fit = (12 if self.is_tuned else 24) * n_columns**2 + 32 * _CANDIDATES_AT_ONCE * n_columns * n_outputs
        one_fit += 48 * n_outputs**2 * self._is_cca
        edges = 100 * n_columns * sum(map(len, plan.folds))
        require_memory(
            4 * len(plan.folds) * n_columns**2 + 2 * one_fit + edges,
            f"A model of {len(signals.inputs[0])} inputs × {len(signals.offsets)} lags and {n_outputs} outputs",
            "Use fewer lags, output lags or channels, or --decimate. Times are seconds.",
        )
        self._jobs = job_count(setup.arrays.usable_jobs(setup.running.jobs))
        pieces = [
            (index, fold[start : start + step])
            for index, fold in enumerate(plan.folds)
            for step in [-(-len(fold) // 2)]
            for start in range(0, len(fold), step)
        ]
        parts = self._each(lambda piece: measure(signals, piece[1], self._arrays, all_pairs=self._is_cca), pieces)
        self._moments = [
            Moments.joined([part for (owner, _), part in zip(pieces, parts, strict=True) if owner == index])
            for index in range(len(plan.folds))
        ]
        self._jobs = max(1, min(self._jobs, int(_WORKING_BYTES / one_fit)))

    def _each(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        return list(spread(function, items, self._jobs))

    def _covariance(self, folds: Folds) -> Covariance:
        return Covariance(Moments.joined([self._moments[fold] for fold in folds]))

    def _factors(self, covariance: Covariance) -> Floats:
        return penalties.channel_factors(covariance.input_gain, self._setup.input_fields, self._options.scaling)

    @cached_property
    def _preconditioner(self) -> tuple[solvers.Preconditioner, Floats]:
        whole = self._covariance(self._plan.final)
        matrix = whole.matrix(self._arrays, self._xp.float32)
        return solvers.Preconditioner(self._arrays, matrix, len(whole.input_gain)), self._factors(whole)

    def _precondition(self, candidates: Floats, dtype: Any) -> Any:
        if not self._iterates:
            return None
        preconditioner, factors = self._preconditioner
        inverses = preconditioner.inverses(candidates[:, self._setup.input_fields] * factors)
        return partial(preconditioner.apply, self._xp.astype(inverses, dtype))

    def _solve(
        self, covariance: Covariance, matrix: Array, candidates: Floats, precondition: Any, tolerance: float
    ) -> Floats:
        diagonals = candidates[:, self._setup.input_fields] * self._factors(covariance)
        return solvers.solve(self._arrays, matrix, diagonals, covariance.cross, precondition, tolerance)

    def _canonical(self, covariance: Covariance, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
        fields = np.tile(self._setup.output_fields, len(self._signals.output_offsets))
        factors = penalties.channel_factors(covariance.output_gain, fields, self._options.scaling)
        outputs = covariance.squares + np.diag(penalty * factors)
        left, right = canonical_pairs(weights, covariance.cross, outputs, self._n_components)
        return left, right * covariance.output_gain[:, None]

    def _validation_scores(self, weights: Floats, projections: Floats | None, fold: tuple[Covariance, Array]) -> Floats:
        """r (candidate, problem) within a fold's segments, for ``weights`` (candidate, D, output) of the raw inputs."""
        (covariance, matrix), xp = fold, self._xp
        weights = weights / divisor(covariance.column_gain)[:, None]
        weights /= np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-300)
        cross, variance = covariance.cross, covariance.squares
        if projections is not None:
            projections = projections / divisor(covariance.output_gain)[:, None]
            cross, variance = cross @ projections, (projections * (variance @ projections)).sum(axis=1)
        columns = self._arrays.asarray(np.concatenate(weights, axis=1, dtype=np.float32))
        power = self._arrays.to_numpy(xp.sum(columns * (matrix @ columns), axis=0)).reshape(len(weights), -1) * variance
        scores = (weights * cross).sum(axis=1) * divisor(power) ** -0.5
        return np.asarray(scores.reshape(len(weights), self._n_problems, -1).mean(axis=2))

    def _try(
        self, candidates: Floats, precondition: Any, held_out: dict[int, Any], task: tuple[Folds, set[int]]
    ) -> dict[int, Floats]:
        covariance = self._covariance(task[0])
        matrix = covariance.matrix(self._arrays, self._xp.float32)
        weights, projections = self._solve(covariance, matrix, candidates, precondition, _TUNING), None
        if self._is_cca:
            pairs = [self._canonical(covariance, *each) for each in zip(weights, candidates[:, 0], strict=True)]
            weights, projections = map(np.array, zip(*pairs, strict=True))
        weights *= covariance.column_gain[:, None]
        return {fold: self._validation_scores(weights, projections, held_out[fold]) for fold in task[1]}

    @cached_property
    def curves(self) -> Floats:
        """Validation r (split, candidate, problem). Two splits share the fit that leaves out both their test folds."""
        tasks: dict[Folds, set[int]] = {}
        for split in self._plan.splits:
            for fold in split.validate:
                tasks.setdefault(split.without(fold), set()).add(fold)

        def prepared(fold: int) -> tuple[int, tuple[Covariance, Array]]:
            covariance = Covariance(self._moments[fold], by_segment=True)
            return fold, (covariance, covariance.matrix(self._arrays, self._xp.float32))

        held_out = dict(self._each(prepared, set().union(*tasks.values())))
        curves = []
        for batch in np.array_split(self.candidates, -(-len(self.candidates) // _CANDIDATES_AT_ONCE)):
            attempt = partial(self._try, batch, self._precondition(batch, self._xp.float32), held_out)
            scores = dict(zip(tasks, self._each(attempt, tasks.items()), strict=True))
            curves.append([np.mean([scores[s.without(v)][v] for v in s.validate], axis=0) for s in self._plan.splits])
        return np.concatenate(curves, axis=1)

    def choices(self, split: Split | None = None) -> Indices:
        """Each problem's best candidate for one split or, for the final model, over all of them."""
        if not self.is_tuned:
            return np.zeros(self._n_problems, np.intp)
        curve = self.curves.mean(axis=0) if split is None else self.curves[self._plan.splits.index(split)]
        return penalties.best(curve, self.candidates, self._options.scaling)

    def _shrinkage(self, folds: Folds, covariance: Covariance, matrix: Array) -> float:
        if self._options.shrinkage is not None:
            return self._options.shrinkage
        segments, values = self._plan.segments(folds), self._arrays.to_numpy(matrix)
        return penalties.ledoit_wolf(self._signals, segments, covariance, values, self._factors(covariance))

    def _fit(self, folds: Folds, choices: Indices, *, is_final: bool = False) -> Model:
        covariance, precise = self._covariance(folds), is_final or not self.is_tuned
        matrix = covariance.matrix(self._arrays, self._xp.float64 if precise else self._xp.float32)
        distinct, index = np.unique(choices, return_inverse=True)
        candidates, kept = self.candidates[distinct], 1.0
        if self._options.model == "shrinkage":
            amount = self._shrinkage(folds, covariance, matrix)
            kept = max(1 - amount, 1e-12)
            candidates = np.full_like(candidates, amount / kept)
            self.shrinkage = amount if is_final else self.shrinkage
        precondition = self._precondition(candidates, matrix.dtype)
        solved = self._solve(covariance, matrix, candidates, precondition, _REPORTING if precise else _TESTING)
        outputs = np.arange(solved.shape[2])
        weights = solved[np.repeat(index, len(outputs) // len(index)), :, outputs].T / kept
        if self._is_cca:
            weights, projections = self._canonical(covariance, weights, candidates[0, 0])
            mean = covariance.output_mean @ projections
        else:
            weights /= divisor(covariance.output_gain)
            mean, projections = covariance.output_mean, None
        weights = weights * covariance.column_gain[:, None]
        return Model([(weights, mean - covariance.input_mean @ weights)], projections)

    def models(self) -> list[Model]:
        chosen = [(split.train, self.choices(split)) for split in self._plan.splits]
        return self._each(lambda task: self._fit(*task), chosen)

    def validated(self, split: Split) -> list[tuple[Model, int]]:
        choices = self.choices(split)
        return self._each(lambda fold: (self._fit(split.without(fold), choices), fold), split.validate)

    def final(self) -> Model:
        return self._fit(self._plan.final, self.choices(), is_final=True)

    def patterns(self, weights: Floats) -> Floats:
        """Haufe's patterns (D, output): Cov(x) W Cov(Wᵀx)⁻¹, in the inputs' units for each unit of the prediction."""
        covariance = self._covariance(self._plan.final)
        spreads = 1 / divisor(covariance.column_gain)[:, None]
        sizes = np.maximum(np.linalg.norm(weights * spreads, axis=0), 1e-300)
        filters = weights * spreads / sizes
        matrix = covariance.matrix(self._arrays, self._xp.float64)
        covariances = self._arrays.to_numpy(matrix @ self._arrays.asarray(filters))
        return np.asarray(covariances @ np.linalg.pinv(filters.T @ covariances, 1e-12, True) * spreads / sizes)
