"""What a backend supplies so that the batched solvers can run on its arrays."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

Array = Any
"""An array of the backend's own type."""


class ArrayBackend(ABC):
    """An array API namespace on one device.

    Solvers use only the array API standard through ``xp``, create arrays with ``device=``, and never assign
    to elements, because some backends' arrays are immutable.
    """

    xp: Any
    device: Any = None
    batch_bytes: int = 2**24
    """Size of the working arrays that one call should hold: about a cache on a CPU, far more on a GPU."""
    runs_in_threads: bool = True
    """Whether batches should run side by side in threads. False where the library spreads work itself."""

    def asarray(self, values: NDArray[Any]) -> Array:
        """Move a NumPy array to the device, keeping its type."""
        return self.xp.asarray(values, device=self.device)

    @abstractmethod
    def to_numpy(self, array: Array) -> NDArray[Any]:
        """Bring an array back from the device."""

    def solve_positive(self, matrices: Array, right_sides: Array) -> Array:
        """Solve A X = B for symmetric positive definite A (…, n, n) and B (…, n, k) with equal batch shapes."""
        return self.xp.linalg.solve(matrices, right_sides)
