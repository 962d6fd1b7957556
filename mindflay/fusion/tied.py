"""The model whose generator is the same in every condition, for comparing conditions.

A sample that the generator uses is part of its own topography, noise and all, and that raises its mixing in every
subject. A generator that weights conditions differently thus makes them differ, significantly, in pure noise.
The tied fit is unchanged when any subject's conditions swap names, so a permutation test of its mixing is valid.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import ArrayBackend
from mindflay.fusion.blocks import Block, scale
from mindflay.fusion.fitting import Coupled, Solution, match, solve
from mindflay.fusion.model import Stopping
from mindflay.options import Running
from mindflay.options.fusion import Fusion


def tie(
    blocks: Sequence[Block], mask: NDArray[np.bool_], options: Fusion, backend: ArrayBackend
) -> tuple[Coupled, NDArray[np.bool_]]:
    """The model whose source is the mean of the conditions, and the times that it may use."""
    n_conditions = len(blocks[0].conditions)
    times, tied = np.asarray(mask.reshape(n_conditions, -1).any(axis=0)), []
    for block in blocks:
        scaled = scale(block, options, np.ones_like(mask))
        mean = scaled.source.reshape(len(scaled.source), n_conditions, -1).mean(axis=1)
        tied.append(replace(scaled, source=mean.compress(times, axis=1)))
    return Coupled(tied, options, backend), times


def solve_tied(tied: Coupled, free: Coupled, solution: Solution, stopping: Stopping, running: Running) -> Solution:
    """Fit the objective of the free ``solution`` under the tie, and number and sign the components like its own."""
    # Each condition gets 1/n of a weight, which keeps ‖G‖₁ and divides ‖G‖² by n.
    penalty = replace(solution.penalty, l2=solution.penalty.l2 / len(tied.blocks[0].scales))
    first = tied.model.start(solution.fit.generator.shape[1])  # The free generator would bring the labels in.
    found = solve(tied, first, penalty, stopping, len(solution.restart_losses), running)
    order, cosines = match(free.topographies(solution.fit.generator), tied.topographies(found.fit.generator))
    signs = np.where((cosines < 0) & (tied.options.model == "spca"), -1, 1)
    fit = replace(found.fit, generator=found.fit.generator[:, order] * signs + 0.0)
    mixing = {key: rows[order] * signs[:, None] for key, rows in found.mixing.items()}
    return replace(found, fit=fit, mixing=mixing, stability=None)
