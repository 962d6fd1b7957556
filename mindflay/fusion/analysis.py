"""The whole of `fuse`: scale the blocks, choose on held-out data, fit, and describe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from mindflay.accounts import WARNING_PREFIX
from mindflay.arrays import ArrayBackend
from mindflay.errors import DataError, UsageError
from mindflay.fusion import cautions, holdout, offsets
from mindflay.fusion.averaging import Averages
from mindflay.fusion.blocks import Block, require_alike, scale
from mindflay.fusion.contrast import Contrasting
from mindflay.fusion.fitting import Coupled, Solution, solve
from mindflay.fusion.model import Floats, Penalty, Stopping
from mindflay.fusion.result import describe_solution, with_contrast, with_search
from mindflay.fusion.search import Grid, search
from mindflay.limits import require_memory
from mindflay.options import Running
from mindflay.options.fusion import Fitting, Fusion
from mindflay.selection import time_slice


@dataclass(frozen=True)
class Problem:
    """``test`` blocks judge the fit. ``mask`` marks the columns that the generator may use, and ``start`` is
    a generator to begin from."""

    averages: Averages
    test: Sequence[Block] = ()
    mask: ArrayLike | None = None
    start: ArrayLike | None = None


def _generator_mask(block: Block, given: ArrayLike | None, options: Fusion) -> NDArray[np.bool_]:
    mask, n_conditions = np.ones(block.n_columns, dtype=bool), len(block.conditions)
    if (options.generator_tmin, options.generator_tmax) != (None, None):
        if block.time_unit != "s" or block.n_columns != n_conditions * len(block.times):
            raise UsageError("The generator's window is in seconds, but its columns have no times. Give --sfreq.")
        window = np.zeros(len(block.times), dtype=bool)
        window[time_slice(block.times, options.generator_tmin, options.generator_tmax)] = True
        mask = np.tile(window, n_conditions)
    if given is not None:
        marks = np.ravel(given)
        if marks.dtype != bool or block.n_columns not in (marks.size, n_conditions * marks.size):
            raise DataError(
                f"The mask has {marks.size} values of type {marks.dtype}. Give True or False for each of the "
                f"{block.n_columns} columns of the source, or for each time."
            )
        mask &= np.resize(marks, mask.shape)
    return mask


def _checked_start(given: ArrayLike, mask: NDArray[np.bool_], options: Fusion) -> Floats:
    start = np.array(given, dtype=np.float64, ndmin=2)
    start = start.reshape(-1, start.shape[-1])
    if len(start) not in (len(mask), mask.sum()) or [start.shape[1]] != options.sizes:
        raise DataError(
            f"The start has shape {np.shape(given)}. Give it {len(mask)} rows, or {mask.sum()} for the unmasked "
            f"columns alone, and a column for each of the {options.components} components."
        )
    start = start[mask] if len(start) == len(mask) else start
    if not (np.isfinite(start).all() and start.any(axis=0).all()):
        raise DataError("The start has a component that is zero throughout or not finite. Give it other weights.")
    if options.model != "spca" and (start < 0).any():
        raise DataError(f"The start has negative weights, which {options.model} does not allow. Give none below zero.")
    return start


def _require_room(blocks: Sequence[Block], n_columns: int, n_components: int) -> None:
    n_rows, n_samples = sum(len(block.channels) for block in blocks), blocks[0].values[:, 0].size
    if n_components > min(n_columns, n_samples):
        raise DataError(
            f"{n_components} components are more than the {min(n_columns, n_samples)} samples that the generator "
            "may use. Ask for fewer --components, or widen the times."
        )
    n_numbers = 5 * n_rows * (n_samples + n_columns) + 4 * min(n_rows, n_columns) ** 2
    require_memory(8 * n_numbers, "The decomposition", "Use fewer samples with --decimate, --tmin or --tmax.")


def decompose(
    problem: Problem, options: Fusion, fitting: Fitting, running: Running, backend: ArrayBackend
) -> xr.Dataset:
    """The result of `fuse`, with its notes and warnings as lines of ``attrs["notes"]``."""
    given = [*problem.averages.whole, *problem.test]
    require_alike(given, given[0])
    subtracts, notes = offsets.decide(given, options.baseline)
    if subtracts:
        test = list(map(offsets.without_baseline, problem.test))
        problem = replace(problem, averages=problem.averages.changed(offsets.without_baseline), test=test)
    averages, blocks = problem.averages, problem.averages.whole
    mask = _generator_mask(blocks[0], problem.mask, options)
    _require_room(blocks, int(mask.sum()), options.sizes[-1])
    start = None if problem.start is None else _checked_start(problem.start, mask, options)
    scaler, stopping = partial(scale, options=options, mask=mask), Stopping(fitting.tolerance, fitting.max_iterations)
    whole = [scaler(block) for block in blocks]
    coupled, grid, directional = Coupled(whole, options, backend), Grid.of(options, whole), options.model == "daa"
    split: holdout.Split | None
    if problem.test:
        split = holdout.split_by_test(whole, problem.test, scaler, directional)
    else:
        needed = prod(grid.shape) > 1
        split = holdout.split(
            averages, whole, scaler, kind=fitting.holdout, needed=needed, directional=directional, seed=running.seed
        )
    found = search(coupled, split, grid, stopping, backend, running.jobs) if split else None
    n_components, penalty = found.best if found else (grid.sizes[0], Penalty(float(grid.l1[0]), float(grid.l2[0])))

    def solver(model: Coupled, penalty: Penalty, start: Floats | None = None) -> Solution:
        first = model.model.start(n_components) if start is None else start
        return solve(model, first, penalty, stopping, fitting.restarts, running)

    solution = solver(coupled, penalty, start)
    result, doubts = describe_solution(coupled, solution, mask), list(cautions.of_solution(coupled, solution))
    if found:
        result = with_search(result, found)
        doubts += cautions.of_search(found)
    if options.mixing == "subject" and len(blocks[0].conditions) > 1:
        contrast = Contrasting(coupled, solution, mask, solver).best_for(averages, problem.test)
        result = with_contrast(result, contrast) if contrast else result
        doubts += cautions.of_contrast(contrast)
    notes += [WARNING_PREFIX + doubt for doubt in doubts]
    return result.assign_attrs(baseline_subtracted=int(subtracts), notes="\n".join(notes))
