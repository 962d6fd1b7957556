"""The activation patterns of linear filters (Haufe et al., 2014)."""

import numpy as np

from mindflay.compute.arrays import Floats


def activation_patterns(
    covariances: Floats, filters: Floats, *, rank: int | None = None, tolerance: float = 1e-10
) -> Floats:
    """A = Cov(x) W Cov(ŝ)⁺ as (…, feature, output): the signal in x for each unit of the outputs ŝ = Wᵀx.

    ``filters`` are W and ``covariances`` are Cov(x) W, both (…, feature, output), so Cov(x) itself is never needed.
    Sums of products serve as well, since the number of samples cancels. The pseudo-inverse keeps at most ``rank``
    directions of ŝ, and none whose variance is below ``tolerance`` times the largest.
    """
    variances, directions = np.linalg.eigh(filters.mT @ covariances)
    if rank is not None:
        variances = variances[..., -rank:]
        directions = directions[..., -rank:]
    is_kept = variances > tolerance * variances[..., -1:]
    divisors = np.where(is_kept, variances, np.inf)
    inverse = (directions / divisors[..., None, :]) @ directions.mT
    return np.asarray(covariances @ inverse)
