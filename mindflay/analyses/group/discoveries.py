"""What follows from Simes's inequality: the false discovery rate, and All-Resolutions Inference."""

import numpy as np

from mindflay.compute.arrays import Floats, Indices


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjusted p: the least of m · p(j) / j over the ranks j from a value's own upwards."""
    order = np.argsort(-p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return adjusted


def _largest_unrejected(p_values: Floats, alpha: float) -> int:
    """Hommel's h: the largest i such that Simes's test does not reject the i largest p-values."""
    small = np.sort(p_values[p_values <= alpha])
    n_larger = len(p_values) - 1 - np.arange(len(small))
    # A small p rejects every set of i > n_larger values for which i · (α − p) ≥ n_larger · α.
    rejects_from = np.ceil(n_larger * alpha / np.maximum(alpha - small, 1e-200) - 1e-9)
    return int(np.maximum(n_larger, rejects_from - 1).min(initial=len(p_values)))


def true_discoveries(p_values: Floats, sets: Indices, alpha: float) -> Indices:
    """Lower bounds on the true effects in sets 1, 2, …, which hold together with confidence 1 − α.

    ``sets`` gives the set of each p-value, or 0. The bound is the largest, over u, of
    1 − u + #{p in the set: h · p ≤ u · α}, and it holds however the sets were chosen.
    """
    members = np.flatnonzero(sets)
    members = members[np.lexsort((p_values[members], sets[members]))]
    owner = sets[members]
    rank = np.arange(len(members)) - np.searchsorted(owner, owner) + 1
    needed = np.maximum(np.ceil(_largest_unrejected(p_values, alpha) * p_values[members] / alpha - 1e-9), 1)
    bounds = np.zeros(sets.max(initial=0) + 1, np.intp)
    np.maximum.at(bounds, owner, (rank + 1 - needed).astype(np.intp))
    return bounds[1:]
