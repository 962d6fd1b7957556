"""The results of `decode` and `generalize`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.decoding.decisions import decision_variables
from mindflay.analyses.decoding.engine import DecisionLog, Engine, Measures
from mindflay.analyses.decoding.job import (
    COMPARED_ON,
    Job,
    describe_plan,
    design_of,
    engine_for,
    fitted_to,
    note_unconverged,
    select_for_decoding,
    time_coordinate,
    trial_counts,
)
from mindflay.analyses.decoding.metrics import METRICS, Fold
from mindflay.compute.arrays import Floats, Mask
from mindflay.compute.limits import require_memory
from mindflay.data.accounts import concerning
from mindflay.data.description import testable
from mindflay.data.epochs import Epochs
from mindflay.data.neighbours import channel_neighbours
from mindflay.data.results import require_same_classes
from mindflay.errors import DataError, about
from mindflay.trials.class_noise import measure_class_noise
from mindflay.trials.design import TESTS, Design, pooled_design
from mindflay.trials.drift import detrended
from mindflay.trials.folds import choose_scheme, subject_scheme
from mindflay.trials.permutations import Permutations
from mindflay.trials.plans import Plan
from mindflay.trials.pooling import pool_sides, pool_subjects
from mindflay.trials.quality import measure_spread

_LEAST_FOR_SHARED_SHRINKAGE = 20
"""Training trials in each class from which LDA's shrinkage hardly depends on a shuffle."""
_UNEQUATED = (
    "Its classes were not equated in size, which alone lifts this score above chance. Decode without --no-floor."
)


def _shares_factorisations(engine: Engine, plan: Plan) -> bool:
    layout, learner = plan.draws[0].layout, engine.learner
    is_ample = layout.train.sum(axis=1).min() >= _LEAST_FOR_SHARED_SHRINKAGE * layout.n_classes
    return not learner.plugin and (learner.task.model == "ridge" or (learner.task.model == "lda" and is_ample))


def _null(engine: Engine, plan: Plan, job: Job, score: Floats) -> Floats:
    """(permutation, …) scores of permuted labels, and NaN once the distinct arrangements have run out."""
    measures = {"score": METRICS[str(job.settings.scoring.metric)].score}
    permutations = Permutations(plan, job.permutations, job.settings.validation.leave_subject_out)
    null = np.full((len(job.permutations), *score.shape), np.nan)
    truths = permutations.on_the_same_draws() if _shares_factorisations(engine, plan) else None
    if truths is None:
        return engine.score(permutations.draws(), measures, len(null), plan.n_repeats).get("score", null)
    # A shared factorisation is blind to the labels, and so a slightly different estimator. The real labels are fitted
    # by it too, and the null keeps its distance from them.
    blind = engine.score_shuffles(plan.draws, np.vstack([plan.design.truth, truths]), measures)["score"]
    null[: len(truths)] = blind[1:] + (score - blind[0])
    return null


def _measured(engine: Engine, plan: Plan, job: Job, log: DecisionLog | None = None) -> xr.Dataset:
    """The score and whatever else was asked for, each with a ``fold`` dimension."""
    scoring = job.settings.scoring
    metric = METRICS[str(scoring.metric)]
    times = ("train_time", "test_time") if engine.across else ("time",)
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
        null = _null(engine, plan, job, found["score"][0])
        result["null"] = ("permutation", "fold", *times), null, {"long_name": metric.long_name}
    return result.transpose(..., *times)


def _searchlight(engine: Engine, plan: Plan, job: Job, epochs: Epochs) -> xr.Dataset:
    neighbourhoods = channel_neighbours(epochs.channels) | np.eye(len(epochs.channels), dtype=bool)
    parts = [
        _measured(fitted_to(replace(engine, features=engine.features.channels(np.flatnonzero(near))), plan), plan, job)
        for near in neighbourhoods
    ]
    return xr.concat(parts, "channel").assign_coords(epochs.channels.to_coords()).transpose(..., "channel", "time")


def _quality(engine: Engine, design: Design, epochs: Epochs, trials: Mask) -> dict[str, Any]:
    """Signal and noise at each step: the root mean square over its window."""
    labels = np.full(len(epochs), -1)
    labels[design.rows[trials]] = design.labels[trials]
    spread = measure_spread(epochs, labels)
    window = np.ones(engine.features.width) / engine.features.width
    curves = {"noise": spread.noise()} | ({"signal": spread.signal()} if design.targets is None else {})
    return {name: ("time", np.sqrt(np.convolve(c.values**2, window, "valid")), c.attrs) for name, c in curves.items()}


def _described(result: xr.Dataset, plan: Plan, job: Job) -> xr.Dataset:
    settings = job.settings
    metric = METRICS[str(settings.scoring.metric)]
    chance = metric.chance(len(plan.design.classes))
    is_biased = np.ptp(result["n_trials"].values) > 0 and (
        settings.counts_sides_of_a_boundary or settings.sampling.averaging
    )
    chances = {"score": chance, "distance": 0.0}
    for name in chances.keys() & result.keys():
        result[name].attrs |= testable(
            result[name].values,
            chances[name],
            tail="greater",
            plan=COMPARED_ON,
            noise="noise",
            null="null" if name == "score" and "null" in result else None,
            dependent=settings.validation.leave_subject_out,
        )
        if is_biased and not settings.sampling.floor:
            result[name].attrs["untestable"] = _UNEQUATED
    return result.assign_attrs(metric=settings.scoring.metric, chance=chance)


