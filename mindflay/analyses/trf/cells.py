"""``--by``: a subject's recording in each cell of some columns, and the cells' results as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from mindflay.analyses.trf.design import at_one_level
from mindflay.analyses.trf.duration import shortened, training_frames
from mindflay.analyses.trf.options import Validation
from mindflay.analyses.trf.pairing import Recording
from mindflay.analyses.trf.reporting import pending_names, pending_of_cell
from mindflay.data.accounts import merge_notes
from mindflay.data.results import lines
from mindflay.trials.cells import Cell, cell_masks, join_cells, require_filled

ATTENTION = "attention"
"""With two speakers, this stands for a column with the levels attended and ignored."""


def _one_stream(recording: Recording, level: str) -> Recording:
    """The recording with only the attended, or only the ignored, speech as its stimulus."""
    trials = []
    for first, second, is_second in zip(*at_one_level(recording.speakers), recording.second_attended, strict=True):
        trials.append(np.where(is_second == (level == "attended"), second, first))
    return replace(
        recording, stimulus=replace(recording.stimulus, trials=trials), speakers=(), rivals=recording.speakers
    )


def _split(recording: Recording, by: Sequence[str]) -> dict[Cell, Recording]:
    by_stream = bool(recording.speakers) and ATTENTION in by
    columns = [name for name in by if not (by_stream and name == ATTENTION)]
    masks = cell_masks(recording.epochs, columns)
    require_filled(masks)
    cells = {cell: recording.take(np.flatnonzero(mask).tolist()) for cell, mask in masks.items()}
    if not by_stream:
        return cells
    return {
        Cell((*cell.columns, ATTENTION), (*cell.levels, level)): _one_stream(part, level)
        for cell, part in cells.items()
        for level in ("attended", "ignored")
    }


def recordings_by_cell(recording: Recording, by: Sequence[str], validation: Validation) -> dict[Cell, Recording]:
    """Each cell's recording. All have as much data to learn from as the shortest, or ``--duration``."""
    cells = _split(recording, by) if by else {Cell(): recording}
    reason = "beyond --duration"
    if len(cells) > 1 and validation.duration is None:
        fewest = min(training_frames(part, validation) for part in cells.values())
        validation = replace(validation, duration=max(fewest, 1) / (recording.epochs.sfreq or 1))
        reason = "beyond the duration of the shortest cell"
    for cell, part in cells.items():
        with cell.named_in_errors():
            cells[cell] = shortened(part, validation, reason)
    return cells


def joined(results: Mapping[Cell, xr.Dataset]) -> xr.Dataset:
    """One subject's result. The cells' pending moments differ in size, and so stay apart."""
    parts = [result.drop_vars(pending_names(result)) for result in results.values()]
    if len(parts) > 1:
        parts = list(xr.align(*parts, join="outer", exclude=["trial"], copy=False))
    whole = join_cells(dict(zip(results, parts, strict=True)))
    for index, result in enumerate(results.values()):
        whole = whole.assign(pending_of_cell(result, index))
    notes = merge_notes({str(cell): lines(result, "notes") for cell, result in results.items()})
    return whole.assign_attrs(notes="\n".join(notes))
