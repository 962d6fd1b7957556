"""A mixing in which conditions can be compared.

A sample that the generator uses is part of its own topography, noise and all, and that raises its mixing in every
subject. A generator that weights conditions differently thus makes them differ, significantly, in pure noise.
There are two ways out: take the mixing from other trials than the topographies, or tie the generator across
conditions, so that the fit is unchanged when a subject's conditions swap names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mindflay.fusion.averaging import Averages
from mindflay.fusion.blocks import Block, Key, Scaled, scale
from mindflay.fusion.fitting import Coupled, Solution, match, unmasked
from mindflay.fusion.holdout import split_by_test
from mindflay.fusion.model import Floats, Penalty

Solver = Callable[[Coupled, Penalty], Solution]


@dataclass(frozen=True)
class Contrast:
    """``solution`` is that of ``coupled``, and ``weights`` its generator as (condition, time, component).
    ``mixing`` describes the ``compared`` averages."""

    method: str
    coupled: Coupled
    solution: Solution
    weights: Floats
    mixing: dict[Key, Floats]
    compared: Sequence[Block]


@dataclass(frozen=True)
class Contrasting:
    """Builds on the ``solution`` of the ``free`` model. ``solver`` must start afresh, since that solution has seen
    every trial and label."""

    free: Coupled
    solution: Solution
    mask: NDArray[np.bool_]
    solver: Solver

    def _scaled(self, block: Block) -> Scaled:
        return scale(block, self.free.options, self.mask)

    def _coupled(self, blocks: Sequence[Scaled]) -> Coupled:
        return Coupled(blocks, self.free.options, self.free.model.backend)

    def _solved_alike(self, coupled: Coupled, penalty: Penalty) -> Solution:
        """A solution whose components are numbered and signed like the free ones that they most resemble."""
        found = self.solver(coupled, penalty)
        ours, theirs = self.free.topographies(self.solution.fit.generator), coupled.topographies(found.fit.generator)
        order, cosines = match(ours, theirs)
        signs = np.where((cosines < 0) & (coupled.options.model == "spca"), -1, 1)
        fit = replace(found.fit, generator=found.fit.generator[:, order] * signs + 0.0)
        return replace(found, fit=fit, mixing={key: rows[order] * signs[:, None] for key, rows in found.mixing.items()})

    def _crossed(self, coupled: Coupled, solution: Solution, repeats: Sequence[Block]) -> Contrast:
        generator, n_conditions = solution.fit.generator, len(repeats[0].conditions)
        scored = split_by_test(list(coupled.blocks), repeats, self._scaled, coupled.options.model == "daa").scored
        weights = unmasked(generator, self.mask).reshape(n_conditions, -1, generator.shape[1])
        return Contrast("held-out trials", coupled, solution, weights, self._coupled(scored).mixing(generator), repeats)

    def _tied(self, blocks: Sequence[Block]) -> Contrast | None:
        """The source is the mean of the conditions. None if they cancel."""
        n_conditions = len(blocks[0].conditions)
        times, tied = np.asarray(self.mask.reshape(n_conditions, -1).any(axis=0)), []
        for block in blocks:
            scaled = scale(block, self.free.options, np.ones_like(self.mask))
            mean = scaled.source.reshape(len(scaled.source), n_conditions, -1).mean(axis=1)
            tied.append(replace(scaled, source=mean.compress(times, axis=1)))
        if not any(scaled.source.any() for scaled in tied):
            return None
        # Each condition gets 1/n of a weight, which keeps ‖G‖₁ and divides ‖G‖² by n.
        coupled, penalty = self._coupled(tied), self.solution.penalty
        solution = self._solved_alike(coupled, replace(penalty, l2=penalty.l2 / n_conditions))
        weights = np.stack([unmasked(solution.fit.generator, times) / n_conditions] * n_conditions)
        return Contrast("tied generator", coupled, solution, weights, solution.mixing, blocks)

    def best_for(self, averages: Averages, test: Sequence[Block]) -> Contrast | None:
        """Held-out trials where there are any, because a tied generator is blind to a change of topography alone."""
        names = [block.name for block in averages.whole]
        if [block.name for block in test] == names and not averages.equated:
            return self._crossed(self.free, self.solution, test)
        if len(averages.equated_second) == len(names):
            first = self._coupled([self._scaled(block) for block in averages.first])
            return self._crossed(first, self._solved_alike(first, self.solution.penalty), averages.equated_second)
        return self._tied(averages.equated if len(averages.equated) == len(names) else averages.whole)
