"""Find which axis of a stored array is the trial, the channel and the time."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from mindflay.errors import DataError
from mindflay.options.reading import AXES

Order = tuple[str, ...]
_SYNONYMS = {"epoch": "trial", "chan": "channel", "sensor": "channel", "electrode": "channel"}


def stated_order(names: Sequence[str]) -> Order:
    """The order that a file's own names for the axes give; empty unless they are trial, channel and time."""
    singular = [name.lower().removesuffix("s") for name in names]
    order = tuple(_SYNONYMS.get(name, name) for name in singular)
    return order if sorted(order) == sorted(AXES) else ()


def _roughness(data: Any) -> list[float]:
    """Mean squared step along each axis, in a corner of the array. Signals change least along time."""
    corner = np.nan_to_num(data[:24, :24, :24].astype(np.float64), posinf=0, neginf=0)
    return [float(np.mean(np.diff(corner, axis=i) ** 2)) if corner.shape[i] > 3 else np.inf for i in range(3)]


def _looks_usual(data: Any, orders: list[Order], roughness: list[float]) -> bool:
    """Whether no other possible time axis is plainly smoother than the last, or both smoother and longer."""
    rivals = {order.index("time") for order in orders} - {2}
    if not np.isfinite(roughness[2]):
        return True
    return not any(roughness[i] < roughness[2] * (0.7 if data.shape[i] > data.shape[2] else 0.25) for i in rivals)


def _settle(data: Any, sizes: dict[str, int]) -> Order:
    orders: list[Order] = [
        order
        for order in permutations(AXES)
        if all(sizes.get(axis, size) == size for axis, size in zip(order, data.shape, strict=True))
    ]
    if len(orders) < 2:
        # With none, building the epochs reports the sizes that disagree.
        return orders[0] if orders else AXES
    roughness = _roughness(data)
    if AXES in orders and _looks_usual(data, orders, roughness):
        return AXES
    likely = min(orders, key=lambda order: roughness[order.index("time")])
    raise DataError(
        f"Its samples have shape {data.shape}, and it does not say which axis is which. "
        f"Give their order, most likely --axes {','.join(likely)}."
    )


def in_usual_order(data: Any, given: Order, sizes: dict[str, int]) -> Any:
    """``data`` as (trial, channel, time), from the order ``given`` or else from the axes' known ``sizes``."""
    if data.ndim != 3 or data.dtype.kind not in "fiu":
        return data
    order = given or _settle(data, sizes)
    return np.ascontiguousarray(data.transpose([order.index(axis) for axis in AXES]))