def _require_room(epochs: Epochs, job: Job, n_classes: int, n_results: int, across: bool) -> None:
    settings = job.settings
    n_maps = 1 + (settings.scoring.permutations or 0) + settings.scoring.confusion * n_classes**2
    n_points = len(epochs.times) ** (1 + across) * (len(epochs.channels) if settings.mapping.searchlight else 1)
    remedy = "Use --decimate, a shorter time range or fewer --permutations."
    require_memory(32.0 * n_maps * n_points * n_results, "The result", remedy)


def _cross_validate(epochs: Epochs, plan: Plan, job: Job, across: bool) -> list[xr.Dataset]:
    """One result, or one for each subject of a pooled study."""
    assert plan.scheme is not None
    settings, design = job.settings, plan.design
    by_subject = settings.validation.leave_subject_out
    _require_room(epochs, job, len(design.classes), plan.scheme.n_folds if by_subject else 1, across)
    engine = engine_for(epochs, plan, job, plan.scheme.covariates, across=across, by_fold=by_subject)
    log = DecisionLog(len(design.rows), len(design.classes), engine.n_steps) if settings.mapping.decisions else None
    if settings.mapping.searchlight:
        measured = _searchlight(engine, plan, job, epochs)
    else:
        measured = _measured(engine, plan, job, log)
    note_unconverged(engine)
    for name in ("time", "train_time", "test_time") if across else ("time",):
        measured = measured.assign_coords(time_coordinate(name, engine.features.times, epochs))
    decisions = log.means() if log else None
    results = []
    for fold in range(measured.sizes["fold"]):
        trials = (design.sources == fold) | (not by_subject)
        result = measured.isel(fold=fold).merge(trial_counts(plan, trials, settings.validation.has_two_sides))
        result = result.assign(_quality(engine, design, epochs, trials))
        result["validation"] = (), np.array(plan.scheme.describe(), dtype=object)
        if settings.checks_class_noise:
            result = result.assign(measure_class_noise(epochs, design.rows[trials], design.labels[trials]))
        if decisions is not None:
            tested = trials & (design.pools & TESTS > 0)
            result = result.merge(
                decision_variables(decisions[tested], epochs, design.rows[tested], design.truth[tested])
            )
        results.append(_described(result.assign_coords(describe_plan(plan, engine, job, trials)), plan, job))
    return results


def decode_subject(epochs: Epochs, job: Job, across: bool, tested: Epochs | None = None) -> xr.Dataset:
    """Cross-validate within ``epochs``, or train on them and test on ``tested``."""
    epochs = select_for_decoding(epochs, job)
    is_test = None
    if tested is not None:
        with about("--test"):
            tested = select_for_decoding(replace(tested, quota=epochs.quota), job)
        is_test = np.arange(len(epochs) + len(tested)) >= len(epochs)
        epochs = pool_sides(epochs, tested)
    design = design_of(epochs, job, is_test)
    if job.settings.validation.guards_against_drift:
        design.require_separable_from_drift()
    plan = Plan(design, choose_scheme(epochs, design, job.settings.validation), job.settings.sampling, job.running.seed)
    plan.list_undrawn(epochs)
    (result,) = _cross_validate(epochs, plan, job, across)
    return result


def _prepared(subject: Epochs, job: Job) -> tuple[Epochs, Design]:
    """Each subject is a test fold, so each must be decodable by itself.

    Drift that the subjects share would move all their scores together. So it is removed from the test side too, which
    leaks nothing here: each subject's own is fitted, without the labels.
    """
    with about(subject.subject), concerning(subject=subject.subject):
        design = design_of(subject, job)
        if not job.settings.validation.guards_against_drift:
            return subject, design
        design.require_separable_from_drift()
    data = subject.data.copy()
    data[design.rows] = detrended(data[design.rows], design.covariates())
    return replace(subject, data=data), design


def decode_across_subjects(subjects: Sequence[Epochs], job: Job, across: bool) -> list[xr.Dataset]:
    """Test on each subject a model trained on the others. ``subjects`` come from `select_for_decoding`."""
    if len(subjects) < 2:
        raise DataError("--leave-subject-out needs at least two subjects. Give more files.")
    require_memory(
        4.0 * sum(each.data.nbytes for each in subjects), "The pooled study", "Use --decimate or --channels."
    )
    subjects, designs = zip(*(_prepared(subject, job) for subject in subjects), strict=True)
    for subject, design in zip(subjects, designs, strict=True):
        require_same_classes(designs[0].classes, design.classes, (subjects[0].subject, subject.subject))
    design = pooled_design(designs, [len(subject) for subject in subjects])
    pooled = pool_subjects(subjects)
    plan = Plan(design, subject_scheme(design, job.settings.validation), job.settings.sampling, job.running.seed)
    for index, subject in enumerate(subjects):
        with concerning(subject=subject.subject):
            plan.list_undrawn(pooled, design.sources == index)
    return _cross_validate(pooled, plan, job, across)
