"""PyTorch tensors for the batched solvers."""

from typing import Any

import array_api_compat.torch
import numpy as np
import torch
from numpy.typing import NDArray

from mindflay.compute.arrays import Array, ArrayBackend
from mindflay.errors import UsageError


class TorchArrays(ArrayBackend):
    xp = array_api_compat.torch

    def __init__(self, device: str = "cpu") -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda":
            if (self.device.index or 0) >= torch.cuda.device_count():
                raise UsageError(
                    f"PyTorch {torch.__version__} sees {torch.cuda.device_count()} CUDA devices, so there is no "
                    f"'{device}'. Use --device cpu, or install a CUDA build of PyTorch on a machine with a GPU."
                )
            # Solvers hold several arrays of a batch's size, and subjects share the device.
            self.batch_bytes = torch.cuda.get_device_properties(self.device).total_memory // 32
            self.runs_in_threads = False
        else:
            torch.set_num_threads(1)

    def asarray(self, values: NDArray[Any]) -> Array:
        # A new thread's matrix products would use every core: `set_num_threads` reaches it only through this call.
        torch.init_num_threads()
        return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self.device)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def solve_positive(self, matrices: Array, right_sides: Array) -> Array:
        factors, failed = torch.linalg.cholesky_ex(matrices)
        if failed.any():  # Rounding made a nearly singular matrix indefinite.
            return torch.linalg.solve(matrices, right_sides)
        return torch.cholesky_solve(right_sides, factors)
