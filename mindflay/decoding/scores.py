"""The results of `decode` and `generalize`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from mindflay.accounts import WARNING_PREFIX
from mindflay.decoding.analysis import (
    TRIAL_NUMBER,
    Job,
    design_of,
    engine_for,
    fitted_to,
    fitting_notes,
    select_for_decoding,
    time_coordinate,
    trial_counts,
)
from mindflay.decoding.design import TESTS, combined
from mindflay.decoding.engine import DecisionLog, Engine, Measures, Totals
from mindflay.decoding.folds import choose_scheme
from mindflay.decoding.metrics import METRICS, Fold
from mindflay.decoding.permutations import permuted_draws, shuffles_of_one_draw
from mindflay.decoding.plans import Plan
from mindflay.decoding.quality import measure_spread
from mindflay.epochs import Epochs, describe_times, join_trials, same_times
from mindflay.errors import DataError, about, listing
from mindflay.limits import require_memory
from mindflay.neighbours import channel_neighbours
from mindflay.results import require_same_classes
from mindflay.selection import column_codes

_LEAST_FOR_SHARED_SHRINKAGE = 20
"""Training trials in each class from which LDA's shrinkage hardly depends on a shuffle."""


def _null(engine: Engine, plan: Plan, measures: Measures, numbers: range) -> Totals:
    layout, learner = plan.draws[0].layout, engine.learner
    ample = layout.train.sum(axis=1).min() >= _LEAST_FOR_SHARED_SHRINKAGE * layout.n_classes
    reuses = not learner.plugin and (learner.task.model == "ridge" or (learner.task.model == "lda" and ample))
    if reuses and (truths := shuffles_of_one_draw(plan, numbers)) is not None:
        return engine.score_shuffles(plan.draws[0], truths, measures)
    return engine.score(permuted_draws(plan, numbers), measures, len(numbers), plan.n_repeats)


def _measured(engine: Engine, plan: Plan, job: Job, log: DecisionLog | None = None) -> xr.Dataset:
    """The score and whatever else was asked for, each with a ``fold`` dimension."""
    scoring = job.settings.scoring
    metric, times = METRICS[str(scoring.metric)], ("train_time", "test_time") if engine.across else ("time",)
    pairs = {"confusion": ("class", "predicted"), "distance": ("class", "other_class")}
    measures: Measures = {"score": metric.score}
    measures |= {"confusion": Fold.confusion} if scoring.confusion else {}
    measures |= {"distance": Fold.distances} if scoring.metric == "crossnobis" else {}
    found = engine.score(plan.draws, measures, 1, plan.n_repeats, log)
    names = {"score": metric.long_name, "confusion": "share of the class's trials", "distance": metric.long_name}
    result = xr.Dataset(
        {name: (("fold", *times, *pairs.get(name, ())), found[name][0], {"long_name": names[name]}) for name in found},
        {pairs[name][1]: np.array(plan.design.classes, dtype=object) for name in found if name in pairs},
    )
    if job.permutations:
        null = _null(engine, plan, {"score": metric.score}, job.permutations)["score"]
        result["null"] = ("permutation", "fold", *times), null, {"long_name": metric.long_name}
    return result.transpose(..., *times)


def _searchlight(engine: Engine, plan: Plan, job: Job, epochs: Epochs) -> xr.Dataset:
    neighbourhoods = channel_neighbours(epochs.channels) | np.eye(len(epochs.channels), dtype=bool)
    parts = [
        _measured(fitted_to(replace(engine, features=engine.features.channels(np.flatnonzero(near))), plan), plan, job)
        for near in neighbourhoods
    ]
    return xr.concat(parts, "channel").assign_coords(epochs.channels.to_coords()).transpose(..., "channel", "time")


def _decisions(values: NDArray[np.float64], plan: Plan, epochs: Epochs, trials: NDArray[np.bool_]) -> xr.Dataset:
    """``decision(trial, [class,] time)`` and each trial's ``truth``: its class's index, or its target."""
    design = plan.design
    trials = trials & (design.pools & TESTS > 0)
    values = values[trials]
    truth = design.labels.astype(float) if design.targets is None else design.targets
    decision = (("trial", "class", "time"), values) if values.shape[1] > 1 else (("trial", "time"), values[:, 0])
    numbers = epochs.trials[TRIAL_NUMBER].to_numpy()[design.rows[trials]]
    return xr.Dataset({"decision": decision, "truth": ("trial", truth[trials])}, {"trial": numbers}).sortby("trial")


def _quality(engine: Engine, plan: Plan, epochs: Epochs, trials: NDArray[np.bool_]) -> dict[str, Any]:
    """Signal and noise at each step: the root mean square over its window."""
    labels = np.full(len(epochs), -1)
    labels[plan.design.rows[trials]] = plan.design.labels[trials]
    spread, window = measure_spread(epochs, labels), np.ones(engine.features.width) / engine.features.width
    curves = {"noise": spread.noise()} | ({"signal": spread.signal()} if plan.design.targets is None else {})
    return {name: ("time", np.sqrt(np.convolve(c.values**2, window, "valid")), c.attrs) for name, c in curves.items()}


