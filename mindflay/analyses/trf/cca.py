"""Canonical correlation, from the ridge weights that predict every lagged output."""

import numpy as np

from mindflay.analyses.trf.lags import divisor
from mindflay.compute.arrays import Floats


def canonical_pairs(ridge_weights: Floats, cross: Floats, outputs: Floats, n_components: int) -> tuple[Floats, Floats]:
    """Projections of the inputs (D, component) and of the outputs (O, component), strongest pair first.

    ``ridge_weights`` are (Cxx + λ)⁻¹ Cxy, ``cross`` is Cxy and ``outputs`` is Cyy + λ. The outputs' projections b
    solve Cyx (Cxx + λ)⁻¹ Cxy b = ρ² (Cyy + λ) b, and the inputs' are their ridge predictions divided by ρ.
    """
    variances, axes = np.linalg.eigh(outputs)
    whitening = axes * np.where(variances > 1e-10 * variances[-1], variances, np.inf) ** -0.5
    squares, rotations = np.linalg.eigh(whitening.T @ (cross.T @ ridge_weights) @ whitening)
    squares = squares[::-1][:n_components]
    right = whitening @ rotations[:, ::-1][:, :n_components]
    # A pair's sign is arbitrary. This one is the same on every backend.
    right = right * np.sign(right[np.abs(right).argmax(axis=0), np.arange(n_components)])
    return ridge_weights @ right * divisor(squares) ** -0.5, right
