"""Prevalence inference by the minimum statistic (Allefeld, Görgen and Haynes, 2016).

A score cannot truly lie below chance, so a t test on scores shows only that somebody has an effect. This bounds
the share of the population that has one.
"""

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.group.designs import Schedule
from mindflay.analyses.group.inference import Inference, batches, share_reaching, significant_clusters
from mindflay.analyses.group.lattice import Lattice
from mindflay.analyses.group.options import Correction
from mindflay.compute.arrays import Floats
from mindflay.compute.parallel import spread, track

MAJORITY = 0.5
_TIE = 1e-6


def _largest_minima(maps: list[Floats], schedule: Schedule, jobs: int | None) -> Floats:
    """For combinations of one map from each subject: the largest, over points, of the least over subjects."""
    sizes = [len(own) for own in maps]

    def run(numbers: range) -> Floats:
        if schedule.exhaustive:
            chosen = np.array(np.unravel_index(numbers, sizes))
        else:
            rng = np.random.default_rng([schedule.seed, numbers.start])
            chosen = rng.integers(sizes, size=(len(numbers), len(maps))).T
        least = maps[0][chosen[0]]
        for own, rows in zip(maps[1:], chosen[1:], strict=True):
            np.minimum(least, own[rows], out=least)
        return np.asarray(least.max(axis=1))

    parts = batches(schedule, maps[0].shape[1])
    return np.concatenate(list(track(spread(run, parts, jobs), "Permuting", len(parts))))


def _corrected(p_global: Floats, root: Floats, n_subjects: int, share: float) -> Floats:
    """p for the null that at most ``share`` of people have the effect. ``root`` is the uncorrected p^(1/N)."""
    return np.asarray(p_global + (1 - p_global) * ((1 - share) * root + share) ** n_subjects)


def infer_prevalence(
    maps: list[Floats], included: NDArray[np.bool_], lattice: Lattice, options: Correction, seed: int, jobs: int | None
) -> Inference:
    """``maps`` are each subject's (permutation, point) scores, with the observed ones first.

    The p-values test the majority null. ``p_global`` tests the null that nobody has an effect, and ``prevalence``
    is the largest share that can be rejected, or 0. All three are corrected over the ``included`` points.
    """
    n = len(maps)
    count = np.prod([len(own) for own in maps], dtype=object)
    size = min(count, options.permutations)
    minimum = np.min([own[0] for own in maps], axis=0)
    to_reach = minimum - _TIE * np.abs(minimum)
    # Subjects are permuted independently, so the uncorrected p over all combinations is a product.
    root = np.exp(np.mean([np.log((own >= to_reach).mean(axis=0)) for own in maps], axis=0))
    schedule = Schedule(size, size == count, 1 / size, seed)
    null = _largest_minima([own[:, included] for own in maps], schedule, jobs)
    p_global = np.where(included, share_reaching(null, to_reach, schedule), 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        left = np.maximum((options.alpha - p_global) / (1 - p_global), 0) ** (1 / n)
        bound = np.where(left > root, (left - root) / (1 - root), 0.0)
    p_values = _corrected(p_global, root, n, MAJORITY)
    best_root = np.exp(-np.mean(np.log([len(own) for own in maps])))
    return Inference(
        minimum,
        p_values,
        significant_clusters(lattice, np.ones(lattice.size), p_values, options.alpha),
        Schedule(size, schedule.exhaustive, float(_corrected(np.array(1 / size), best_root, n, MAJORITY)), seed),
        extras={"p_global": p_global, "prevalence": bound},
    )
