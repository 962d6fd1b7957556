"""A mixing in which conditions can be compared.

The model's own mixing cannot be. A sample that the generator uses is part of its own topography, noise and all,
which raises its mixing in every subject. And a noisier average gets less mixing, as its noise is normalised too.

Here each block has one spatial filter F, which every condition passes through, so that a difference in mixing is
F(X_a − X_b). Without an effect that is as likely to be positive as negative, unless F knows the sign of the noise
in X_a − X_b. So F comes either from other trials, or from a mean of the conditions whose noise is uncorrelated with
any difference between conditions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.fusion.averaging import Averages
from mindflay.analyses.fusion.blocks import Block, Key, Scaled, scale
from mindflay.analyses.fusion.fitting import Coupled, Solution, match, unmasked
from mindflay.analyses.fusion.model import Group, Penalty
from mindflay.analyses.fusion.pooling import grand_mean, pooled
from mindflay.compute.arrays import Floats

Solver = Callable[[Coupled, Penalty], Solution]

HELD_OUT = "held-out trials"
TIED = "tied generator"


@dataclass(frozen=True)
class Contrast:
    """``solution`` is that of ``coupled``, and ``weights`` its generator as (condition, time, component)."""

    method: str
    coupled: Coupled
    solution: Solution
    weights: Floats
    mixing: dict[Key, Floats]


def _filtered(coupled: Coupled, generator: Floats, compared: Sequence[Block]) -> dict[Key, Floats]:
    """The (component, sample) mixing of each ``compared`` block, by the filter of its namesake in ``coupled``."""
    mixing = {}
    for fitted, block in zip(coupled.blocks, compared, strict=True):
        shared = [name for name in fitted.block.channels.names if name in block.channels.names]
        known_rows = fitted.block.channels.indices(shared)
        known = fitted.rows(known_rows)
        filters = coupled.model.filters(Group(known.target, known.source), generator)
        courses = filters @ block.values[:, block.channels.indices(shared)] / fitted.scales.mean()
        if coupled.options.model == "daa":  # A sample's sign does not count, so that of the grand mean is undone.
            courses *= np.sign(filters @ grand_mean(fitted.block)[known_rows])
        mixing[block.key("subject")] = np.concatenate(list(courses), axis=1)
    return mixing


@dataclass(frozen=True)
class Contrasting:
    """Builds on the ``solution`` of the ``free`` model. ``solver`` must start afresh, since that solution has seen
    every trial and label."""

    free: Coupled
    solution: Solution
    mask: NDArray[np.bool_]
    solver: Solver

    def _coupled(self, blocks: Sequence[Scaled]) -> Coupled:
        return Coupled(blocks, self.free.options, self.free.model.backend)

    def _solved_alike(self, coupled: Coupled, penalty: Penalty) -> Solution:
        """A solution whose components are numbered and signed like the free ones that they most resemble."""
        found = self.solver(coupled, penalty)
        ours = self.free.topographies(self.solution.fit.generator)
        order, cosines = match(ours, coupled.topographies(found.fit.generator))
        signs = np.where((cosines < 0) & (coupled.options.model == "spca"), -1, 1)
        fit = replace(found.fit, generator=found.fit.generator[:, order] * signs + 0.0)
        return replace(found, fit=fit, mixing={key: rows[order] * signs[:, None] for key, rows in found.mixing.items()})

    def _crossed(self, coupled: Coupled, solution: Solution, repeats: Sequence[Block]) -> Contrast:
        generator = solution.fit.generator
        weights = unmasked(generator, self.mask).reshape(len(repeats[0].conditions), -1, generator.shape[1])
        return Contrast(HELD_OUT, coupled, solution, weights, _filtered(coupled, generator, repeats))

    def _tied(self, blocks: Sequence[Block]) -> Contrast | None:
        """One generator for all conditions. None if a block's conditions cancel."""
        n_conditions = len(blocks[0].conditions)
        times = np.asarray(self.mask.reshape(n_conditions, -1).any(axis=0))
        if not all(grand_mean(block)[:, times].any() for block in blocks):
            return None
        coupled = self._coupled([pooled(block, self.free.options, times) for block in blocks])
        # Each condition gets 1/n of a weight, which keeps ‖G‖₁ and divides ‖G‖² by n.
        penalty = replace(self.solution.penalty, l2=self.solution.penalty.l2 / n_conditions)
        solution = self._solved_alike(coupled, penalty)
        generator = solution.fit.generator
        weights = np.stack([unmasked(generator, times) / n_conditions] * n_conditions)
        return Contrast(TIED, coupled, solution, weights, _filtered(coupled, generator, blocks))

    def best_for(self, averages: Averages, test: Sequence[Block]) -> Contrast | None:
        """Held-out trials where there are any, because a tied generator is blind to a change of topography alone."""
        if len(averages.adjusted_second) == len(averages.whole):
            first = self._coupled([scale(block, self.free.options, self.mask) for block in averages.first])
            return self._crossed(first, self._solved_alike(first, self.solution.penalty), averages.adjusted_second)
        is_repeated = [block.name for block in test] == [block.name for block in averages.whole]
        if is_repeated and not averages.second:
            return self._crossed(self.free, self.solution, test)
        return self._tied(averages.adjusted)
