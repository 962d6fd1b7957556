"""Rules that turn a sequence of windows into the chance that the first speaker is attended.

Each takes ``leads``, the first speaker's score less the second's, and uses no window later than the current one.
"""

import math

import numpy as np

from mindflay.compute.arrays import Floats

RULES = ("wta", "stepped", "state-space")
"""The last is a hidden Markov filter."""


def winner_takes_all(leads: Floats) -> Floats:
    return np.asarray((np.sign(leads) + 1) / 2)


def stepped(leads: Floats) -> Floats:
    """Start at 0.5, and move by 0.1 towards each window's winner, within 0.1 to 0.9."""
    tenths = 5
    states = []
    for sign in np.sign(leads).tolist():
        tenths = min(9, max(1, tenths + int(sign)))
        states.append(tenths / 10)
    return np.array(states)


def state_space(leads: Floats, slope: float, switch_chance: float) -> Floats:
    """The forward pass of a two-state hidden Markov model, which switches speaker with ``switch_chance`` per window.

    Leads are Gaussian about ±m with variance v, so a window's log likelihood ratio is ``slope`` = 2m/v times its
    lead. Windows overlap by half, so each counts half.
    """
    chance = 0.5
    states = []
    for lead in leads.tolist():
        prior = chance * (1 - switch_chance) + (1 - chance) * switch_chance
        chance = (1 + math.tanh((math.log(prior / (1 - prior)) + slope * lead / 2) / 2)) / 2
        states.append(chance)
    return np.array(states)
