"""Cross-validation: fit and score blocks of time points and draws, side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.decoding.correction import Correction
from mindflay.analyses.decoding.features import Features
from mindflay.analyses.decoding.learner import Learner
from mindflay.analyses.decoding.metrics import Fold
from mindflay.analyses.decoding.models import Fitted
from mindflay.analyses.decoding.scaling import channel_scale
from mindflay.compute.arrays import Array, Floats, Indices, Mask
from mindflay.compute.parallel import Outcome, spread
from mindflay.compute.solvers.training import Drift
from mindflay.trials.drift import Covariates
from mindflay.trials.plans import Draws

Measures = dict[str, Callable[[Fold], Array]]
Totals = dict[str, Floats]

_STEPS_SHARING_TEST_DATA = 64
_TRUTHS_AT_ONCE = 128
_ROWS_OF_A_FOLD = 4
"""What a fold's drift adds to a batch, in observations."""


def _ranges(length: int, size: int) -> list[range]:
    """Nearly equal consecutive ranges of at most ``size``."""
    n_parts = -(-length // max(1, size))
    return [range(length * i // n_parts, length * (i + 1) // n_parts) for i in range(n_parts)]


@dataclass(frozen=True)
class Block:
    steps: range
    draws: Draws
    channel_scale: Array | None
    correction: Correction | None


class DecisionLog:
    """Each trial's decisions, summed over the repeats that tested it."""

    def __init__(self, n_trials: int, n_classes: int, n_steps: int) -> None:
        self._sums = np.zeros((n_trials, n_classes if n_classes > 2 else 1, n_steps))
        self._counts = np.zeros((n_trials, 1, n_steps))

    def add(self, block: Block, by_fold: list[NDArray[Any]]) -> None:
        steps = slice(block.steps.start, block.steps.stop)
        for tested, decisions in zip(block.draws.layout.test, by_fold, strict=True):
            for draw, trials in enumerate(block.draws.members[:, tested]):
                self._sums[trials, :, steps] += decisions[:, draw].T
                self._counts[trials, :, steps] += 1

    def means(self) -> Floats:
        """(trial, output, step); NaN for a trial that no repeat tested."""
        return np.asarray(self._sums / np.where(self._counts, self._counts, np.nan))


@dataclass
class Engine:
    """With ``across``, every step's model is tested at every step. With ``by_fold``, folds are not averaged."""

    features: Features
    learner: Learner
    jobs: int | None
    across: bool = False
    by_fold: bool = False
    covariates: Covariates | None = None
    unconverged: list[int] = field(default_factory=list)

    @cached_property
    def n_steps(self) -> int:
        return len(self.features.times)

    def _blocks(self, all_draws: Iterable[Draws], blind: bool = False) -> Iterator[Block]:
        """Sizes follow from the data and the device alone, so that results do not depend on the jobs."""
        features, least = self.features, _STEPS_SHARING_TEST_DATA if self.across and not self.learner.plugin else 1
        for draws in all_draws:
            n_rows = len(draws.layout.labels) + _ROWS_OF_A_FOLD * len(draws.layout.train)
            n_fits = max(1, features.arrays.batch_bytes // (8 * n_rows * features.n_features))
            if self.learner.plugin:  # Fitted estimators are kept until the block is scored.
                n_fits = min(n_fits, 1024)
            n_draws = max(1, min(len(draws.members), n_fits // min(least, self.n_steps)))
            for which in _ranges(len(draws.members), n_draws):
                part = draws.part(slice(which.start, which.stop))
                scale = channel_scale(features, part) if self.learner.modelling.scale == "channel" else None
                correction = Correction.of(self.covariates, part, blind=blind) if self.covariates else None
                for steps in _ranges(self.n_steps, max(min(least, 16 * n_fits), n_fits // n_draws)):
                    yield Block(steps, part, scale, correction)

    def run(self, work: Callable[[Block], Outcome], all_draws: Iterable[Draws]) -> Iterator[tuple[Block, Outcome]]:
        jobs = self.features.arrays.usable_jobs(self.jobs)
        return spread(lambda block: (block, work(block)), self._blocks(all_draws), jobs)

    def drift(self, block: Block, x: Array) -> Drift | None:
        return block.correction.drift(self.features, block.steps, block.draws, x) if block.correction else None

    def fit(self, block: Block, x: Array, truths: NDArray[Any] | None = None) -> Fitted:
        fitted = self.learner.fit(x, block.draws.layout, block.channel_scale, self.drift(block, x), truths)
        if fitted.n_unconverged:
            self.unconverged.append(fitted.n_unconverged)
        return fitted

    def _decisions(
        self, block: Block, x: Array, fitted: Fitted, fold: int, tested: Mask, n_rows: int
    ) -> Iterator[Array]:
        """(step, [test step,] draw or row, output, trial) decisions, in pieces along the test steps."""
        arrays, task = self.features.arrays, self.learner.task
        if self.across:
            width = self.features.n_features if self.learner.plugin else 4 * n_rows * task.n_outputs
            per_step = 4 * len(block.draws.members) * tested.sum() * (len(block.steps) * width + x.shape[3])
            pieces: Iterable[Array] = (
                fitted.decide_across(fold, self.features.observe(steps, block.draws, tested))
                for steps in _ranges(self.n_steps, int(arrays.batch_bytes // per_step))
            )
        else:
            pieces = [fitted.decide(fold, arrays.xp.take(x, arrays.asarray(np.flatnonzero(tested)), axis=2))]
        for piece in pieces:
            single = arrays.xp.astype(piece, arrays.xp.float32, copy=False)
            yield arrays.xp.reshape(single, (*piece.shape[:-3], -1, task.n_outputs, piece.shape[-1]))

    def _measure(
        self, measures: Measures, block: Block, shuffles: NDArray[Any] | None = None, keep: bool = False
    ) -> tuple[Totals, list[NDArray[Any]]]:
        """Each measure as (draw or row, fold, step, [test step,] …), with a single fold unless ``by_fold``.

        With ``keep``, also each fold's (step, draw, output, trial) decisions.
        """
        arrays, layout, x = self.features.arrays, block.draws.layout, self.features.observe(block.steps, block.draws)
        truths, n_rows = (layout.truth, 1) if shuffles is None else (shuffles, len(shuffles))
        found: dict[str, list[Any]] = {name: [] for name in measures}
        kept = []
        fitted = self.fit(block, x, shuffles)
        for fold, tested in enumerate(layout.test):
            pieces = []
            for decisions in self._decisions(block, x, fitted, fold, tested, n_rows):
                scored = Fold(arrays, decisions, truths[..., tested], layout.n_classes, self.learner.modelling.coding)
                pieces.append({name: measure(scored) for name, measure in measures.items()})
                kept += [arrays.to_numpy(scored.decisions)] if keep else []
            for name, by_fold in found.items():
                by_fold.append(arrays.to_numpy(arrays.xp.concat([piece[name] for piece in pieces], axis=1)))
        joined = {n: np.stack(v) if self.by_fold else sum(v)[None] / len(v) for n, v in found.items()}  # type: ignore[index]
        return {name: np.moveaxis(values, 2 + self.across, 0) for name, values in joined.items()}, kept

    def _add(self, totals: Totals, n_slots: int, slots: Indices, steps: range, found: Totals) -> None:
        starts = np.flatnonzero(np.diff(slots, prepend=-1))
        for name, values in found.items():
            if name not in totals:
                totals[name] = np.zeros((n_slots, values.shape[1], self.n_steps, *values.shape[3:]))
            totals[name][slots[starts], :, steps.start : steps.stop] += np.add.reduceat(values, starts)

    def score(
        self,
        all_draws: Iterable[Draws],
        measures: Measures,
        n_slots: int,
        n_repeats: int,
        log: DecisionLog | None = None,
    ) -> Totals:
        """Each measure as (slot, fold, step, [test step,] …), averaged over the repeats, and NaN in a slot without
        draws. Decisions go to ``log``."""
        totals: Totals = {}
        is_scored = np.zeros(n_slots, dtype=bool)
        for block, (found, decisions) in self.run(partial(self._measure, measures, keep=bool(log)), all_draws):
            is_scored[block.draws.slots] = True
            self._add(totals, n_slots, block.draws.slots, block.steps, found)
            if log:
                log.add(block, decisions)
        for total in totals.values():
            total /= n_repeats
            total[~is_scored] = np.nan
        return totals

    def score_shuffles(self, all_draws: Sequence[Draws], truths: NDArray[Any], measures: Measures) -> Totals:
        """`score` under each row of (row, trial) ``truths``, many rows sharing each factorisation."""
        totals: Totals = {}
        singles = [draws.part(slice(i, i + 1)) for draws in all_draws for i in range(len(draws.members))]
        batches = _ranges(len(truths), _TRUTHS_AT_ONCE // self.learner.task.n_outputs)
        items = ((block, rows) for block in self._blocks(singles, blind=True) for rows in batches)

        def work(item: tuple[Block, range]) -> tuple[Block, range, Totals]:
            block, rows = item
            return block, rows, self._measure(measures, block, truths[rows][:, block.draws.members[0]])[0]

        for block, rows, found in spread(work, items, self.features.arrays.usable_jobs(self.jobs)):
            self._add(totals, len(truths), np.asarray(rows), block.steps, found)
        return {name: total / len(singles) for name, total in totals.items()}
