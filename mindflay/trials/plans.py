"""Trial plans: which trials each repeat draws, how they are averaged, and which fold trains and tests on them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mindflay.data.epochs import Epochs
from mindflay.errors import DataError
from mindflay.trials.design import TESTS, TRAINS, Design
from mindflay.trials.flooring import Indices, apportion, pick
from mindflay.trials.folds import Scheme
from mindflay.trials.options import Sampling
from mindflay.trials.timeline import combined

_MOST_DEFAULT_REPEATS = 50
_AVERAGING_REPEATS = 10


@dataclass(frozen=True, eq=False)
class Layout:
    """The observations of a draw: single trials or averages.

    ``train`` and ``test`` are (fold, observation) masks. ``owners`` gives the average that each drawn trial
    goes into, and is None for single trials.
    """

    labels: Indices
    n_classes: int
    train: NDArray[np.bool_]
    test: NDArray[np.bool_]
    owners: Indices | None = None
    targets: NDArray[np.float64] | None = None

    @property
    def truth(self) -> NDArray[np.intp] | NDArray[np.float64]:
        return self.labels if self.targets is None else self.targets

    def only(self, fold: int) -> "Layout":
        return replace(self, train=self.train[fold : fold + 1], test=self.test[fold : fold + 1])


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws that share a layout, and so can be fitted as one batch.

    ``members`` is (draw, place): the design's trial at each place. A draw's score counts towards its ``slot``,
    which numbers the permutations.
    """

    layout: Layout
    members: Indices
    slots: Indices

    def part(self, which: slice) -> "Draws":
        return Draws(self.layout, self.members[which], self.slots[which])


