"""The Bayes factor of a t statistic, with a Cauchy prior on the effect size δ (Rouder et al., 2009).

    BF = ∫ nct(t; ν, δ√n) Cauchy(δ; r) dδ / (prior mass × t(t; ν)), over an interval of δ

Everything is a logarithm, since the densities underflow long before the ratio is extreme.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, legendre

from mindflay.compute.arrays import Floats

_DEGREE = 9
"""Of the polynomial that stands for log BF over one standard error of t."""
_PANEL_POINTS = 8
_PANEL_STEPS = 22
_CHI_STEPS = np.linspace(-3.6, 2.2, 30)


@dataclass(frozen=True)
class Prior:
    """A Cauchy distribution of effect sizes around 0, cut to the interval from ``low`` to ``high``."""

    scale: float
    low: float = -math.inf
    high: float = math.inf

    def log_density(self, effect: Floats) -> Floats:
        angle = math.atan(self.high / self.scale) - math.atan(self.low / self.scale)
        return np.asarray(-np.log1p((effect / self.scale) ** 2) - math.log(angle * self.scale))


def _log_sum(logs: Floats) -> Floats:
    """log Σ exp, over the last axis."""
    top = logs.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logs - top[..., None]).sum(axis=-1)))


def _log_chi_integral(shift: Floats, df: float) -> Floats:
    """log ∫ xᵛ exp(−(x − shift)² / 2) dx over x > 0, by the trapezoid rule in log x around the integrand's mode."""
    power = df + 1
    root = np.sqrt(shift**2 + 4 * power)
    mode = np.where(shift > 0, (root + shift) / 2, 2 * power / (root + np.abs(shift)))[..., None]
    width = 1 / np.sqrt(mode**2 + power)
    # Steps widen away from the mode, as the left tail is long at few degrees of freedom.
    log_x = np.log(mode) + width * 1.6 * np.sinh(_CHI_STEPS)
    log_steps = np.log(width) + np.log(1.6 * np.cosh(_CHI_STEPS) * (_CHI_STEPS[1] - _CHI_STEPS[0]))
    return _log_sum(power * log_x - (np.exp(log_x) - shift[..., None]) ** 2 / 2 + log_steps)


def _log_likelihood_ratio(t: float, df: float, noncentrality: Floats) -> Floats:
    """log nct(t; ν, λ) − log t(t; ν)."""
    correlation = t / math.sqrt(df + t**2)
    central = (df - 1) / 2 * math.log(2) + math.lgamma((df + 1) / 2)
    shifted = _log_chi_integral(noncentrality * correlation, df)
    return np.asarray(shifted - central - noncentrality**2 * df / (df + t**2) / 2)


def _panel_edges(t: float, df: float, n: float, prior: Prior) -> Floats:
    """Effect sizes that lie densely where the likelihood or the prior is greatest, and ever more thinly beyond."""
    error = math.sqrt((1 + t**2 / df) / n)
    likeliest = np.clip(t / math.sqrt(n), prior.low, prior.high)
    smallest = np.clip(0, prior.low, prior.high)
    around_likeliest = np.geomspace(0.002 / math.sqrt(n), 16 * error, _PANEL_STEPS)
    reach = abs(likeliest - smallest) + 16 * error
    around_smallest = np.geomspace(min(prior.scale, error) / 4, reach, _PANEL_STEPS // 2)
    edges = [likeliest - around_likeliest, likeliest + around_likeliest, [likeliest, smallest]]
    edges += [smallest - around_smallest, smallest + around_smallest]
    return np.asarray(np.unique(np.clip(np.concatenate(edges), prior.low, prior.high)))


def _integrated(t: Floats, df: float, n: float, prior: Prior) -> Floats:
    """(value,) log BF by Gauss–Legendre panels."""
    points, weights = legendre.leggauss(_PANEL_POINTS)
    logs = []
    for value in t:
        edges = _panel_edges(value, df, n, prior)
        halves = np.diff(edges)[:, None] / 2
        effects = edges[:-1, None] + halves * (1 + points)
        terms = _log_likelihood_ratio(value, df, effects * math.sqrt(n)) + prior.log_density(effects)
        logs.append(_log_sum((terms + np.log(halves * weights)).ravel()))
    return np.array(logs)


def log_bayes_factors(t: Floats, df: float, n: float, prior: Prior) -> Floats:
    """(value,) natural logarithms of the evidence for an effect against none, for finite ``t``.

    ``n`` is the number of observations or, for two groups, n₁n₂ / (n₁ + n₂). log BF is smooth in √ν asinh(t / √ν),
    the scale on which t has unit variance. So each unit of that scale is integrated at a few nodes and interpolated,
    and the cost hardly depends on the number of values.
    """
    root = math.sqrt(df)
    stabilised = root * np.arcsinh(t / root)
    units = np.floor(stabilised)
    nodes = chebyshev.chebpts1(_DEGREE + 1)
    logs = np.empty(len(t))
    for unit in np.unique(units):
        t_nodes = root * np.sinh((unit + (nodes + 1) / 2) / root)
        coefficients = chebyshev.chebfit(nodes, _integrated(t_nodes, df, n, prior), _DEGREE)
        inside = units == unit
        logs[inside] = chebyshev.chebval(2 * (stabilised[inside] - unit) - 1, coefficients)
    return logs
