"""NumPy arrays for the batched solvers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_lapack_funcs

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
        posv = get_lapack_funcs("posv", (matrices, right_sides))
        solutions = np.empty(right_sides.shape, posv.dtype)
        for index in np.ndindex(matrices.shape[:-2]):
            _, solutions[index], failed = posv(matrices[index].T, right_sides[index], lower=True)
            if failed:  # Rounding made a nearly singular matrix indefinite.
                solutions[index] = np.linalg.solve(matrices[index], right_sides[index])
        return solutions
