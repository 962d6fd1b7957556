"""Ledoit and Wolf's estimate of how far to shrink a covariance towards the identity."""

from typing import Any


def ledoit_wolf(xp: Any, squared_norm: Any, fourth_power: Any, n_features: Any, n_samples: Any) -> Any:
    """γ = (mean ‖z‖⁴ − ‖S‖²_F) / (n ‖S − I‖²_F), within 0 to 1, and 0 where S is the identity already.

    S is the covariance of the centred samples z, which are scaled so that its trace is ``n_features``.
    ``squared_norm`` is ‖S‖²_F and ``fourth_power`` is mean ‖z‖⁴. All are arrays of ``xp`` that broadcast together.
    """
    distance = squared_norm - n_features
    distance = xp.where(distance > 1e-12, distance, xp.inf)
    return xp.clip((fourth_power - squared_norm) / (n_samples * distance), 0.0, 1.0)
