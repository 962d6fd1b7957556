"""Ridge, banded ridge, shrinkage and CCA, tuned by nested cross-validation on each fold's moments."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from mindflay.analyses.trf import penalties
from mindflay.analyses.trf.fitting import TUNING, Fitter, Setup
from mindflay.analyses.trf.lags import Signals, divisor
from mindflay.analyses.trf.models import Predictor
from mindflay.analyses.trf.moments import Covariance, Moments, measure
from mindflay.analyses.trf.splits import Folds, Partition, Split
from mindflay.compute.arrays import Array, Floats, Indices
from mindflay.compute.limits import require_memory
from mindflay.compute.parallel import Item, Outcome, job_count, spread

_CANDIDATES_AT_ONCE = 12
_WORKING_BYTES = 1.5e9


class LinearLearner:
    """With ``n_problems`` above 1, the outputs are that many problems side by side, each tuned on its own."""

    def __init__(self, signals: Signals, partition: Partition, setup: Setup, n_problems: int = 1) -> None:
        self._signals, self._partition, self._setup, self._n_problems = signals, partition, setup, n_problems
        self._arrays, self._xp, self._options = setup.arrays, setup.arrays.xp, setup.options
        self._is_cca = setup.options.model == "cca"
        self.candidates = penalties.candidates(setup.options, setup.input_fields.max() + 1, setup.running.seed)
        self.is_tuned = len(self.candidates) > 1 and setup.options.model != "shrinkage"
        n_columns = len(signals.inputs[0]) * len(signals.offsets)
        n_outputs = len(signals.outputs[0]) * len(signals.output_offsets)

        one_fit = (12 if self.is_tuned else 24) * n_columns**2 + 32 * _CANDIDATES_AT_ONCE * n_columns * n_outputs
        one_fit += 48 * n_outputs**2 * self._is_cca
        edges = 100 * n_columns * sum(map(len, partition.folds))
        require_memory(
            4 * len(partition.folds) * n_columns**2 + 2 * one_fit + edges,
            f"A model of {len(signals.inputs[0])} inputs × {len(signals.offsets)} lags and {n_outputs} outputs",
            "Use fewer lags, output lags or channels, or --decimate. Times are seconds.",
        )
        self._jobs = job_count(setup.arrays.usable_jobs(setup.running.jobs))
        pieces = [
            (index, fold[start : start + step])
            for index, fold in enumerate(partition.folds)
            for step in [-(-len(fold) // 2)]
            for start in range(0, len(fold), step)
        ]
        parts = self._each(lambda piece: measure(signals, piece[1], self._arrays, all_pairs=self._is_cca), pieces)
        self._moments = [
            Moments.joined([part for (owner, _), part in zip(pieces, parts, strict=True) if owner == index])
            for index in range(len(partition.folds))
        ]
        self.whole = Moments.joined([self._moments[fold] for fold in partition.final])
        """The moments that the reported model is fitted to."""
        self.fitter = Fitter(self.whole, setup)
        self._jobs = max(1, min(self._jobs, int(_WORKING_BYTES / one_fit)))

    def _each(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        return list(spread(function, items, self._jobs))

    def _covariance(self, folds: Folds) -> Covariance:
        return Covariance(Moments.joined([self._moments[fold] for fold in folds]))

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
        weights, projections = self.fitter.solve(covariance, matrix, candidates, precondition, TUNING), None
        if self._is_cca:
            pairs = [self.fitter.canonical(covariance, *each) for each in zip(weights, candidates[:, 0], strict=True)]
            weights, projections = map(np.array, zip(*pairs, strict=True))
        weights *= covariance.column_gain[:, None]
        return {fold: self._validation_scores(weights, projections, held_out[fold]) for fold in task[1]}

    @cached_property
    def curves(self) -> Floats:
        """Validation r (split, candidate, problem). Two splits share the fit that leaves out both their test folds."""
        tasks: dict[Folds, set[int]] = {}
        for split in self._partition.splits:
            for fold in split.validate:
                tasks.setdefault(split.without(fold), set()).add(fold)

        def prepared(fold: int) -> tuple[int, tuple[Covariance, Array]]:
            covariance = Covariance(self._moments[fold], by_segment=True)
            return fold, (covariance, covariance.matrix(self._arrays, self._xp.float32))

        held_out = dict(self._each(prepared, set().union(*tasks.values())))
        curves = []
        by_channel = self.candidates[:, self._setup.input_fields]
        for batch in np.array_split(by_channel, -(-len(by_channel) // _CANDIDATES_AT_ONCE)):
            attempt = partial(self._try, batch, self.fitter.precondition(batch, self._xp.float32), held_out)
            scores = dict(zip(tasks, self._each(attempt, tasks.items()), strict=True))
            curves.append(
                [np.mean([scores[s.without(v)][v] for v in s.validate], axis=0) for s in self._partition.splits]
            )
        return np.concatenate(curves, axis=1)

    def choices(self, split: Split) -> Indices:
        """Each problem's best candidate within a split's training folds."""
        if not self.is_tuned:
            return np.zeros(self._n_problems, np.intp)
        return penalties.best(self.curves[self._partition.splits.index(split)], self.candidates, self._options.scaling)

    def shrinkage(self, folds: Folds, matrix: Array | None = None) -> float:
        """γ for some folds. ``matrix`` is their covariance, if it is at hand."""
        if self._options.shrinkage is not None:
            return self._options.shrinkage
        covariance = self._covariance(folds)
        matrix = covariance.matrix(self._arrays, self._xp.float64) if matrix is None else matrix
        values = self._arrays.to_numpy(matrix)
        factors = self.fitter.factors(covariance)
        return penalties.ledoit_wolf(self._signals, self._partition.segments(folds), covariance, values, factors)

    def _fit(self, folds: Folds, choices: Indices) -> Predictor:
        covariance = self._covariance(folds)
        matrix = covariance.matrix(self._arrays, self._xp.float32 if self.is_tuned else self._xp.float64)
        chosen = self.candidates[choices][:, self._setup.input_fields]
        if self._options.model == "shrinkage":
            chosen = np.full_like(chosen, self.shrinkage(folds, matrix))
        return self.fitter.fit(covariance, matrix, chosen)

    def models(self) -> list[Predictor]:
        chosen = [(split.train, self.choices(split)) for split in self._partition.splits]
        return self._each(lambda task: self._fit(*task), chosen)

    def validated(self, split: Split) -> list[tuple[Predictor, int]]:
        choices = self.choices(split)
        return self._each(lambda fold: (self._fit(split.without(fold), choices), fold), split.validate)
