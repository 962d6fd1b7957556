"""NumPy arrays for the batched solvers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.arrays import Array, ArrayBackend

# Below this order, the cost of one Python call for each matrix outweighs Cholesky's advantage.
_SMALLEST_FOR_CHOLESKY = 40


class NumpyArrays(ArrayBackend):
    xp = np

    def __init__(self, device: str = "cpu") -> None:
        self.device = device

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def solve_positive(self, matrices: Array, right_sides: Array) -> Array:
        """Cholesky in the arrays' own precision, where ``numpy.linalg.solve`` would do LU in double."""
        if matrices.shape[-1] < _SMALLEST_FOR_CHOLESKY:
            return np.linalg.solve(matrices, right_sides)
        from scipy.linalg import get_lapack_funcs  # Slow to import, and small jobs never need it.

        posv = get_lapack_funcs("posv", (matrices, right_sides))
        solutions = np.empty(right_sides.shape, posv.dtype)
        for index in np.ndindex(matrices.shape[:-2]):
            _, solutions[index], failed = posv(matrices[index].T, right_sides[index], lower=True)
            if failed:  # Rounding made a nearly singular matrix indefinite.
                solutions[index] = np.linalg.solve(matrices[index], right_sides[index])
        return solutions

    def add_to_diagonal(self, matrices: Array, values: Array) -> Array:
        np.einsum("...ii->...i", matrices)[...] += values
        return matrices

    def rank_sums(self, scores: Array, chosen: Array) -> Array:
        """Carry the mask in each score's last bit, so that a plain vectorised sort replaces two slow argsorts."""
        n_scores = scores.shape[-1]
        # Adding zero makes a contiguous copy in which −0 is +0.
        tagged = np.add(scores, np.float32(0), order="C").reshape(-1, n_scores)
        bits = tagged.view(np.int32)
        bits &= ~1
        bits.reshape(scores.shape)[...] |= chosen.astype(np.int32)
        tagged.sort()
        flat = bits.ravel()
        tied = np.unique(np.flatnonzero(flat[1:] ^ flat[:-1] == 1) // n_scores)
        bits &= 1
        sums = np.einsum("ij,j->i", bits, np.arange(n_scores, dtype=np.int32 if n_scores < 2**16 else np.int64))
        sums = sums.astype(np.float64).reshape(scores.shape[:-1])
        if tied.size:
            rows = np.unravel_index(tied, sums.shape)
            sums[rows] = super().rank_sums(scores[rows], np.broadcast_to(chosen, scores.shape)[rows])
        return sums
