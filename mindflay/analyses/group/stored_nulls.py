"""The nulls that results store: one subject's own, or the joint null of subjects who share training data."""

import numpy as np

from mindflay.analyses.group.designs import StoredNull
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.sample import Sample, flattened
from mindflay.compute.arrays import Floats, Mask
from mindflay.errors import DataError, listing

_DECIMALS = 6
_TELLING_POINTS = 5
"""Maps that agree at so many varying points come from the same arrangement of labels. Fewer can tie by chance."""
_MORE_BLOCKS = "Test a group of subjects against chance, or record more runs or blocks of each class."


def _first_copies(maps: Floats) -> tuple[list[int], list[int]]:
    """The row at which each distinct map first appears, and how many rows hold it."""
    rows_by_map: dict[bytes, list[int]] = {}
    for row, values in enumerate(maps):
        rows_by_map.setdefault((values.round(_DECIMALS) + 0.0).tobytes(), []).append(row)
    return [rows[0] for rows in rows_by_map.values()], [len(rows) for rows in rows_by_map.values()]


def _usable(scores: Floats, null: Floats, whose: str) -> Floats:
    """The (permutation, point) null without its padding, and with each other arrangement once."""
    null = null[np.isfinite(null).all(axis=1)]
    if not len(null):
        raise DataError(f"{whose} has no stored null. Run decode with --permutations, such as 100.")
    n_varying = np.count_nonzero(np.ptp(null, axis=0).round(_DECIMALS))
    if len(null) > 1 and not n_varying:
        raise DataError(
            f"The stored null of {whose} is frozen: all {len(null)} permutations gave the same scores, as they do "
            f"when each class has a run of its own. {_MORE_BLOCKS}"
        )
    if n_varying < _TELLING_POINTS:
        return null
    maps = np.vstack([scores, null])
    return np.asarray(maps[_first_copies(maps)[0][1:]])


def _require_trusted(sample: Sample) -> None:
    if sample.null is not None and (reason := sample.null.attrs.get("untestable")):
        raise DataError(f"The stored null cannot be used. {reason}")


def subject_nulls(sample: Sample, included: Mask) -> list[Floats]:
    """Each subject's (permutation, point) null."""
    _require_trusted(sample)
    scores = flattened(sample.data, included)
    if sample.null is None:
        return [_usable(scores[0], scores[:0], sample.names[0])]
    return [_usable(scores[i], flattened(sample.null[i], included), name) for i, name in enumerate(sample.names)]


def _require_reach(design: StoredNull, null: Floats, n_stored: int, whose: str, correction: Correction) -> None:
    """Refuse a null that cannot give p ≤ α, whatever the scores."""
    n_maps = len(null) + 1
    counts = _first_copies(null)[1]
    smallest = max(design.schedule(correction.permutations, 0).smallest_p, min(counts, default=1) / n_maps)
    if smallest <= correction.alpha:
        return
    needed = int(np.ceil(1 / correction.alpha))
    if design.is_complete or len(counts) < n_stored:
        cause, remedy = f"its labels have only {max(len(counts), 1) + 1} distinct arrangements", _MORE_BLOCKS
    elif n_maps < needed:
        cause, remedy = f"it holds {len(null)} permutations", f"Store more with --permutations, at least {needed}."
    else:
        cause, remedy = f"only {correction.permutations} are used", "Raise this test's --permutations."
    raise DataError(
        f"The stored null of {whose} cannot reach p ≤ {correction.alpha:g}: {cause}, so the smallest attainable p "
        f"is {smallest:.3g}. {remedy}"
    )


def stored_null_design(sample: Sample, included: Mask, correction: Correction) -> StoredNull:
    """The subjects' mean score against their mean null, permutation by permutation."""
    _require_trusted(sample)
    whose = listing(sample.names, 3)
    if sample.null is None:
        raise DataError(
            "The subjects share training data, so their scores are not independent, and only their joint null can "
            "test them. Run the analysis again with --permutations, such as 200, and test its whole result."
        )
    scores = flattened(sample.data, included).mean(axis=0)
    stored = flattened(sample.null.mean("subject", skipna=False), included)
    null = _usable(scores, stored, whose)
    design = StoredNull(scores, null, is_complete=bool(sample.null.attrs.get("exhaustive")))
    _require_reach(design, null, int(np.isfinite(stored).all(axis=1).sum()), whose, correction)
    return design
