"""False positives, power and refusals of whole decoding pipelines, on real EEG noise.

python benchmarks/error_rates.py pipelines [STUDIES [null|groups|power|refusals|spread ...]]

A study is 12 subjects of 120 trials, 8 channels and 3 times. Many studies lie side by side along the time axis of
one analysis, and are cut apart for the test.
"""

import logging
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, replace
from itertools import product

import numpy as np
from real_noise import consecutive_trials
from scipy.stats import binom

import mindflay

N_CHANNELS, N_TIMES = 8, 3
STUDIES_AT_ONCE = 50

logging.getLogger("mindflay").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Case:
    """``ratio`` is the first class's share of trials beside each other's, and ``gain`` its noise."""

    command: str = "decode"
    order: str = "random"
    drift: str = "none"
    runs: int = 1
    ratio: int = 1
    gain: float = 1.0
    metric: str = "auc"
    n_classes: int = 2
    n_trials: int = 120
    n_subjects: int = 12
    effect: float = 0.0
    noise: float = 1.0


def labels_of(case, rng):
    """One subject's classes in recording order."""
    sizes = np.array([case.ratio] + [1] * (case.n_classes - 1))
    shuffled = rng.permutation(np.repeat(np.arange(case.n_classes), case.n_trials * sizes // sizes.sum()))
    if case.order == "random":
        return shuffled
    if case.order == "trending":  # From about 30% to 70%.
        return np.sort(shuffled)[
            np.argsort(np.argsort(np.linspace(0, 1, len(shuffled)) + rng.normal(size=len(shuffled))))
        ]
    if case.order == "sticky":  # Repeats are commoner than chance, but seldom enough so to count as blocks.
        labels = shuffled.copy()
        for trial in np.flatnonzero(rng.random(len(labels)) < 0.2):
            labels[trial] = labels[trial - 1]
        return labels
    if case.order == "blocks":
        return np.repeat(rng.permutation(np.sort(shuffled)[::6]), 6)
    pattern = np.array([ord(letter) - ord("A") for letter in case.order])
    lengths = sizes[pattern] / np.bincount(pattern)[pattern]
    return np.repeat(pattern, (case.n_trials * lengths / lengths.sum()).astype(int))


def drift_of(case, rng, runs, n_studies, shared):
    """(trial, channel, study). ``shared`` is the topography of the drift that all subjects have."""
    shape = (len(runs), N_CHANNELS, n_studies)
    progress = np.linspace(-0.5, 0.5, len(runs))[:, None, None]
    if case.drift == "trend":  # Changes by about two SDs of the noise over the session.
        return progress * (2 * rng.normal(size=shape[1:]) + shared)
    if case.drift == "walk":  # As does this, and each run has an offset.
        steps = 2 * rng.normal(size=shape) / np.sqrt(len(runs))
        return steps.cumsum(axis=0) + 0.5 * rng.normal(size=(runs.max() + 1, *shape[1:]))[runs]
    return np.zeros(shape)


def subjects_of(case, rng, n_studies, prefix="s"):
    shared, topography = np.random.default_rng(0).normal(size=(2, N_CHANNELS, n_studies))
    subjects = []
    for index in range(case.n_subjects):
        labels = labels_of(case, rng)
        runs = np.arange(len(labels)) * case.runs // len(labels)
        data = case.noise * consecutive_trials(rng, n_studies, len(labels), N_CHANNELS, N_TIMES)
        data *= np.where(labels == 0, case.gain, 1)[:, None, None]
        slow = drift_of(case, rng, runs, n_studies, shared) + case.effect * (labels == 1)[:, None, None] * np.sign(
            topography
        )
        data += np.repeat(slow, N_TIMES, axis=2)
        metadata = {"run": runs, "block": np.arange(len(labels)) // 6}
        epochs = mindflay.Epochs.from_arrays(
            10 * data, labels, sfreq=16, types="eeg", units="uV", metadata=metadata, subject=f"{prefix}{index}"
        )
        subjects.append(replace(epochs, trials=epochs.trials.assign(onset=64 * np.arange(len(labels)))))
    return subjects


def analysed(case, subjects, **options):
    """What the command of a case hands to the test."""
    if case.command in ("contrast", "trials"):
        return subjects
    floored = mindflay.floor(subjects, jobs=1)
    options["jobs"] = 1
    if case.command == "patterns":
        return mindflay.patterns(floored, **options)
    options |= {
        "average": {"average": True},
        "erplab": {"preset": "erplab", "repeats": 10},
        "across subjects": {"leave_subject_out": True},
        "one subject": {"permutations": 39},
    }.get(case.command, {})
    return mindflay.decode(floored, metric=case.metric, **options)


def one_study(result, index):
    times = slice(index * N_TIMES, (index + 1) * N_TIMES)
    return [subject.crop(times) for subject in result] if isinstance(result, list) else result.isel(time=times)


def is_significant(source, **options):
    """None if the test is refused."""
    try:
        tested = mindflay.cluster_test(source, permutations=400, jobs=1, **options)
    except mindflay.MindflayError:
        return None
    return bool(tested["p_value"].min() <= 0.05)


def outcomes(case, n_studies, **options):
    """`is_significant` for each study. The same case always gets the same data."""
    rng = np.random.default_rng(zlib.crc32(repr(case).encode()))
    if case.command in ("one subject", "trials"):
        case = replace(case, n_subjects=1)
    at_once = min(n_studies, 5 if case.n_subjects == 1 else STUDIES_AT_ONCE)
    testing = {"adjacency": "none"} if case.command in ("patterns", "contrast", "trials") else {}
    testing |= {"contrast": "1,0"} if case.command in ("contrast", "trials") else {}
    if testing.get("contrast") and options.pop("groups", None):
        testing["detrend"] = False
    found = []
    for _ in range(n_studies // at_once):
        subjects = subjects_of(case, rng, at_once)
        try:
            if case.command == "generalize":
                studies = [mindflay.floor(one_study(subjects, index), jobs=1) for index in range(at_once)]
                found += [is_significant(mindflay.generalize(study, metric=case.metric, jobs=1)) for study in studies]
                continue
            result = analysed(case, subjects, **options)
        except mindflay.DataError:
            found += [None] * at_once
        else:
            found += [is_significant(one_study(result, index), **testing) for index in range(at_once)]
    return found


def group_outcomes(cases, n_studies):
    """Two groups with the same effect, floored and analysed together, and then compared."""
    rng = np.random.default_rng(zlib.crc32(repr(cases).encode()))
    options = {"adjacency": "none"} if cases[0].command == "patterns" else {}
    found = []
    for _ in range(n_studies // STUDIES_AT_ONCE):
        first, second = (subjects_of(case, rng, STUDIES_AT_ONCE, name) for case, name in zip(cases, "ab", strict=True))
        result = analysed(cases[0], first + second)
        is_first = np.array([name.startswith("a") for name in result["subject"].values])
        groups = {"a": result.isel(subject=is_first), "b": result.isel(subject=~is_first)}
        for index in range(STUDIES_AT_ONCE):
            study = {name: one_study(group, index) for name, group in groups.items()}
            found.append(is_significant(study, design="independent", **options))
    return found


def null_cases():
    """Every command, order and drift, with the runs, counts, noise and metric varied among them."""
    commands = ("decode", "average", "erplab", "patterns", "across subjects", "contrast", "one subject", "trials")
    orders = ("random", "trending", "sticky", "blocks", "ABAB", "ABBA", "ABABABAB")
    rng = np.random.default_rng(0)
    for command, order, drift in product(commands, orders, ("none", "trend", "walk")):
        scores = command not in ("patterns", "contrast", "trials")
        metric = "accuracy" if command == "erplab" or (scores and rng.random() < 0.3) else "auc"
        gain = float(rng.choice([1, 1, 2])) if metric == "auc" else 1.0
        yield Case(command, order, drift, int(rng.choice([1, 2, 4])), int(rng.choice([1, 3])), gain, metric)
    for order in ("random", "trending", "ABAB"):
        yield Case("generalize", order, "walk")
    for command in ("decode", "patterns", "across subjects", "one subject", "trials"):
        yield Case(command, "AB")
    for gain, n_classes, metric in product((1.05, 1.1, 1.5, 2.0), (2, 4), ("auc", "accuracy")):
        yield Case("decode", gain=gain, metric=metric, n_classes=n_classes)
    for gain in (1.05, 1.1, 1.5):
        yield Case("erplab", gain=gain, metric="accuracy")


def group_cases():
    usual = Case(effect=0.15, n_subjects=16)
    differences = [{}, {"n_trials": 240}, {"runs": 6}, {"ratio": 3}, {"order": "ABAB"}, {"order": "blocks"}]
    differences += [{"noise": 1.1}, {"noise": 1.3}]
    for command, difference in product(("decode", "average", "patterns"), differences):
        first = replace(usual, command=command, runs=2)
        yield first, replace(first, **difference)
    yield replace(usual, order="ABBA"), replace(usual, order="ABAB")
    yield replace(usual, order="blocks"), replace(usual, order="blocks", runs=4)


def rate(found):
    """The share of the accepted studies that are significant, and their number."""
    accepted = [each for each in found if each is not None]
    return (np.mean(accepted) if accepted else 0.0), len(accepted)


def report_rates(pool, function, cases, n_studies):
    """Print each case, and return whether any exceeds 5% by more than valid tests would in 1 run of 20."""
    rates, too_high = [], False
    for case, found in zip(cases, pool.map(function, cases, [n_studies] * len(cases)), strict=True):
        share, n_accepted = rate(found)
        exceeds = round(share * n_accepted) > binom.isf(0.05 / len(cases), max(1, n_accepted), 0.05)
        too_high |= exceeds
        rates += [share] * (n_accepted >= n_studies / 2)
        described = " against ".join(" ".join(map(str, astuple(each))) for each in np.ravel(case))
        print(f"| {described} | {share:.3f} of {n_accepted}{' (too high)' * int(exceeds)} |", flush=True)
    print(f"\n{len(rates)} of {len(cases)} cases are accepted: mean {np.mean(rates):.4f}, highest {max(rates):.3f}.\n")
    return too_high


def power_pair(case, n_studies):
    return [rate(outcomes(case, n_studies, **options))[0] for options in ({}, {"groups": "none"})]


def report_power(pool, n_studies):
    """Effects are sized to be found in half to four fifths of the studies, where power is lost fastest."""
    cases = [
        Case(command, runs=runs, n_trials=n_trials, effect=size / np.sqrt(n_trials))
        for command, size in (("decode", 0.66), ("average", 0.75), ("contrast", 1.2))
        for n_trials, runs in ((40, 1), (80, 1), (120, 4), (240, 2))
    ]
    cases += [Case(order=order, effect=0.08) for order in ("trending", "blocks", "ABABABAB", "ABAB")]
    print("| Case | Default | Uncorrected |")
    for case, (ours, plain) in zip(cases, pool.map(power_pair, cases, [n_studies] * len(cases)), strict=True):
        print(f"| {case.command}, {case.order}, {case.n_trials} trials, {case.runs} runs | {ours:.3f} | {plain:.3f} |")
    named = outcomes(Case(order="blocks", effect=0.08), n_studies, groups="block")
    print(f"| decode, blocks, with --groups block | {rate(named)[0]:.3f} | |")


def clean_study_is_refused(seed):
    """Two groups with an effect, whose designs and noise vary only as those of ordinary subjects do."""
    rng = np.random.default_rng(seed)
    case = Case(
        command=str(rng.choice(["decode", "erplab", "patterns"])),
        order=str(rng.choice(["random", "random", "blocks"])),
        runs=int(rng.choice([1, 4])),
        n_subjects=1,
        effect=0.15,
    )
    case = replace(case, metric="accuracy" if case.command == "erplab" else "auc")
    varied = [replace(case, n_trials=12 * int(rng.integers(8, 12)), noise=rng.lognormal(0, 0.2)) for _ in range(24)]
    subjects = [subjects_of(each, rng, 1, f"{index}-")[0] for index, each in enumerate(varied)]
    try:
        result = analysed(case, subjects)
    except mindflay.DataError:
        return True
    groups = {"a": result.isel(subject=slice(12)), "b": result.isel(subject=slice(12, None))}
    options = {"adjacency": "none"} if case.command == "patterns" else {}
    return None in (is_significant(result, **options), is_significant(groups, design="independent", **options))


def report_spread(n_studies):
    """The SD of one subject's null curve, beside that of ERPLAB's shuffled partitions."""
    for runs, metric in product((1, 4), ("accuracy", "auc")):
        subjects = subjects_of(Case(runs=runs, n_subjects=4), np.random.default_rng(0), n_studies)
        ours, shuffled = (
            float(mindflay.decode(subjects, preset="erplab", metric=metric, **options)["score"].std())
            for options in ({}, {"groups": "none"})
        )
        print(f"{runs} runs, {metric}: SD {ours:.4f} against {shuffled:.4f}, a ratio of {ours / shuffled:.2f}")


def main(n_studies="200", *parts):
    n_studies, parts = int(n_studies), parts or ("null", "groups", "power", "refusals", "spread")
    too_high = False
    with ProcessPoolExecutor() as pool:
        if "null" in parts:
            too_high |= report_rates(pool, outcomes, list(null_cases()), n_studies)
        if "groups" in parts:
            too_high |= report_rates(pool, group_outcomes, list(group_cases()), n_studies)
        if "power" in parts:
            report_power(pool, 3 * n_studies)
        if "refusals" in parts:
            print(f"Clean studies refused: {sum(pool.map(clean_study_is_refused, range(n_studies)))} of {n_studies}")
    if "spread" in parts:
        report_spread(n_studies)
    return int(too_high)
