"""NumPy arrays for the batched solvers."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.compute.arrays import Array, ArrayBackend

# Below this order, the cost of one Python call for each matrix outweighs Cholesky's advantage.
_SMALLEST_FOR_CHOLESKY = 40


@cache
def _posv(type_code: str) -> Any:
    """LAPACK's Cholesky solver from SciPy's Cython interface. ``scipy.linalg.lapack`` holds the GIL, and this
    does not, so threads factorise side by side."""
    from scipy.linalg import cython_lapack  # Slow to import, and small jobs never need it.

    capsule = cython_lapack.__pyx_capi__[{"f": "sposv", "d": "dposv"}[type_code]]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(address)


def _small_products(n_sides: int, x: Array) -> list[slice]:
    """Stretches of rows for a skinny product. Up to a million multiplications, and with no transposed operand,
    OpenBLAS skips the repacking of ``x`` that would otherwise take most of the time."""
    step = 10**6 // (n_sides * x.shape[2])
    return [slice(start, start + step) for start in range(0, x.shape[1], step)] if step >= 16 else [slice(None)]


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
        dtype = np.result_type(matrices, right_sides)
        order, n_sides = right_sides.shape[-2:]
        posv = _posv(dtype.char)
        solutions = np.array(right_sides.mT, dtype, order="C")
        factor = np.empty((order, order), dtype)
        failed = ctypes.c_int()
        size = ctypes.byref(ctypes.c_int(order))
        count = ctypes.byref(ctypes.c_int(n_sides))
        factor_at = factor.ctypes.data
        solutions_at = solutions.ctypes.data
        stride = order * n_sides * dtype.itemsize
        for position, index in enumerate(np.ndindex(matrices.shape[:-2])):
            factor[...] = matrices[index]
            posv(b"L", size, count, factor_at, size, solutions_at + position * stride, size, ctypes.byref(failed))
            if failed.value:  # Rounding made a nearly singular matrix indefinite.
                solutions[index] = np.linalg.solve(matrices[index], right_sides[index]).T
        return solutions.mT

    def project(self, weights: Array, x: Array) -> Array:
        columns = np.ascontiguousarray(weights.mT)
        products = np.empty((*weights.shape[:2], x.shape[1]), x.dtype)
        for rows in _small_products(weights.shape[1], x):
            products[..., rows] = (x[:, rows] @ columns).mT
        return products

    def combine(self, shares: Array, x: Array) -> Array:
        first, *others = _small_products(shares.shape[1], x)
        return sum((shares[..., rows] @ x[:, rows] for rows in others), shares[..., first] @ x[:, first])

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
