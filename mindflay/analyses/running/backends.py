"""Turn ``--backend``, ``--device`` and ``--model`` into the objects that analyses are handed."""

import re
from functools import partial

import numpy as np

from mindflay.analyses.decoding.models import PluginModel
from mindflay.compute.arrays import ArrayBackend
from mindflay.errors import PluginError, UsageError, listing, unknown
from mindflay.options import Computing
from mindflay.options.base import EstimatorInMemory
from mindflay.plugins import Backend, Model
from mindflay.plugins.loader import BUILT_IN, registry, why_unavailable


def find_backend(computing: Computing) -> Backend:
    """The chosen backend, once it is known to be installed and to have such a device."""
    backend = registry().get(Backend, computing.backend)
    if reason := why_unavailable(backend):
        raise UsageError(f"The backend '{backend.name}' {reason}")
    if re.sub(r":\d+$", "", computing.device) not in backend.devices:
        raise UsageError(unknown(f"{backend.name} device", computing.device, backend.devices))
    return backend


def array_backend(computing: Computing) -> ArrayBackend:
    """The arrays on which mindflay's own solvers run."""
    backend = find_backend(computing)
    if backend.arrays is None:
        able = listing(other.name for other in registry().all(Backend) if other.arrays)
        raise UsageError(f"The backend '{backend.name}' does not run this solver. Choose from: {able}.")
    arrays: ArrayBackend = registry().resolve(backend, backend.arrays)(computing.device)
    if (owner := registry().owners[backend]) != BUILT_IN and not _solves(arrays):
        raise PluginError(
            f"The backend '{backend.name}' of plugin {owner} gets a small linear system wrong, or returns the wrong "
            "shape or precision. Update or uninstall the plugin."
        )
    return arrays


def _solves(arrays: object) -> bool:
    if not isinstance(arrays, ArrayBackend):
        return False
    matrices, expected = np.array([[[2.0, 1.0], [1.0, 3.0]]]), np.array([[[0.1], [-0.7]]])
    found = arrays.to_numpy(arrays.solve_positive(arrays.asarray(matrices), arrays.asarray(matrices @ expected)))
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-12, atol=0)


def find_model(task: str, name: str, computing: Computing, solvers: tuple[str, ...]) -> Model | None:
    """The plugin model of that name on the chosen backend, or None where it is one of the task's own
    ``solvers``, which every backend with arrays runs."""
    backend = find_backend(computing)
    models = [model for model in registry().all(Model) if model.task == task]
    here = {model.name: model for model in models if model.backend == backend.name}
    if name in here:
        return here[name]
    if backend.arrays and name in solvers:
        return None
    elsewhere = [model.backend for model in models if model.name == name]
    elsewhere += [other.name for other in registry().all(Backend) if other.arrays and name in solvers]
    hint = f" For '{name}', use --backend {' or '.join(elsewhere)}." if elsewhere else ""
    raise UsageError(unknown(f"{backend.name} model", name, [*(solvers if backend.arrays else ()), *here]) + hint)


def find_decoder(name: str, computing: Computing, solvers: tuple[str, ...]) -> tuple[Model | None, PluginModel | None]:
    """The record and the fitting function of a decoding model. One of the ``solvers`` has neither."""
    if isinstance(name, EstimatorInMemory):
        if computing not in (Computing(), Computing(backend="sklearn")):
            raise UsageError("An estimator object is fitted by scikit-learn itself. Leave out backend and device.")
        from mindflay.plugins.builtin.sklearn_models import given

        return None, PluginModel(partial(given, name.estimator), BUILT_IN)
    by_path = computing.backend == "sklearn" and "." in name
    model = find_model("decode", "MODULE.CLASS" if by_path else name, computing, solvers)
    if model is None:
        return None, None
    return model, PluginModel(registry().resolve(model, model.target), registry().owners[model])
