"""Run the permutations, and turn them into corrected p-values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from mindflay.analyses.group.designs import Design, Plan, directed
from mindflay.analyses.group.discoveries import benjamini_hochberg
from mindflay.analyses.group.lattice import Lattice
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.scale import MAX_SQUARE
from mindflay.analyses.group.scoring import Enhancement, Mass, label_clusters, peak_strengths
from mindflay.compute.arrays import Floats, Indices
from mindflay.compute.parallel import spread, track

_BATCH_POINTS = 2**21
_SUM_ERROR = 1e-6
"""Bound on the rounding error of a strength that is summed in single precision."""


@dataclass(frozen=True)
class Inference:
    """Flat maps. ``clusters`` are numbered from 1 in no particular order; ``extras`` are the method's own maps."""

    statistic: Floats
    p_values: Floats
    clusters: Indices
    plan: Plan
    threshold: float | None = None
    extras: dict[str, Floats] = field(default_factory=dict)


def batches(plan: Plan, n_points: int) -> list[range]:
    """All permutations but the first. Batches seed their draws, so they depend on nothing but the problem."""
    size = int(np.clip(_BATCH_POINTS // n_points, 16, 512))
    return [range(start, min(start + size, plan.size)) for start in range(1, plan.size, size)]


def share_reaching(null: Floats, scores: Floats, plan: Plan) -> Floats:
    """The share of permutations whose maximum reaches each score. The observed one, not in ``null``, always does."""
    return np.maximum((plan.size - np.searchsorted(np.sort(null), scores)) / plan.size, plan.smallest_p)


def significant_clusters(lattice: Lattice, signs: Floats, p_values: Floats, alpha: float) -> Indices:
    return label_clusters(lattice, signs * (p_values <= alpha))


@dataclass(frozen=True)
class _Null:
    """One way to permute, with its ``basis`` packed."""

    design: Design
    plan: Plan
    basis: Floats


class _Test:
    def __init__(self, design: Design, lattice: Lattice, tail: str, nulls: list[_Null], jobs: int | None) -> None:
        self.design, self.lattice, self.tail, self.nulls, self.jobs = design, lattice, tail, nulls, jobs
        self.sign, self.two_sided = -1 if tail == "less" else 1, tail == "two-sided"
        self.strength = self.sign * design.observed

    def each_batch(self, null: _Null, summarise: Callable[[Floats], Floats]) -> Iterator[Floats]:
        def run(numbers: range) -> Floats:
            return summarise(null.design.permuted(null.basis, null.plan, numbers, self.sign))

        parts = batches(null.plan, self.lattice.packed_size * int(self.design.scale.df_effect))
        return track(spread(run, parts, self.jobs), "Permuting", len(parts))

    def family_wise_p(self, maxima: Callable[[Floats], Floats], scores: Floats, power: float = 0.0) -> Floats:
        """p of scores that grow as r^power. Permutations that tie with the observed one, but for rounding, count."""
        squares = self.strength**2
        steepness = 1 / (1 - squares.max(where=squares < MAX_SQUARE, initial=0))
        tolerance = min(_SUM_ERROR * (4 + power * steepness), 0.05)
        to_reach, p_values = scores - tolerance * np.abs(scores), np.zeros(len(scores))
        for null in self.nulls:
            largest = np.concatenate([np.empty(0), *self.each_batch(null, maxima)])
            p_values = np.maximum(p_values, share_reaching(largest, to_reach, null.plan))
        return p_values

    def maximum_p(self) -> Floats:
        maxima = partial(peak_strengths, two_sided=self.two_sided)
        return self.family_wise_p(maxima, directed(self.design.observed, self.tail) - _SUM_ERROR)

    def pointwise_p(self) -> Floats:
        to_reach = self.lattice.pack(directed(self.design.observed, self.tail)[None] - _SUM_ERROR)

        def count(maps: Floats) -> Floats:
            return np.asarray(((np.abs(maps, out=maps) if self.two_sided else maps) >= to_reach).sum(0, np.int16))

        shares = [sum(self.each_batch(null, count), np.ones(to_reach.size)) / null.plan.size for null in self.nulls]
        return self.lattice.unpack(np.max(shares, axis=0))

    def mass_p(self, mass: Mass, step_down: float | None) -> tuple[Indices, Floats]:
        clusters, masses = mass.observe(self.strength)
        p_values, n_removed = np.ones_like(masses), 0
        while clusters.any():
            p_values = self.family_wise_p(mass.maxima, masses, 2 * mass.scale.exponent * mass.power)
            removed = p_values < (step_down or 0)
            if removed.sum() <= n_removed:
                break
            n_removed = removed.sum()
            for null in self.nulls:
                null.basis[:] *= self.lattice.pack(~removed[None])
        return clusters, p_values


def infer(design: Design, lattice: Lattice, tail: str, options: Correction, seed: int, jobs: int | None) -> Inference:
    """Test every point of a design's map. An F test takes the tail ``greater``."""
    nulls = [_Null(each, each.plan(options.permutations, seed), lattice.pack(each.basis)) for each in design.nulls]
    scale, plan = design.scale, replace(nulls[0].plan, smallest_p=max(null.plan.smallest_p for null in nulls))
    test, signs = _Test(design, lattice, tail, nulls, jobs), np.sign(design.observed)
    statistic, extras = signs * scale.height(design.observed), {}
    if options.method == "mass":
        threshold = options.cluster_t or scale.critical((options.cluster_p or 0.05) / (1 + test.two_sided))
        mass = Mass(lattice, scale, test.two_sided, threshold, options.t_power)
        clusters, p_values = test.mass_p(mass, options.step_down)
        return Inference(statistic, p_values, clusters, plan, threshold)
    if options.method == "tfce":
        shape = options.e_power, options.h_power, options.tfce_start, options.tfce_step
        enhancement = Enhancement(lattice, scale, test.two_sided, *shape)
        scores = enhancement.observe(test.strength)
        p_values = test.family_wise_p(enhancement.maxima, scores, 2 * scale.exponent * (options.h_power + 1))
        extras["tfce"] = signs * scores + 0.0
    elif options.method == "max":
        p_values = test.maximum_p()
    else:
        extras["p_uncorrected"] = uncorrected = test.pointwise_p()
        p_values, varies = np.ones(lattice.size), design.basis.any(axis=0)
        p_values[varies] = benjamini_hochberg(uncorrected[varies])
    clusters = significant_clusters(lattice, signs, p_values, options.alpha)
    return Inference(statistic, p_values, clusters, plan, extras=extras)
