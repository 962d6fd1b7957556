"""Notes on what may be wrong with a decomposition."""

from collections.abc import Iterator

import numpy as np

from mindflay.errors import listing
from mindflay.fusion.contrast import Contrast
from mindflay.fusion.fitting import Coupled, Solution
from mindflay.fusion.search import Search

_STABLE = 0.9
_UNEQUAL_COUNTS = 1.2


def of_solution(coupled: Coupled, solution: Solution) -> Iterator[str]:
    fit, options = solution.fit, coupled.options
    if not fit.converged:
        yield f"The fit had not converged after {len(fit.losses)} iterations. Raise --max-iterations."
    if (empty := np.flatnonzero(~fit.generator.any(axis=0))).size:
        yield f"Components {listing(empty + 1)} are zero throughout. Lower --l1, or ask for fewer --components."
    fewest = min(len(group.target) for group in coupled.groups.values())
    if fewest < fit.generator.shape[1] and options.model != "aa":
        yield f"A block has only {fewest} sensors, too few to tell all components apart. Ask for fewer --components."
    if solution.stability is not None and (weak := np.flatnonzero(solution.stability < _STABLE)).size:
        yield f"Components {listing(weak + 1)} differ between restarts. Add --restarts, or ask for fewer --components."
    if not options.normalise and len({scaled.block.modality for scaled in coupled.blocks}) > 1:
        yield "Without normalising, the modality with the largest numbers decides the generator."


def of_search(search: Search) -> Iterator[str]:
    n_scored, n_blocks = len(search.split.scored), len(search.split.training)
    if search.split.kind == "trials" and n_scored < n_blocks:
        yield (
            f"The --test data repeat only {n_scored} of the {n_blocks} blocks. If you gave a glob, quote it: "
            "otherwise the shell makes inputs of all its files but the first."
        )
    if not search.converged.all():
        yield (
            f"{(~search.converged).sum()} of the {search.converged.size} fits behind the held-out loss had not "
            "converged. Raise --max-iterations."
        )
    if len(search.grid.sizes) > 1 and search.split.kind == "subjects":
        yield (
            "Held-out subjects are described by their own samples, so their loss falls with every component. "
            "Look for a bend in held_out_loss, or choose --components on epochs or on --test trials."
        )
    elif len(search.grid.sizes) > 1 and search.best[0] == search.grid.sizes[-1]:
        yield "The held-out loss is still falling at the most components tried. Widen --components."


def of_contrast(contrast: Contrast | None) -> Iterator[str]:
    if contrast is None:
        yield "The conditions cancel exactly, so there is no contrast_mixing by which to compare them."
        return
    if not contrast.solution.fit.converged:
        yield "The fit behind contrast_mixing had not converged. Raise --max-iterations."
    blocks = contrast.compared
    # An average of fewer trials is noisier, which changes its mixing in the same way in every subject.
    typical = np.exp(np.mean([np.log(block.counts) for block in blocks], axis=0))
    if len({block.subject for block in blocks}) > 1 and typical.max() > _UNEQUAL_COUNTS * typical.min():
        counts = listing(f"{name} {count:.0f}" for name, count in zip(blocks[0].conditions, typical, strict=True))
        yield (
            f"The averages hold unequal numbers of trials ({counts}), so conditions may differ in mixing through "
            "noise alone. Compare conditions with like counts, or give the epochs."
        )