@dataclass(frozen=True, eq=False)
class Plan:
    """With ``scheme`` None there is no split: every draw trains on all that it holds."""

    design: Design
    scheme: Scheme | None
    sampling: Sampling
    seed: int

    @cached_property
    def quotas(self) -> Indices:
        """(level, class) trials that a draw may take."""
        counts = self.design.counts
        if not self.sampling.floor:
            return counts
        limits = counts.min(axis=1)
        level_sources = self.design.sources[np.unique(self.design.levels, return_index=True)[1]]
        for source, quota in enumerate(self.design.quotas):
            own = level_sources == source
            limits[own] = apportion(quota or limits.sum(), limits[own])
        return np.broadcast_to(limits[:, None], counts.shape)

    @property
    def n_repeats(self) -> int:
        """As asked or, if a draw leaves out over a tenth of the trials, enough to use them all."""
        counts, quotas = self.design.counts, self.quotas
        needed = (
            math.ceil((counts / np.where(quotas, quotas, np.inf)).max()) if quotas.sum() < 0.9 * counts.sum() else 1
        )
        least = _AVERAGING_REPEATS if self.sampling.averaging else 1
        return self.sampling.repeats or min(max(needed, least), _MOST_DEFAULT_REPEATS)

    def n_trials(self, among: NDArray[np.bool_]) -> Indices:
        """Trials of each class in the first draw, ``among`` those of the design."""
        drawn = self.draws[0].members[0]
        return np.bincount(self.design.labels[drawn[among[drawn]]], minlength=len(self.design.classes))

    def list_undrawn(self, epochs: Epochs, among: NDArray[np.bool_] | bool = True) -> None:
        """List the trials, or those ``among`` them, that no repeat uses."""
        is_drawn = np.zeros(len(self.design.rows), dtype=bool)
        for draws in self.draws:
            is_drawn[draws.members] = True
        epochs.list_trials(np.sort(self.design.rows[~is_drawn & among]), "not drawn, to keep the counts equal")

    @cached_property
    def draws(self) -> list[Draws]:
        """Each repeat takes the trials that have been used least, and later ones rotate the folds."""
        design, rng = self.design, np.random.default_rng(self.seed)
        uses = np.zeros(len(design.labels))
        found: dict[bytes, tuple[Layout, list[Indices]]] = {}
        for repeat in range(self.n_repeats):
            folds = np.zeros_like(design.labels)
            if self.scheme:
                folds = self.scheme.assign(design, rng, moved=repeat > 0, mixed=repeat > 0 and self.sampling.averaging)
            shape = (int(folds.max()) + 1, len(design.classes), len(self.quotas))
            cells = np.ravel_multi_index((folds, design.labels, design.levels), shape)
            available = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
            wanted = self._wanted_for_averages(available) if self.sampling.averaging else self._wanted(available)
            members = pick(cells, wanted.ravel(), uses + rng.random(len(uses)))
            uses[members] += 1
            key = (wanted if design.targets is None else members).tobytes()
            if key not in found:
                found[key] = self._layout(members, folds[members]), []
            found[key][1].append(members)
        return [Draws(layout, np.stack(members), np.zeros(len(members), np.intp)) for layout, members in found.values()]

    def _wanted(self, available: Indices) -> Indices:
        """(fold, class, level) trials to draw: each quota, shared among the folds."""
        wanted = np.zeros_like(available)
        for (level, label), quota in np.ndenumerate(self.quotas):
            # Ties go to the folds that have least of the class so far, which spreads small quotas over all of them.
            order = np.argsort(wanted[:, label].sum(axis=1), kind="stable")
            wanted[order, label, level] = apportion(int(quota), available[order, label, level])
        return wanted

    def _averages_in_fold(self, fold: int) -> int:
        n_folds, n_averages = self.scheme.n_folds if self.scheme else 1, self.sampling.averages
        if n_folds == 1:
            return n_averages or 5
        return 1 if n_averages is None else n_averages // n_folds + (fold < n_averages % n_folds)

    def _wanted_for_averages(self, available: Indices) -> Indices:
        """As `_wanted`, such that the classes' averages hold equally many trials, and so are equally noisy."""
        capacity = (
            np.broadcast_to(available.min(axis=1, keepdims=True), available.shape) if self.sampling.floor else available
        )
        level_pools = self.design.pools[np.unique(self.design.levels, return_index=True)[1]]
        parts = [
            (fold, level_pools == pool, self._averages_in_fold(fold))
            for fold in range(len(available))
            for pool in np.unique(level_pools)
            if available[fold][:, level_pools == pool].any()
        ]
        room = np.array([capacity[fold][:, levels].sum(axis=1) for fold, levels, _ in parts])
        n_averages = np.array([[n] for _, _, n in parts])
        quotas = self.quotas.sum(axis=0)
        if self.scheme and self.scheme.groups is not None:
            # Groups differ in size, and the smallest must not cost the others their trials.
            sizes = (
                np.transpose([apportion(quota, own) for quota, own in zip(quotas, room.T, strict=True)]) // n_averages
            )
        else:
            common = np.minimum((room // n_averages).min(axis=0), quotas // n_averages.sum())
            sizes = np.broadcast_to(common, room.shape)
        if not sizes.all():
            raise DataError("A fold has too few trials of a class for its averages. Use fewer --folds or --averages.")
        wanted = np.zeros_like(available)
        for (fold, levels, n), by_class in zip(parts, sizes, strict=True):
            for label, size in enumerate(by_class):
                wanted[fold, label, levels] = apportion(n * size, capacity[fold, label, levels])
        return wanted

    def _layout(self, members: Indices, folds: Indices) -> Layout:
        design, owners = self.design, None
        labels, levels, pools = design.labels[members], design.levels[members], design.pools[members]
        if self.sampling.averaging:
            # Dealing trials out in turn gives each average the same mix of levels.
            cells = combined(folds, labels, pools)
            turn = np.empty_like(cells)
            turn[np.argsort(cells, kind="stable")] = np.arange(len(cells))
            owners = combined(cells, turn % np.array([self._averages_in_fold(fold) for fold in folds]))
            first = np.unique(owners, return_index=True)[1]
            labels, pools, folds, levels = labels[first], pools[first], folds[first], np.zeros_like(first)
        targets = None if design.targets is None else design.targets[members]
        if self.scheme is None:
            everything = np.ones((1, len(labels)), dtype=bool)
            return Layout(labels, len(design.classes), everything, ~everything, owners, targets)
        in_fold = folds == np.arange(self.scheme.n_folds)[:, None]
        train, test = ~in_fold & (pools & TRAINS > 0), in_fold & (pools & TESTS > 0)
        if self.sampling.floor:
            train = np.stack([_rebalanced(mask, labels, levels, len(design.classes)) for mask in train])
        if self.sampling.floor and self.scheme.training and owners is None:
            train = np.stack([_capped(mask, labels, self.scheme.training) for mask in train])
        self._require_every_class(labels, train, test)
        if targets is not None and not all(np.ptp(targets[mask]) for mask in test):
            raise DataError(
                f"'{design.classes[0]}' has a single value in one test fold, where no prediction can be scored. "
                "Use fewer --folds, or decode it as classes with --label."
            )
        return Layout(labels, len(design.classes), train, test, owners, targets)

    def _require_every_class(self, labels: Indices, train: NDArray[np.bool_], test: NDArray[np.bool_]) -> None:
        design = self.design
        one_hot = labels[:, None] == np.arange(len(design.classes))
        fewest = np.minimum(train.astype(int) @ one_hot, test.astype(int) @ one_hot).min()
        if fewest >= (least := 1 if design.targets is None else 3):
            return
        scarcest = design.counts.sum(axis=0).argmin()
        name, usable = design.classes[scarcest], self.quotas.sum(axis=0)[scarcest]
        if usable < least * len(train):
            raise DataError(
                f"'{name}' has {usable} usable trials, too few for {len(train)} folds. "
                "Use fewer --folds, or leave such subjects out with `floor --min-trials`."
            )
        raise DataError(
            f"The trials are spread so unevenly that a fold is left with {fewest} of a class or target to train or "
            "test on. Use fewer --folds or other --groups, or widen the selection."
        )


def _thin_out(train: NDArray[np.bool_], among: NDArray[np.bool_], size: int) -> None:
    """Leave ``size`` of the training trials ``among`` some, dropping evenly spaced ones."""
    places = np.flatnonzero(train & among)
    train[places[np.linspace(0, len(places), max(0, len(places) - size), endpoint=False, dtype=int)]] = False


def _rebalanced(train: NDArray[np.bool_], labels: Indices, levels: Indices, n_classes: int) -> NDArray[np.bool_]:
    """Holding out a group can leave the classes unequal. Drop the surplus, unless it is a single trial."""
    train = train.copy()
    for scope in [*(levels == level for level in np.unique(levels)), levels >= 0]:
        counts = np.bincount(labels[train & scope], minlength=n_classes)
        for label in np.flatnonzero(counts > counts.min()) if np.ptp(counts) > 1 else ():
            _thin_out(train, scope & (labels == label), counts.min())
    return train


def _capped(train: NDArray[np.bool_], labels: Indices, size: int) -> NDArray[np.bool_]:
    train = train.copy()
    for label in np.unique(labels):
        _thin_out(train, labels == label, size)
    return train
