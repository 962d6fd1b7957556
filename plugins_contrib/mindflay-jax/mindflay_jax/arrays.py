"""JAX arrays for the batched solvers."""

import jax
import numpy as np

from mindflay import UsageError
from mindflay.plugins import ArrayBackend

jax.config.update("jax_enable_x64", True)
# On a GPU, JAX would otherwise multiply single-precision matrices with ten-bit mantissas.
jax.config.update("jax_default_matmul_precision", "highest")


class JaxArrays(ArrayBackend):
    xp = jax.numpy
    runs_in_threads = False
    # JAX compiles each operation for each shape, so few large batches beat many small ones.
    batch_bytes = 2**29

    def __init__(self, device: str) -> None:
        platform, _, index = device.partition(":")
        try:
            self.device = jax.devices(platform)[int(index or 0)]
        except (RuntimeError, IndexError) as error:
            raise UsageError(f"JAX has no device '{device}'. Use --device cpu, or pip install 'jax[cuda]'.") from error

    def to_numpy(self, array: jax.Array) -> np.ndarray:
        return np.array(array)
