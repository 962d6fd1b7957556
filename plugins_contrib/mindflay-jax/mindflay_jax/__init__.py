"""``--backend jax``: mindflay's solvers on JAX arrays."""

from mindflay.plugins import Backend, hookimpl


@hookimpl
def mindflay_backends() -> list[Backend]:
    return [
        Backend(
            name="jax",
            summary="The batched solvers on JAX",
            arrays="mindflay_jax.arrays:JaxArrays",
            devices=("cpu", "cuda"),
            requires=("jax",),
            install="pip install jax",
        )
    ]
