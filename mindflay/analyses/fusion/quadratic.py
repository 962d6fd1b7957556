"""Batches of small quadratic programmes over non-negative weights."""

from mindflay.compute.arrays import Array, ArrayBackend

_RELAXATION = 1.6
_RHO = 0.4
"""ADMM's step parameter, as a share of the mean curvature."""
_TINY = 1e-300


def improve(
    hessians: Array, pulls: Array, start: Array, sets: Array | None, steps: int, backend: ArrayBackend
) -> Array:
    """Lower xᵀHx − 2bᵀx over x ≥ 0 for every column, by ADMM steps from a feasible ``start``.

    ``hessians`` H is (batch, n, n); ``pulls`` b and ``start`` are (batch, n, column). Each row of ``sets``
    (set, n) marks with ones the weights that must sum to 1. The outcome is feasible, and no worse than the start.
    """
    xp = backend.xp
    identity = xp.eye(hessians.shape[-1], dtype=hessians.dtype, device=backend.device)
    free = identity if sets is None else identity - sets.mT @ sets / xp.sum(sets[0, :])
    rho = _RHO * xp.sum(hessians * free, axis=(1, 2), keepdims=True) / hessians.shape[-1]
    rho = rho + 1e-9 * xp.max(hessians, axis=(1, 2), keepdims=True)
    rho = xp.where(rho > 0, rho, xp.ones_like(rho))
    inverse = xp.linalg.inv(hessians / rho + identity)
    gradient = hessians @ start - pulls
    if sets is not None:
        towards_sums = inverse @ sets.mT
        inverse = inverse - towards_sums @ xp.linalg.solve(sets @ towards_sums, towards_sums.mT)
        gradient = gradient - sets.mT @ (sets @ (gradient * start))
    # ADMM's weights and multipliers are the positive and negative parts of one array.
    scaled = gradient / rho
    state = start - xp.abs(scaled) * xp.astype((start == 0) & (scaled > 0), start.dtype)
    offset = _RELAXATION * (start - inverse @ (scaled + start))
    of_size, of_state = _RELAXATION * (inverse - identity / 2), 1 - _RELAXATION / 2
    for _ in range(steps):
        state = of_size @ xp.abs(state) + of_state * state + offset
    proposal = (state + xp.abs(state)) / 2
    if sets is not None:
        sums = sets.mT @ (sets @ proposal)
        proposal = xp.where(sums > 0, proposal / (sums + _TINY), start)
    # The exact line search makes up for the steps not taken.
    move = proposal - start
    slope, curvature = xp.sum(move * gradient, axis=1), xp.sum(move * (hessians @ move), axis=1)
    share = xp.minimum(xp.clip(-slope, min=0.0), xp.abs(curvature)) / (xp.abs(curvature) + _TINY)
    takes_all = (2 * slope + curvature <= 0)[:, None, :]
    return xp.where(takes_all, proposal, start + share[:, None, :] * move)
