"""`mindflay fuse` against the published Adam recipes, on simulated EEG and MEG averages.

    python benchmarks/fuse.py [CASE ...]

The `long` case gives Adam 8,000 steps, to compare objectives. `grid` gives each of Adam's 49 fits at most 300.
"""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import mne
import numpy as np
import xarray as xr
from harness import HERE, folder, report, timed
from scipy.ndimage import gaussian_filter1d

PEAKS = np.array([0.1, 0.17, 0.25, 0.35, 0.48, 0.62])
WIDTHS = np.array([0.015, 0.02, 0.03, 0.045, 0.06, 0.08])
CONDITIONS = ("famous", "scrambled", "unfamiliar")


@dataclass(frozen=True)
class Case:
    model: str = "spca"
    components: int = 5
    steps: int = 2000
    subjects: int = 16
    eeg: int = 70
    mag: int = 102
    sfreq: int = 200


USUAL, TINY = Case(), Case(components=3, steps=200, subjects=2, eeg=12, mag=16, sfreq=50)
CASES = {
    "spca": USUAL,
    "long": replace(USUAL, steps=8000),
    "aa": replace(USUAL, model="aa"),
    "daa": replace(USUAL, model="daa"),
    "grid": replace(USUAL, model="grid", steps=300),
    "small": replace(USUAL, subjects=4, eeg=32, mag=0, sfreq=100),
    "many-components": replace(USUAL, components=20),
    "many-samples": replace(USUAL, subjects=8, eeg=64, mag=0, sfreq=1000),
}
TRIALS = {"tiny": TINY, "tiny-aa": replace(TINY, model="aa"), "tiny-daa": replace(TINY, model="daa")}
TRIALS["tiny-grid"] = replace(TINY, model="grid", steps=20)


def responses(courses: np.ndarray, n_sensors: int, sfreq: int, rng: np.random.Generator) -> np.ndarray:
    """Two noisy (condition, sensor, time) halves of one modality. The noise is correlated in space and time."""
    signal = rng.standard_normal((n_sensors, len(PEAKS))) @ courses
    spatial = rng.standard_normal((n_sensors, n_sensors)) / np.arange(1, n_sensors + 1) ** 0.7
    noise = spatial @ gaussian_filter1d(rng.standard_normal((2, *signal.shape)), 0.0075 * sfreq)
    return signal + 0.5 * signal.std() * noise / noise.std()


def study(case: Case) -> Path:
    """Training and test averages of six sources whose latencies differ between subjects."""
    home = folder(f"fuse-{case.subjects}-{case.eeg}-{case.mag}-{case.sfreq}")
    if (home / "test" / f"sub-{case.subjects:02d}_ave.fif").exists():
        return home
    rng, times = np.random.default_rng(0), np.arange(round(0.9 * case.sfreq)) / case.sfreq - 0.1
    gains = rng.uniform(0.5, 1.5, (len(CONDITIONS), len(PEAKS), 1))
    info = mne.create_info(case.eeg + case.mag, case.sfreq, ["eeg"] * case.eeg + ["mag"] * case.mag)
    for subject in range(1, case.subjects + 1):
        peaks = PEAKS + rng.normal(0, 0.012, len(PEAKS))
        courses = gains * np.exp(-0.5 * ((times - peaks[:, None]) / WIDTHS[:, None]) ** 2)
        kinds = [(n_sensors, unit) for n_sensors, unit in ((case.eeg, 1e-6), (case.mag, 1e-13)) if n_sensors]
        halves = np.concatenate([unit * responses(courses, n, case.sfreq, rng) for n, unit in kinds], axis=2)
        for name, half in zip(("train", "test"), halves, strict=True):
            (home / name).mkdir(exist_ok=True)
            averages = [
                mne.EvokedArray(x, info, -0.1, comment, 150) for x, comment in zip(half, CONDITIONS, strict=True)
            ]
            mne.write_evokeds(home / name / f"sub-{subject:02d}_ave.fif", averages, overwrite=True, verbose="error")
    return home


def run(name: str, case: Case) -> None:
    home = study(case)
    flags = {"spca": "--l1 0.01 --l2 0.1", "grid": "--test test"}.get(case.model, f"--model {case.model}")
    ours = timed(f"mindflay fuse train --components {case.components} {flags} --generator-tmin 0 -o ours.nc", home, 2)
    peer_script = HERE.absolute() / "peers" / "fuse_adam.py"
    peer = timed(f"python '{peer_script}' {case.model} {case.components} {case.steps} peer.npz train/*.fif", home)
    result, theirs = xr.load_dataset(home / "ours.nc"), np.load(home / "peer.npz")["objective"]
    if case.model == "grid":
        lower = result["path_objective"].values[0] <= theirs
        agreement = f"objective no higher in {lower.sum()} of {lower.size} fits"
    else:
        objective = result["objective"].values
        reached = np.flatnonzero(objective <= theirs.min())
        when = f"passed at iteration {reached[0] + 1} of {len(objective)}" if reached.size else "NOT REACHED"
        agreement = f"objective {objective[-1]:.6f} against {theirs.min():.6f}, {when}"
    report(name, ours, f"Adam, {case.steps:,} steps", peer, agreement)


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        run(name, (CASES | TRIALS)[name])
