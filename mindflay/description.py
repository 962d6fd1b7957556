"""A variable describes itself: tests and figures read these attributes, and never the command that made it.

``chance``: its value without an effect. ``actual_range``: the values for which that holds, so that arithmetic shows.
``tail``: the side of chance on which an effect lies, if only one. ``plan``: the items of the coordinate ``plan`` on
which subjects must agree before they are compared. ``noise`` and ``null``: the variables that hold the subjects' noise
and their scores under permutation. ``dependent``: 1 if subjects share training data, so that only their joint
``null`` can test them. ``contrast_variable``: an unbiased stand-in for comparisons. ``untestable``: why no test may
be run, with the remedy. ``uncontrasted``: why only a contrast of its conditions may be tested, with the remedy.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

PLAN = "plan"
"""A result's coordinate along ``subject``: JSON of whatever moves a score, such as ``{"trials per class": 40}``."""


def plan_coordinate(items: Mapping[str, float | str]) -> dict[str, Any]:
    """One subject's ``plan``, for ``assign_coords``. Item names are shown to users, so they are plain words."""
    return {PLAN: ((), np.array(json.dumps(items), dtype=object))}


def testable(
    values: ArrayLike,
    chance: float,
    *,
    tail: str | None = None,
    plan: Sequence[str] = (),
    noise: str | None = None,
    null: str | None = None,
    dependent: bool = False,
    contrast_variable: str | None = None,
) -> dict[str, Any]:
    """The attributes of a variable that may be tested against ``chance``."""
    attrs: dict[str, Any] = {"chance": float(chance)}
    if chance:
        attrs["actual_range"] = np.array([np.nanmin(values), np.nanmax(values)], dtype=float)
    optional = {
        "tail": tail,
        PLAN: ", ".join(plan),
        "noise": noise,
        "null": null,
        "dependent": int(dependent),
        "contrast_variable": contrast_variable,
    }
    return attrs | {name: value for name, value in optional.items() if value}
