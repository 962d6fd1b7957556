"""How often latency's intervals cover a planted shift, and how often noise gets an onset.

python benchmarks/latency.py [STUDIES]

Curves are smooth Gaussian noise, or decoding scores of real EEG noise (see real_noise.py). The effect begins at
160 ms, or 80 ms later; it rises for 80 ms, and is over after 400. Studies draw their subjects from a pool of curves.
"""

import logging
import sys

import numpy as np
import xarray as xr
from real_noise import RATE, recordings
from scipy.ndimage import gaussian_filter1d

import mindflay

TIMES = np.arange(-16, 64) / RATE
ONSET = 0.16
SHIFT = 0.08
POOL = 800
TRIALS = 80
CHANNELS = 12


def envelope(onset):
    return np.interp(TIMES - onset, [0, 0.08, 0.16, 0.4], [0, 1, 0.8, 0])


def gaussian_pool(rng, onset, size):
    noise = gaussian_filter1d(rng.standard_normal((POOL, len(TIMES))), 1.5)
    return 0.5 + 0.05 * (size * rng.lognormal(0, 0.3, (POOL, 1)) * envelope(onset) + noise / noise.std())


def decoded_pool(rng, onset, size):
    """(subject, time) AUC. The subjects lie side by side in time, so that one call decodes them all."""
    trials = np.empty((TRIALS, CHANNELS, POOL, len(TIMES)), np.float32)
    for subject in range(POOL):
        recording = recordings()[rng.integers(len(recordings()))]
        starts = rng.integers(recording.shape[1]) + len(TIMES) * rng.permutation(TRIALS)
        samples = (starts[:, None] + np.arange(len(TIMES))) % recording.shape[1]
        channels = rng.choice(len(recording), CHANNELS, replace=False)
        trials[:, :, subject] = recording[channels[:, None], samples[:, None]]
    labels = rng.permutation(np.arange(TRIALS) % 2)
    patterns = rng.standard_normal((CHANNELS, POOL, 1))
    patterns *= size * rng.lognormal(0, 0.3, (POOL, 1)) / np.linalg.norm(patterns, axis=0)
    trials[labels == 1] += patterns * envelope(onset)
    result = mindflay.decode((trials.reshape(TRIALS, CHANNELS, -1), labels), sfreq=RATE)
    return result["score"].values.reshape(POOL, -1)


def study(rng, pool, n, prefix="sub"):
    coords = {"subject": [f"{prefix}-{index}" for index in range(n)], "time": ("time", TIMES, {"units": "s"})}
    return xr.DataArray(pool[rng.choice(POOL, n, replace=False)], coords, ("subject", "time"), "score")


def shifts(rng, early, late, n, n_studies):
    """A table's cells. Half of the studies are paired, and half compare groups."""
    results = []
    for seed in range(n_studies):
        design, prefix = ("paired", "sub") if seed % 2 else ("independent", "other")
        sides = {"late": study(rng, late, n, prefix), "early": study(rng, early, n)}
        result = mindflay.latency(sides, design=design, chance=0.5, bootstrap=1000, seed=seed, jobs=1)
        results.append(result[["latency", "difference", "difference_interval", "p_value"]])
    results = xr.concat(results, "study")
    compared = results["difference"].notnull()
    low, high = results["difference_interval"].transpose("bound", ...)
    covered = ((low <= SHIFT) & (high >= SHIFT)).where(compared).mean("study")
    found = ((results["p_value"] <= 0.05) & (results["difference"] > 0)).mean("study")
    onset = results["latency"].sel(level="early", measure="onset").median()
    shift = results["difference"].median("study")
    cells = [
        f"{1000 * s:.0f} ms, {c:.0%}, {f:.0%}"
        for s, c, f in zip(shift.values, covered.values, found.values, strict=True)
    ]
    return [f"{compared.sel(measure='peak').mean():.0%}", f"{1000 * onset:.0f} ms", *cells]


def false_onsets(rng, pool, n, n_studies):
    studies = (study(rng, pool, n) for _ in range(n_studies))
    onsets = [mindflay.latency(each, chance=0.5, bootstrap=100, jobs=1)["latency"][0] for each in studies]
    return np.isfinite(onsets).mean()


def main(n_studies):
    logging.disable()
    rng = np.random.default_rng(0)
    print("| Curves | Subjects | Onsets in noise | Compared | Onset | Shift: onset | half-height | peak | area |")
    for name, make_pool, size in (("Gaussian", gaussian_pool, 2.5), ("EEG", decoded_pool, 0.5)):
        noise = make_pool(rng, ONSET, 0)
        early = make_pool(rng, ONSET, size)
        late = make_pool(rng, ONSET + SHIFT, size)
        for n in (8, 20):
            cells = [f"{false_onsets(rng, noise, n, n_studies):.1%}", *shifts(rng, early, late, n, n_studies)]
            print(f"| {name} | {n} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
