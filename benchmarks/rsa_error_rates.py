"""False positives and power of `rsa` on real EEG noise, in designs that are meant to mislead it.

    python benchmarks/rsa_error_rates.py [studies] [design …]

Each study has 16 subjects and 24 classes. Its scores are averaged over six times, which adds up any bias, and tested
against 0 by a one-sided t-test at 5%. Studies lie side by side along time, so that one call serves them all.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from real_noise import consecutive_trials
from scipy.stats import ttest_1samp

import mindflay

N_SUBJECTS, N_CLASSES, N_REPETITIONS, N_CHANNELS, N_TIMES = 16, 24, 10, 16, 6
CLASSES = np.arange(N_CLASSES)
HALF = CLASSES < N_CLASSES // 2
METRICS = ("crossnobis", "accuracy", "correlation", "euclidean")
MODELS = {
    "halves": HALF[:, None] != HALF,
    "first half spread": HALF[:, None] * 1.0 + HALF,
    "second half spread": 2.0 - HALF[:, None] - HALF,
    "order": abs(CLASSES[:, None] - CLASSES),
}


def cycles(rng, classes=CLASSES, n=N_REPETITIONS):
    return np.concatenate([rng.permutation(classes) for _ in range(n)])


def in_sets(rng, n_turns):
    """Runs that hold the first and the second half of the classes in turn."""
    each = N_REPETITIONS // n_turns
    runs = [cycles(rng, CLASSES[own], each) for _ in range(n_turns) for own in (HALF, ~HALF)]
    return np.concatenate(runs), np.repeat(np.arange(len(runs)), len(runs[0]))


DESIGNS = {
    "shuffled": lambda rng: (rng.permutation(cycles(rng)), None),
    "unequal repetitions": lambda rng: (rng.permutation(np.repeat(CLASSES, np.where(HALF, 5, 15))), None),
    "half the classes 1.5 times as noisy": lambda rng: (cycles(rng), None),
    "the same, --allow-unequal-noise": lambda rng: (cycles(rng), None),
    "the same, --folds 2": lambda rng: (cycles(rng), None),
    "half the classes 1.1 times as noisy": lambda rng: (cycles(rng), None),
    "halves in alternate runs": lambda rng: in_sets(rng, 5),
    "halves in one run each": lambda rng: in_sets(rng, 1),
    "halves in unnamed blocks": lambda rng: (in_sets(rng, 2)[0], None),
    "fixed order, with drift": lambda rng: (np.tile(CLASSES, N_REPETITIONS), None),
    "fixed order in every run": lambda rng: (np.tile(CLASSES, N_REPETITIONS), np.arange(240) // N_CLASSES),
    "halves differ by 0.04 SD": lambda rng: (cycles(rng), None),
}


def subject(rng, design, n_studies):
    labels, runs = DESIGNS[design](rng)
    data = consecutive_trials(rng, n_studies, len(labels), N_CHANNELS, N_TIMES)

    def patterns(n):
        return np.repeat(rng.normal(size=(n, N_CHANNELS, n_studies)), N_TIMES, axis=2).astype(np.float32)

    if "noisy" in design or "the same" in design:
        data[HALF[labels]] *= 1.1 if "1.1" in design else 1.5
    if runs is not None:
        data += 0.5 * patterns(runs.max() + 1)[runs]
    if "drift" in design:
        data += np.linspace(-1, 1, len(labels), dtype=np.float32)[:, None, None] * patterns(1)
        data += np.cumsum(patterns(len(labels)), axis=0) / np.float32(np.sqrt(len(labels)))
    if "differ" in design:
        data[HALF[labels]] += 0.04 * patterns(1)
    data += patterns(1)  # An evoked response that all classes share.
    metadata = {"image": labels} | ({} if runs is None else {"run": runs})
    return mindflay.Epochs.from_arrays(data, labels, sfreq=64, units="uV", metadata=metadata)


def rate(study, files, n_studies, **options):
    """The highest share of significant studies among the models that are not refused."""
    try:
        score = mindflay.rsa(study, label="image", models=files, ceiling=False, jobs=1, **options)["score"]
    except mindflay.DataError as error:
        fitted = [file for file in files if f"fits the model {file.stem}." in str(error)]
        others = [file for file in files if file not in fitted]
        return f"{rate(study, others, n_studies, **options)}*" if fitted and others else "refused"
    means = score.values.reshape(N_SUBJECTS, len(files), n_studies, N_TIMES).mean(axis=3)
    return f"{(ttest_1samp(means, 0, alternative='greater').pvalue <= 0.05).mean(axis=1).max():.1%}"


def main():
    logging.disable()
    n_studies = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{name}.npy") for name in MODELS]
        for file, matrix in zip(files, MODELS.values(), strict=True):
            np.save(file, matrix * ~np.eye(N_CLASSES, dtype=bool))
        print(f"| Design | {' | '.join(METRICS)} |\n|---|---|---|---|---|")
        for design in sys.argv[2:] or DESIGNS:
            rng = np.random.default_rng(list(DESIGNS).index(design))
            study = [subject(rng, design, n_studies) for _ in range(N_SUBJECTS)]
            options = {"folds": 2 if "--folds 2" in design else None, "allow_unequal_noise": "--allow" in design}
            rates = [rate(study, files, n_studies, metric=metric, **options) for metric in METRICS]
            print(f"| {design} | {' | '.join(rates)} |", flush=True)
    print("\n* A model that the noise alone would fit was refused, and is not counted.")


if __name__ == "__main__":
    main()
