"""Run the permutations, and turn them into corrected p-values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mindflay.analyses.group.designs import PointTest, Schedule, directed
from mindflay.analyses.group.discoveries import benjamini_hochberg
from mindflay.analyses.group.lattice import Lattice
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.scale import MAX_SQUARE
from mindflay.analyses.group.scoring import Enhancement, Mass, label_clusters, peak_strengths
from mindflay.compute.arrays import Floats, Indices
from mindflay.compute.parallel import spread, track

_BATCH_POINTS = 2**21
_LARGE_MAPS = range(2**18, 2**23)
_SUM_ERROR = 1e-6
"""Bound on the rounding error of a strength that is summed in single precision."""


@dataclass(frozen=True)
class Inference:
    """Flat maps. ``clusters`` are numbered from 1 in no particular order; ``extras`` are the method's own maps."""

    statistic: Floats
    p_values: Floats
    clusters: Indices
    schedule: Schedule
    threshold: float | None = None
    extras: dict[str, Floats] = field(default_factory=dict)


def batches(schedule: Schedule, n_points: int, fewest: int = 16) -> list[range]:
    """All permutations but the first. Batches seed their draws, so they depend on nothing but the problem."""
    size = int(np.clip(_BATCH_POINTS // n_points, fewest, 512))
    return [range(start, min(start + size, schedule.size)) for start in range(1, schedule.size, size)]


def share_reaching(null: Floats, scores: Floats, schedule: Schedule) -> Floats:
    """The share of permutations whose maximum reaches each score. The observed one, not in ``null``, always does."""
    return np.maximum((schedule.size - np.searchsorted(np.sort(null), scores)) / schedule.size, schedule.smallest_p)


def significant_clusters(lattice: Lattice, signs: Floats, p_values: Floats, alpha: float) -> Indices:
    return label_clusters(lattice, signs * (p_values <= alpha))


class _Permuter:
    """A test's permutations, on its basis as the lattice packs it."""

    def __init__(self, test: PointTest, lattice: Lattice, tail: str, schedule: Schedule, jobs: int | None) -> None:
        self.test = test
        self.lattice = lattice
        self.tail = tail
        self.schedule = schedule
        self.jobs = jobs
        self.basis = lattice.pack(test.basis)
        self.sign = -1 if tail == "less" else 1
        self.two_sided = tail == "two-sided"
        self.strength = self.sign * test.observed

    def each_batch(self, summarise: Callable[[Floats], Floats]) -> Iterator[Floats]:
        def run(numbers: range) -> Floats:
            return summarise(self.test.permuted(self.basis, self.schedule, numbers, self.sign))

        parts = batches(self.schedule, self.lattice.packed_size)
        return track(spread(run, parts, self.jobs), "Permuting", len(parts))

    def largest_masses(self, mass: Mass) -> Iterator[Floats]:
        """No map is ever held whole, so a large one is permuted in larger batches, which read the basis less often."""

        def run(numbers: range) -> Floats:
            def strengths_at(points: slice) -> Floats:
                return self.test.permuted(self.basis[:, points], self.schedule, numbers, self.sign)

            return mass.maxima_by_parts(strengths_at, len(numbers))

        size = self.lattice.packed_size
        parts = batches(self.schedule, size, 64) if size in _LARGE_MAPS else batches(self.schedule, size)
        return track(spread(run, parts, self.jobs), "Permuting", len(parts))

    def family_wise_p(self, maxima: Iterator[Floats], scores: Floats, power: float = 0.0) -> Floats:
        """p of scores that grow as r^power. Permutations that tie with the observed one, but for rounding, count."""
        squares = self.strength**2
        steepness = 1 / (1 - squares.max(where=squares < MAX_SQUARE, initial=0))
        tolerance = min(_SUM_ERROR * (4 + power * steepness), 0.05)
        largest = np.concatenate([np.empty(0), *maxima])
        shares = share_reaching(largest, scores - tolerance * np.abs(scores), self.schedule)
        return shares.clip(min=self.test.least_p(self.tail))

    def maximum_p(self) -> Floats:
        maxima = partial(peak_strengths, two_sided=self.two_sided)
        return self.family_wise_p(self.each_batch(maxima), directed(self.test.observed, self.tail) - _SUM_ERROR)

    def pointwise_p(self) -> Floats:
        to_reach = self.lattice.pack(directed(self.test.observed, self.tail)[None] - _SUM_ERROR)

        def count(maps: Floats) -> Floats:
            if self.two_sided:
                np.abs(maps, out=maps)
            return np.asarray((maps >= to_reach).sum(0, np.int16))

        counts = sum(self.each_batch(count), np.ones(to_reach.size))
        shares: Floats = self.lattice.unpack(counts) / self.schedule.size
        return shares.clip(min=max(self.schedule.smallest_p, self.test.least_p(self.tail)))

    def mass_p(self, mass: Mass, step_down: float | None) -> tuple[Indices, Floats]:
        clusters, masses = mass.observe(self.strength)
        p_values = np.ones_like(masses)
        n_removed = 0
        while clusters.any():
            p_values = self.family_wise_p(self.largest_masses(mass), masses, 2 * mass.scale.exponent * mass.power)
            removed = p_values < (step_down or 0)
            if removed.sum() <= n_removed:
                break
            n_removed = removed.sum()
            self.basis *= self.lattice.pack(~removed[None])
        return clusters, p_values


def infer(test: PointTest, lattice: Lattice, tail: str, options: Correction, seed: int, jobs: int | None) -> Inference:
    """Test every point of a map. An F test takes the tail ``greater``."""
    schedule = test.schedule(options.permutations, seed)
    permuter = _Permuter(test, lattice, tail, schedule, jobs)
    scale = test.scale
    signs = np.sign(test.observed)
    statistic = signs * scale.height(test.observed)
    extras = {}
    if options.method == "mass":
        threshold = options.cluster_t or scale.critical((options.cluster_p or 0.05) / (1 + permuter.two_sided))
        mass = Mass(lattice, scale, permuter.two_sided, threshold, options.t_power)
        clusters, p_values = permuter.mass_p(mass, options.step_down)
        return Inference(statistic, p_values, clusters, schedule, threshold)
    if options.method == "tfce":
        shape = options.e_power, options.h_power, options.tfce_start, options.tfce_step
        enhancement = Enhancement(lattice, scale, permuter.two_sided, *shape)
        scores = enhancement.observe(permuter.strength)
        maxima = permuter.each_batch(enhancement.maxima)
        p_values = permuter.family_wise_p(maxima, scores, 2 * scale.exponent * (options.h_power + 1))
        extras["tfce"] = signs * scores + 0.0
    elif options.method == "max":
        p_values = permuter.maximum_p()
    else:
        extras["p_uncorrected"] = permuter.pointwise_p()
        varies = test.basis.any(axis=0)
        p_values = np.ones(lattice.size)
        p_values[varies] = benjamini_hochberg(extras["p_uncorrected"][varies])
    clusters = significant_clusters(lattice, signs, p_values, options.alpha)
    return Inference(statistic, p_values, clusters, schedule, extras=extras)
