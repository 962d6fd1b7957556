"""Noise lowers scores, so groups or conditions that differ in noise differ in their scores.

A score's distance from chance falls at most with the square of the noise SD: d′ is inversely proportional to it, and
a decoder with little training loses the same factor again. Where the noise differs beyond chance, as much of the
effect as that could account for is taken out of the scores. A cluster must then still be significant.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.analyses.group.building import fitted, plain_p
from mindflay.analyses.group.inference import Inference
from mindflay.analyses.group.sample import LEVEL, OBSERVATION, Sample
from mindflay.analyses.group.wording import p_text
from mindflay.compute.arrays import Floats

_STEEPEST = 2.0
"""The power of the noise SD by which an effect can shrink."""
_BEYOND_CHANCE = 0.08
"""Two-sided p below which noise counts as unequal. Only one direction can explain an effect, which halves the rate.
The test itself allows for the differences that arise by chance."""


def _log_noise(noise: xr.DataArray, dims: list[str]) -> Floats:
    """The log of the root mean square over all other dimensions, on ``dims``, with length 1 where it lacks one."""
    squares = (noise.astype(float) ** 2).mean([dim for dim in noise.dims if dim not in dims])
    values = squares.expand_dims([dim for dim in dims if dim not in squares.dims]).transpose(*dims).values
    with np.errstate(divide="ignore"):
        logs = np.log(values) / 2
    return np.where(np.isfinite(logs).all(axis=0), logs, 0.0)


def _relative_change(sample: Sample, design: str, logs: Floats) -> Floats:
    """The most by which noise changes each observation's effect, as a share of the mean effect."""
    rows = (0, 1) if sample.levels else (0,)
    systematic = fitted(sample, logs)
    gains = np.exp(-_STEEPEST * (systematic - systematic.mean(axis=rows)))
    return np.asarray((gains / gains.mean(axis=rows) - 1) * (plain_p(sample, design, logs) < _BEYOND_CHANCE))


def has_noise(sample: Sample) -> bool:
    """Whether the noise is known for each side of the comparison."""
    return sample.noise is not None and (not sample.levels or LEVEL in sample.noise.dims)


def _mean_effect(scores: xr.DataArray, chance: float | None) -> Floats:
    """(…map) distance from chance. Without a chance level, the mean itself is the largest that it can be."""
    mean = scores.mean([dim for dim in (OBSERVATION, LEVEL) if dim in scores.dims]).fillna(chance or 0.0)
    return np.asarray(mean.values - (chance or 0.0))


def _greatest_change(sample: Sample, design: str) -> Floats:
    """What noise could add to each of the sample's values. In an interaction, it acts on each condition."""
    assert sample.noise is not None
    if sample.conditions is None:
        logs = _log_noise(sample.noise, list(map(str, sample.data.dims)))
        return _mean_effect(sample.data, sample.attrs.get("chance")) * _relative_change(sample, design, logs)
    scores, changes = sample.conditions.sel({OBSERVATION: sample.names}), []
    for level in (0, 1):
        logs = _log_noise(sample.noise.isel({LEVEL: level}, missing_dims="ignore"), list(map(str, sample.data.dims)))
        effect = _mean_effect(scores.isel({LEVEL: level}), scores.attrs.get("chance"))
        changes.append(effect * _relative_change(sample, design, logs))
    return changes[0] - changes[1]


def explained_by_noise(sample: Sample, design: str) -> Floats:
    """The part of the data, in their shape, that unequal noise could account for.

    At each point this is the greatest change, times the share from 0 to 1 that fits the data best.
    """
    rows = (0, 1) if sample.levels else (0,)
    change = _greatest_change(sample, design)
    centred = sample.data - sample.data.mean(LEVEL if sample.levels else OBSERVATION)
    energy = np.square(change).sum(axis=rows)
    share = np.nansum(centred.values * change, axis=rows) / np.where(energy > 0, energy, np.inf)
    return np.asarray(share.clip(0, 1) * change)


def with_failures(outcome: Inference, check: Inference, alpha: float) -> Inference:
    """Raise the p of each significant cluster that has no significant point in ``check`` to its smallest there."""
    best = np.ones(outcome.clusters.max() + 1)
    np.minimum.at(best, outcome.clusters, check.p_values)
    failed = (outcome.p_values <= alpha) & (best[outcome.clusters] > alpha)
    return replace(outcome, p_values=np.where(failed, best[outcome.clusters], outcome.p_values))


def _amount(logs: Floats, unit: str) -> str:
    mean = np.exp(logs.mean())
    number = f"{mean:.0f}" if mean >= 99.95 else f"{mean:#.3g}"
    return number if unit in ("", "1") else f"{number} {unit}"


def noise_words(sample: Sample, design: str) -> str:
    """The comparison of the noise as a clause, with geometric means over subjects."""
    assert sample.noise is not None
    logs = _log_noise(sample.noise, [OBSERVATION, LEVEL] if sample.levels else [OBSERVATION])
    if not logs.any():
        return ""
    p = float(plain_p(sample, design, logs))
    p_words = "p < 0.001" if p < 0.001 else f"p = {p_text(p)}"
    unit = str(sample.noise.attrs.get("units", ""))
    if sample.covariate:
        line = fitted(sample, logs)
        covariate = sample.data["covariate"].values
        low, high = (_amount(line[place], unit) for place in (covariate.argmin(), covariate.argmax()))
        return f"The noise SD went from {low} at the lowest {sample.covariate} to {high} at the highest ({p_words})"
    if sample.levels:
        parts = dict(zip(sample.levels, logs.T, strict=True))
    else:
        parts = {group: logs[sample.data["group"].values == group] for group in sample.groups}
    amounts = [f"{_amount(own, unit)} in {name}" for name, own in parts.items()]
    return f"The noise SD was {', '.join(amounts[:-1])} and {amounts[-1]} ({p_words})"
