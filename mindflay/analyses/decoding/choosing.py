"""Turn ``--model`` into a solver or a plugin's fitting function."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from mindflay.analyses.decoding.models import PluginModel
from mindflay.analyses.running.backends import find_model
from mindflay.errors import UsageError
from mindflay.options import Computing
from mindflay.options.base import EstimatorInMemory
from mindflay.plugins.loader import BUILT_IN, registry


@dataclass(frozen=True)
class Decoder:
    """A ``solver``, whose ``fit`` and ``fit_many`` take a `Problem`, a ``plugin``, or the ``weigh`` of spatial
    filters."""

    solver: Any = None
    plugin: PluginModel | None = None
    batched: bool = False
    weigh: Any = None


def find_decoder(name: str, computing: Computing) -> Decoder:
    if isinstance(name, EstimatorInMemory):
        if computing not in (Computing(), Computing(backend="sklearn")):
            raise UsageError("An estimator object is fitted by scikit-learn itself. Leave out backend and device.")
        from mindflay.plugins.builtin.sklearn_models import given

        return Decoder(plugin=PluginModel(partial(given, name.estimator), BUILT_IN))
    by_path = computing.backend == "sklearn" and "." in name
    model = find_model("decode", "MODULE.CLASS" if by_path else name, computing)
    target = registry().resolve(model, model.target)
    if model.kind == "solver":
        return Decoder(solver=target)
    if model.kind == "filters":
        return Decoder(weigh=target)
    return Decoder(plugin=PluginModel(target, registry().owners[model]), batched=model.batched)
