"""Cross-validation: fit and score blocks of time points and draws, side by side."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array
from mindflay.decoding.features import Features
from mindflay.decoding.flooring import Indices
from mindflay.decoding.learner import Learner
from mindflay.decoding.metrics import Fold, class_scores
from mindflay.decoding.models import Fitted
from mindflay.decoding.plans import Draws
from mindflay.decoding.scaling import channel_scale
from mindflay.parallel import Outcome, spread

Measures = dict[str, Callable[[Fold], Array]]
Totals = dict[str, NDArray[np.float64]]

_STEPS_SHARING_TEST_DATA = 64
_TRUTHS_AT_ONCE = 128


def _ranges(length: int, size: int) -> list[range]:
    """Nearly equal consecutive ranges of at most ``size``."""
    n_parts = -(-length // max(1, size))
    return [range(length * i // n_parts, length * (i + 1) // n_parts) for i in range(n_parts)]


@dataclass(frozen=True)
class Block:
    steps: range
    draws: Draws
    channel_scale: Array | None


@dataclass
class Engine:
    """With ``across``, every step's model is tested at every step. With ``by_fold``, folds are not averaged."""

    features: Features
    learner: Learner
    jobs: int | None
    across: bool = False
    by_fold: bool = False
    unconverged: list[int] = field(default_factory=list)

    @cached_property
    def n_steps(self) -> int:
        return len(self.features.times)

    def _blocks(self, all_draws: Iterable[Draws]) -> Iterator[Block]:
        """Sizes follow from the data and the device alone, so that results do not depend on the jobs."""
        features, least = self.features, _STEPS_SHARING_TEST_DATA if self.across and not self.learner.plugin else 1
        for draws in all_draws:
            n_fits = max(1, features.arrays.batch_bytes // (8 * len(draws.layout.labels) * features.n_features))
            if self.learner.plugin:  # Fitted estimators are kept until the block is scored.
                n_fits = min(n_fits, 1024)
            n_draws = max(1, min(len(draws.members), n_fits // min(least, self.n_steps)))
            for which in _ranges(len(draws.members), n_draws):
                part = draws.part(slice(which.start, which.stop))
                scale = channel_scale(features, part) if self.learner.modelling.scale == "channel" else None
                for steps in _ranges(self.n_steps, max(min(least, 16 * n_fits), n_fits // n_draws)):
                    yield Block(steps, part, scale)

    def run(self, work: Callable[[Block], Outcome], all_draws: Iterable[Draws]) -> Iterator[tuple[Block, Outcome]]:
        jobs = self.features.arrays.usable_jobs(self.jobs)
        return spread(lambda block: (block, work(block)), self._blocks(all_draws), jobs)

    def fit(self, block: Block, x: Array, truths: NDArray[Any] | None = None) -> Fitted:
        fitted = self.learner.fit(x, block.draws.layout, block.channel_scale, truths)
        if fitted.n_unconverged:
            self.unconverged.append(fitted.n_unconverged)
        return fitted

    def _decisions(self, block: Block, x: Array, fitted: Fitted, fold: int, n_rows: int = 1) -> Iterator[Array]:
        """(step, [test step,] draw or row, output, trial) class scores, in pieces along the test steps."""
        arrays, task, tested = self.features.arrays, self.learner.task, block.draws.layout.test[fold]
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
            by_row = arrays.xp.reshape(single, (*piece.shape[:-3], -1, task.n_outputs, piece.shape[-1]))
            yield class_scores(arrays, by_row, task.n_classes, self.learner.modelling.coding)

    def _measure(self, block: Block, x: Array, measures: Measures, truths: NDArray[Any] | None = None) -> Totals:
        """Each measure as (draw or row, fold, step, [test step,] …), with a single fold unless ``by_fold``."""
        arrays, layout, fitted = self.features.arrays, block.draws.layout, self.fit(block, x, truths)
        found: dict[str, list[Any]] = {name: [] for name in measures}
        for fold, tested in enumerate(layout.test):
            truth = (layout.truth if truths is None else truths)[..., tested]
            pieces = [
                {name: measure(Fold(arrays, decisions, truth, layout.n_classes)) for name, measure in measures.items()}
                for decisions in self._decisions(block, x, fitted, fold, 1 if truths is None else len(truths))
            ]
            for name, by_fold in found.items():
                by_fold.append(arrays.to_numpy(arrays.xp.concat([piece[name] for piece in pieces], axis=1)))
        joined = {n: np.stack(v) if self.by_fold else sum(v)[None] / len(v) for n, v in found.items()}  # type: ignore[index]
        return {name: np.moveaxis(values, 2 + self.across, 0) for name, values in joined.items()}

    def _add(self, totals: Totals, n_slots: int, slots: Indices, steps: range, found: Totals) -> None:
        starts = np.flatnonzero(np.diff(slots, prepend=-1))
        for name, values in found.items():
            if name not in totals:
                totals[name] = np.zeros((n_slots, values.shape[1], self.n_steps, *values.shape[3:]))
            totals[name][slots[starts], :, steps.start : steps.stop] += np.add.reduceat(values, starts)

    def _score_block(self, measures: Measures, block: Block) -> Totals:
        return self._measure(block, self.features.observe(block.steps, block.draws), measures)

    def score(self, all_draws: Iterable[Draws], measures: Measures, n_slots: int, n_repeats: int) -> Totals:
        """Each measure as (slot, fold, step, [test step,] …), averaged over the repeats."""
        totals: Totals = {}
        for block, found in self.run(partial(self._score_block, measures), all_draws):
            self._add(totals, n_slots, block.draws.slots, block.steps, found)
        for total in totals.values():
            total /= n_repeats
        return totals

    def score_shuffles(self, draws: Draws, shuffles: Indices, measures: Measures) -> Totals:
        """`score` for one draw under each row of ``shuffles``, many rows sharing each factorisation."""
        totals: Totals = {}

        def work(item: tuple[Block, range]) -> tuple[Block, range, Totals]:
            block, rows = item
            truths = draws.layout.truth[shuffles[rows]]
            return block, rows, self._measure(block, self.features.observe(block.steps, draws), measures, truths)

        at_once = _TRUTHS_AT_ONCE // self.learner.task.n_outputs
        items = ((block, rows) for block in self._blocks([draws]) for rows in _ranges(len(shuffles), at_once))
        for block, rows, found in spread(work, items, self.features.arrays.usable_jobs(self.jobs)):
            self._add(totals, len(shuffles), np.asarray(rows), block.steps, found)
        return totals

    def decisions(self, all_draws: list[Draws], n_trials: int) -> NDArray[np.float64]:
        """(trial, output, step) mean decision over the repeats that tested each trial; NaN if none did."""
        n_classes = self.learner.task.n_classes
        totals = np.zeros((n_trials, n_classes if n_classes > 2 else 1, self.n_steps))
        counts = np.zeros((n_trials, 1, self.n_steps))

        def work(block: Block) -> list[NDArray[Any]]:
            x = self.features.observe(block.steps, block.draws)
            fitted, folds = self.fit(block, x), range(len(block.draws.layout.test))
            return [self.features.arrays.to_numpy(next(self._decisions(block, x, fitted, fold))) for fold in folds]

        for block, by_fold in self.run(work, all_draws):
            steps = slice(block.steps.start, block.steps.stop)
            for tested, values in zip(block.draws.layout.test, by_fold, strict=True):
                for draw, trials in enumerate(block.draws.members[:, tested]):
                    totals[trials, :, steps] += values[:, draw].T
                    counts[trials, :, steps] += 1
        return np.asarray(totals / np.where(counts, counts, np.nan))
