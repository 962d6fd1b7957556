"""Label permutations that keep the structure of a design: its runs, groups, stretches and slow changes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.decoding.design import Design, combined
from mindflay.decoding.flooring import Indices
from mindflay.decoding.folds import Scheme
from mindflay.decoding.plans import Draws, Plan
from mindflay.errors import DataError

_DRAWS_AT_ONCE = 2000
_MOST_ATTEMPTS = 200


def _shuffler(plan: Plan, number: int) -> np.random.Generator:
    """Each permutation has its own stream, so that batches of them can run anywhere."""
    return np.random.default_rng([plan.seed, 1, number])


def shuffled_within(blocks: Indices, rng: np.random.Generator) -> Indices:
    """A random permutation that keeps every element in its block."""
    sources = np.empty_like(blocks)
    sources[np.argsort(blocks, kind="stable")] = np.argsort(blocks + rng.random(len(blocks)))
    return sources


def rotated_within(blocks: Indices, rng: np.random.Generator) -> Indices:
    """A random circular shift of each block, which keeps neighbours together."""
    sources = np.empty_like(blocks)
    for block in np.unique(blocks):
        places = np.flatnonzero(blocks == block)
        sources[places] = np.roll(places, rng.integers(len(places)))
    return sources


def _permuted(design: Design, scheme: Scheme, rng: np.random.Generator) -> Design:
    """Give each trial the label or target of another."""
    if design.targets is not None and scheme.trend is not None:
        # A trend has no circular shift that is as slow, so it stays, as in Freedman and Lane's test.
        return replace(
            design, targets=scheme.trend + (design.targets - scheme.trend)[rotated_within(scheme.blocks, rng)]
        )
    if scheme.units is None:
        sources = shuffled_within(scheme.blocks, rng)
    else:
        first = np.unique(scheme.units, return_index=True)[1]
        sources = first[shuffled_within(scheme.blocks[first], rng)][scheme.units]
    targets = None if design.targets is None else design.targets[sources]
    return replace(design, labels=design.labels[sources], targets=targets)


def _replanned(plan: Plan, rng: np.random.Generator) -> list[Draws]:
    """Plan afresh under one permutation. The real labels could be split, so only permutations that can be count."""
    assert plan.scheme is not None
    sampling = replace(plan.sampling, repeats=plan.n_repeats)
    for _ in range(_MOST_ATTEMPTS):
        with suppress(DataError):
            return Plan(_permuted(plan.design, plan.scheme, rng), plan.scheme, sampling, plan.seed).draws
    raise DataError("Hardly any permutation leaves every class in every fold. Use fewer --folds or --averages.")


def permuted_draws(plan: Plan, numbers: range) -> Iterator[Draws]:
    """The draws that the plan would make under each permutation of the labels.

    One permutation serves all repeats: a fresh one for each would average out, and narrow the null.
    """
    assert plan.scheme is not None
    labels, blocks = plan.design.labels, plan.scheme.blocks
    if plan.scheme.units is not None or plan.design.targets is not None:
        for slot, number in enumerate(numbers):
            for draws in _replanned(plan, _shuffler(plan, number)):
                yield replace(draws, slots=draws.slots + slot)
        return
    # Each block keeps its class counts, so the k-th trial of a class just becomes another trial.
    by_class, at_once = np.lexsort((labels, blocks)), max(1, _DRAWS_AT_ONCE // plan.n_repeats)
    for start in range(0, len(numbers), at_once):
        slots = np.arange(start, min(start + at_once, len(numbers)))
        stand_ins = np.empty((len(slots), len(blocks)), np.intp)
        for row, number in zip(stand_ins, numbers[start:], strict=False):
            row[by_class] = np.lexsort((labels[shuffled_within(blocks, _shuffler(plan, number))], blocks))
        for draws in plan.draws:
            members = stand_ins[:, draws.members].reshape(-1, draws.members.shape[1])
            yield Draws(draws.layout, members, np.repeat(slots, len(draws.members)))


def shuffles_of_one_draw(plan: Plan, numbers: range) -> NDArray[Any] | None:
    """(permutation, observation) labels or targets that leave every fold's trials as they are, so that work
    on the samples alone can be reused. None unless there is one draw of single trials that move singly."""
    scheme = plan.scheme
    if scheme is None or scheme.units is not None or plan.n_repeats > 1 or plan.sampling.averaging:
        return None
    layout, members = plan.draws[0].layout, plan.draws[0].members[0]
    if scheme.trend is not None:
        if scheme.drift and np.var(scheme.trend) > np.var(layout.truth) / 2:
            return None  # So large a correction must be made to the samples, as it is for the real target.
        return np.array([_permuted(plan.design, scheme, _shuffler(plan, n)).targets for n in numbers])[:, members]
    if scheme.drift:  # Shuffled labels would each need their own corrected samples.
        return None
    roles = np.unique(np.vstack([layout.train, layout.test]), axis=1, return_inverse=True)[1].ravel()
    blocks = combined(roles, scheme.blocks[members])
    if np.bincount(blocks).mean() < 4 * layout.n_classes:
        return None
    return layout.truth[np.stack([shuffled_within(blocks, _shuffler(plan, number)) for number in numbers])]
