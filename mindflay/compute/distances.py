"""Cross-validated squared distances between classes."""

from typing import Any

from mindflay.compute.arrays import Array


def crossvalidated_distances(xp: Any, products: Array) -> Array:
    """(…, class, class) distances (aᵢ − aⱼ)ᵀ M (bᵢ − bⱼ), from the ``products`` aᵢᵀ M bⱼ.

    a and b are the classes' means in independent trials, so noise adds nothing to the expected distance. With M the
    inverse of the noise covariance this is the crossnobis distance.
    """
    own = xp.linalg.diagonal(products)
    one_way = own[..., :, None] - products
    return one_way + one_way.mT