def _cross_validate(epochs: Epochs, plan: Plan, job: Job, across: bool) -> list[xr.Dataset]:
    """One result, or one for each subject of a pooled study."""
    assert plan.scheme is not None
    settings, design, by_subject = job.settings, plan.design, job.settings.validation.leave_subject_out
    n_maps = (1 + settings.scoring.permutations + settings.scoring.confusion * len(design.classes) ** 2) * (
        len(epochs.channels) if settings.mapping.searchlight else 1
    )
    require_memory(
        32.0 * n_maps * len(epochs.times) ** (1 + across) * (plan.scheme.n_folds if by_subject else 1),
        "The result",
        "Use --decimate, a shorter time range or fewer --permutations.",
    )
    engine = engine_for(epochs, plan, job, across=across, by_fold=by_subject)
    log = DecisionLog(len(design.rows), len(design.classes), engine.n_steps) if settings.mapping.decisions else None
    searches = settings.mapping.searchlight
    measured = _searchlight(engine, plan, job, epochs) if searches else _measured(engine, plan, job, log)
    folds, decisions, results = plan.scheme.assign(design), log.means() if log else None, []
    for fold in range(measured.sizes["fold"]):
        trials = folds == fold if by_subject else folds >= 0
        counts = trial_counts(plan, trials, settings.validation.has_two_sides)
        result = measured.isel(fold=fold).merge(counts).assign(_quality(engine, plan, epochs, trials))
        result["validation"] = (), np.array(plan.scheme.describe(), dtype=object)
        if decisions is not None:
            result = result.merge(_decisions(decisions, plan, epochs, trials))
        for name in ("time", "train_time", "test_time")[: 3 if across else 1]:
            result = result.assign_coords(time_coordinate(name, engine.features.times, epochs))
        chance = METRICS[str(settings.scoring.metric)].chance(len(design.classes))
        notes = "\n".join(fitting_notes(engine))
        results.append(result.assign_attrs(metric=settings.scoring.metric, chance=chance, notes=notes))
    return results


def _with_notes(result: xr.Dataset, notes: Sequence[str]) -> xr.Dataset:
    return result.assign_attrs(notes="\n".join([*notes, *result.attrs["notes"].splitlines()]))


def _pool(parts: Sequence[Epochs], sources: Sequence[str]) -> tuple[Epochs, list[str]]:
    """Join selected epochs on the channels that all of them have."""
    names = dict.fromkeys(name for part in parts for name in part.channels.names)
    common = [name for name in names if all(name in part.channels.names for part in parts)]
    if not common:
        raise DataError(f"No good channel is shared by {listing(sources)}. Give recordings of the same sensors.")
    for part, source in zip(parts, sources, strict=True):
        if not same_times(part.times, parts[0].times):
            raise DataError(
                f"{source} has {describe_times(part.times)}, but {sources[0]} has {describe_times(parts[0].times)}. "
                "Bring them to one time axis with --tmin and --tmax, or resample them."
            )
    unshared = [name for name in names if name not in common]
    notes = [f"Channels left out, because not all inputs have them: {listing(unshared)}."] if unshared else []
    return join_trials([part.pick(common) for part in parts], sources), notes


def decode_subject(epochs: Epochs, job: Job, across: bool, tested: Epochs | None = None) -> xr.Dataset:
    """Cross-validate within ``epochs``, or train on them and test on ``tested``."""
    epochs, notes = select_for_decoding(epochs, job)
    is_test = None
    if tested is not None:
        with about("--test"):
            tested, test_notes = select_for_decoding(replace(tested, quota=epochs.quota), job)
        is_test = np.arange(len(epochs) + len(tested)) >= len(epochs)
        epochs, pool_notes = _pool([epochs, tested], ["the training data", "--test"])
        notes += test_notes + pool_notes
    design, design_notes = design_of(epochs, job, is_test)
    scheme, scheme_notes = choose_scheme(epochs, design, job.settings.validation)
    (result,) = _cross_validate(epochs, Plan(design, scheme, job.settings.sampling, job.running.seed), job, across)
    return _with_notes(result, notes + design_notes + scheme_notes)


def _subject_quotas(parts: Sequence[Epochs], job: Job) -> tuple[int, ...]:
    """Each subject is a test fold, so each must be decodable by itself, into the same classes."""
    designs = []
    for part in parts:
        with about(part.subject):
            designs.append(design_of(part, job)[0])
        require_same_classes(designs[0].classes, designs[-1].classes, (parts[0].subject, part.subject))
    return tuple(design.quotas[0] for design in designs)


def decode_across_subjects(subjects: Sequence[tuple[Epochs, list[str]]], job: Job, across: bool) -> list[xr.Dataset]:
    """Test on each subject a model trained on the others. ``subjects`` come from `select_for_decoding`."""
    names = [epochs.subject for epochs, _ in subjects]
    if len(names) < 2:
        raise DataError("--leave-subject-out needs at least two subjects. Give more files.")
    require_memory(3.0 * sum(e.data.nbytes for e, _ in subjects), "The pooled study", "Use --decimate or --channels.")
    parts = [replace(epochs, metadata=epochs.metadata.assign(subject=epochs.subject)) for epochs, _ in subjects]
    quotas = _subject_quotas(parts, job)
    pooled, notes = _pool(parts, names)
    design, design_notes = design_of(pooled, job)
    owners = column_codes(pooled, "subject", design.rows)
    design = replace(design, levels=combined(design.levels, owners), sources=owners, quotas=quotas)
    scheme, _ = choose_scheme(pooled, design, job.settings.validation)
    if scheme.n_folds != len(names):
        raise DataError("Some subjects share trials, so they cannot be held out in turn. Give each recording once.")
    results = _cross_validate(pooled, Plan(design, scheme, job.settings.sampling, job.running.seed), job, across)
    shared = f"{WARNING_PREFIX}Subjects share training data, so a group test of these scores can be too liberal."
    return [
        _with_notes(result, [*own_notes, *notes, *design_notes, shared])
        for result, (_, own_notes) in zip(results, subjects, strict=True)
    ]
