"""What a result says about the choice of penalty."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from mindflay.analyses.trf.datasets import described, texts
from mindflay.analyses.trf.linear import LinearLearner
from mindflay.analyses.trf.splits import Partition
from mindflay.data.accounts import WARNING_PREFIX

_STEEP = 0.005
"""Rise in r over the last step of the grid."""


def variables(
    learner: LinearLearner, partition: Partition, fields: Sequence[str], model: str
) -> dict[str, xr.Variable]:
    if model == "shrinkage":
        return {"penalty": described([], learner.shrinkage(partition.final), "Shrinkage")}
    is_banded = model == "banded"
    values = learner.candidates if is_banded else learner.candidates[:, 0]
    chosen = [learner.choices(split)[0] for split in partition.splits]
    dims = ["fold", "field"] if is_banded else ["fold"]
    found = {"fold_penalty": described(dims, values[chosen], "Penalty chosen without the fold")}
    if is_banded:
        found["field"] = texts("field", fields)
    if learner.is_tuned:
        found["candidate"] = described(["candidate"], np.arange(len(values)) if is_banded else values, "Penalty tried")
        found["validation"] = described(["candidate"], learner.curves.mean(axis=(0, 2)), "Validation r")
    if learner.is_tuned and is_banded:
        found["candidate_penalty"] = described(["candidate", "field"], values, "Penalty tried")
    return found


def notes(result: xr.Dataset) -> list[str]:
    """Warn where the validation curve still rises steeply at an end of the grid."""
    if "validation" not in result or "field" in result.dims:
        return []
    curve = result["validation"].values
    for end, inner, word in ((0, 1, "smallest"), (-1, -2, "largest")):
        if curve[end] == curve.max() and curve[end] - curve[inner] > _STEEP:
            return [f"{WARNING_PREFIX}The {word} penalty was clearly the best. Widen the range with --penalty."]
    return []
