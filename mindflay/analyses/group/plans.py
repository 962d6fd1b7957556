"""Like is compared only with like: the subjects' plans must agree."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mindflay.analyses.group.building import fitted, plain_p
from mindflay.analyses.group.sample import Sample
from mindflay.data.accounts import WARNING_PREFIX
from mindflay.errors import DataError, listing

_COUNT = "trials per class"
_TOLERANCE = 0.05
"""By how much numbers other than the trial count may differ."""
_VARYING = ("effective training trials per class", "trials per average")
"""Items that no plan can fix, and that vary by chance. They are refused only if they go with what is compared."""
_SYSTEMATIC_RATIO = 1.1
_SYSTEMATIC_P = 0.02
_FLOOR = "Run `mindflay floor` on all subjects and conditions together, and analyse them with the same options"
_REMEDIES = {
    "duration": "Run trf again with --duration {least}, which is the shortest",
    "penalty": "Run trf on all subjects in one command, or give every run the same --penalty",
    "effective training trials per class": "No floor can equate such orders of trials. Compare like designs",
    "trials per average": "Start from the epochs, and run `mindflay floor` on all subjects together",
    "components": "Fit all subjects and conditions in one command",
    "model": "Use one model for all subjects",
    "folds": "Give every run the same --folds",
}


def _agree(item: str, values: Sequence[Any]) -> bool:
    if not all(isinstance(value, int | float) for value in values):
        return len(set(map(str, values))) == 1
    tolerance = 0.0 if item == _COUNT else _TOLERANCE
    return bool(max(values) - min(values) <= tolerance * abs(min(values)))


def _shown(value: Any) -> str:
    return "not stated" if value is None else f"{value:g}" if isinstance(value, int | float) else str(value)


def _who_has_what(names: Sequence[str], values: Sequence[Any]) -> str:
    """The distinct values with their subjects, the rarest first."""
    holders: dict[str, list[str]] = {}
    for name, value in zip(names, values, strict=True):
        holders.setdefault(_shown(value), []).append(name)
    rarest_first = sorted(holders, key=lambda value: len(holders[value]))
    phrases = [f"{value} for {listing(holders[value], 3)}" for value in rarest_first]
    return "; ".join(phrases[:4]) + "; …" * (len(phrases) > 4)


def _disagreement(sample: Sample, item: str, plans: list[list[dict[str, Any]]]) -> str:
    """Who differs in one item, for plans by subject and level. Repeated measures need agree only within a subject."""
    values = [[plan.get(item) for plan in own] for own in plans]
    uneven = [
        f"{name}: {' and '.join(map(_shown, own))}"
        for name, own in zip(sample.names, values, strict=True)
        if not _agree(item, own)
    ]
    if uneven:
        return listing(uneven, 4)
    firsts = [own[0] for own in values]
    return "" if sample.levels or _agree(item, firsts) else _who_has_what(sample.names, firsts)


def _systematic_difference(sample: Sample, design: str, item: str, plans: list[list[dict[str, Any]]]) -> str:
    """The range of an item's geometric means, if it goes with the conditions, the groups or the covariate."""
    values = np.array([[plan.get(item) for plan in own] for own in plans], dtype=float)
    if not (values > 0).all():
        return _disagreement(sample, item, plans)
    logs = np.log(values)
    # In an interaction, either condition can differ between the groups.
    for part in [logs] if sample.levels else logs.T:
        means = np.exp(fitted(sample, part))
        if means.max() > _SYSTEMATIC_RATIO * means.min() and plain_p(sample, design, part) < _SYSTEMATIC_P:
            names = np.broadcast_to(sample.levels, part.shape) if sample.levels else _sides(sample)
            extremes = means.argmin(), means.argmax()
            return " against ".join(f"{means.flat[i]:.3g} for {names.flat[i]}" for i in extremes)
    return ""


def _sides(sample: Sample) -> NDArray[Any]:
    """Each subject's group, or its covariate in words."""
    if sample.groups:
        return sample.data["group"].values
    return np.array([f"{sample.covariate} {value:g}" for value in sample.data["covariate"].values])


def _remedy(item: str, plans: list[list[dict[str, Any]]]) -> str:
    values = [plan.get(item) for own in plans for plan in own]
    least = min((value for value in values if isinstance(value, int | float)), default=0)
    return _REMEDIES.get(item, _FLOOR).format(least=math.floor(least))


def _parsed(sample: Sample) -> list[list[dict[str, Any]]]:
    if sample.plans is None:
        return []
    texts = np.reshape(sample.plans.values, (len(sample.names), -1))
    return [list(map(json.loads, own)) for own in texts]


def require_one_plan(sample: Sample, design: str, allowed: bool) -> list[str]:
    """Refuse a comparison of values that were not made in the same way, or else return notes on it."""
    plans = _parsed(sample)
    items = dict.fromkeys(item for own in plans for plan in own for item in plan)
    if not items and sample.data.name == "score":
        return ["The inputs state no trial counts. Decoding scores are comparable only at equal counts."]
    found = {}
    for item in items:
        varies = item in _VARYING
        if who := _systematic_difference(sample, design, item, plans) if varies else _disagreement(sample, item, plans):
            found[item] = who
    # Two models on the same subjects and trials are themselves what is compared.
    if sample.levels and found.keys() == {"model"}:
        return [f"The inputs differ in their model ({found['model']}), so this test compares the models too."]
    if not found:
        return []
    causes = [
        f"unequal numbers of {item} ({who})" if "trials" in item else f"unequal {item} ({who})"
        for item, who in found.items()
    ]
    values = "scores" if sample.data.name == "score" else f"values of '{sample.data.name}'"
    problem = f"The {values} come from {' and '.join(causes)}, which alone makes them differ."
    if allowed:
        return [WARNING_PREFIX + problem]
    remedies = dict.fromkeys(_remedy(item, plans) for item in found)
    raise DataError(f"{problem} {'. '.join(remedies)}, or give --allow-unequal-trials.")


def power_notes(sample: Sample) -> list[str]:
    """A test against zero holds on any plans, but weights from unequal penalties have no common scale."""
    plans = _parsed(sample)
    if not (who := plans and _disagreement(sample, "penalty", plans)):
        return []
    return [
        f"{WARNING_PREFIX}The subjects' penalties differ ({who}). The test is valid, but finds far less than it "
        f"could. {_remedy('penalty', plans)}."
    ]
