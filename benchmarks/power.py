"""Time × frequency decoding and CSP as whole processes, beside MNE scripts: python benchmarks/power.py [map|csp|memory]

4 subjects × 300 trials × 64 channels × 500 samples at 250 Hz, and 16 frequencies. MNE is timed on one subject at a few
frequencies. Its time beyond start-up and reading, which are timed by themselves, is scaled to the whole.
"""

import sys

import mne
import numpy as np
import xarray as xr
from harness import CORES, HERE, Timing, folder, report, timed

N_SUBJECTS = 4
FREQUENCIES = np.arange(6, 37, 2)
OPTIONS = {"map": "--decimate 5", "csp": "--model csp --window 0.5 --decimate 25 --tmin -0.2 --tmax 1.2"}
TITLES = {"map": "Power at 16 frequencies × every fifth sample", "csp": "CSP at 16 frequencies × 11 windows"}
WORK = folder("power")


def write_subject(number):
    """Mixed noise, and a 10 Hz source of random phase that is stronger in one class around 0.5 s."""
    path = WORK / f"sub-{number:02}_epo.fif"
    if path.exists():
        return
    rng = np.random.default_rng(number)
    times = np.arange(500) / 250 - 0.5
    labels = rng.permutation(np.arange(300) % 2)
    sources = rng.standard_normal((300, 64, 500), np.float32)
    bursts = np.exp(-((times - 0.5) ** 2) / 0.08) * np.sin(2 * np.pi * (10 * times + rng.random((300, 1))))
    sources[:, 0] += 0.8 * labels[:, None] * bursts
    mixing = np.eye(64) + 0.05 * rng.standard_normal((64, 64))
    events = np.column_stack([1000 * np.arange(300), np.zeros(300, int), labels + 1])
    info = mne.create_info(mne.channels.make_standard_montage("biosemi64").ch_names, 250, "eeg")
    mne.EpochsArray(1e-5 * mixing @ sources, info, events, -0.5, {"a": 1, "b": 2}).save(path)


def compare(kind):
    ours = timed(f"mindflay decode sub-*_epo.fif --freqs 6:36:2 {OPTIONS[kind]} -o ours.nc", WORK, repeats=2)
    part = np.roll(FREQUENCIES, -2)[: min(len(FREQUENCIES), CORES * (2 if kind == "map" else 1))]
    listed = ",".join(map(str, sorted(part)))
    peer = timed(f"python {HERE}/peers/mne_power.py {kind} peer.npy {listed} sub-01_epo.fif", WORK)
    start = timed(f"python {HERE}/peers/mne_power.py none none.npy {listed} sub-01_epo.fif", WORK)
    scaled = start.seconds + (peer.seconds - start.seconds) * N_SUBJECTS * len(FREQUENCIES) / len(part)
    timed(f"mindflay decode sub-01_epo.fif --freqs {listed} {OPTIONS[kind]} --groups none -o same.nc", WORK)
    scores = xr.load_dataset(WORK / "same.nc")["score"].dropna("time").values
    theirs = np.load(WORK / "peer.npy")
    agreement = f"AUC differs by {np.abs(scores - theirs).mean():.1g}; peaks {scores.max():.3f} and {theirs.max():.3f}"
    report(TITLES[kind], ours, f"MNE, scaled from {len(part)} of 64 rows", Timing(scaled, peer.peak_mb), agreement)


def memory():
    for frequencies in ("6:36:10", "6:36:0.5"):
        found = timed(f"mindflay decode sub-01_epo.fif --freqs {frequencies} --decimate 5 -o memory.nc", WORK)
        print(f"Peak memory at --freqs {frequencies}: {found.peak_mb:.0f} MB")


if __name__ == "__main__":
    mne.set_log_level("error")
    for subject in range(1, N_SUBJECTS + 1):
        write_subject(subject)
    for case in sys.argv[1:] or [*OPTIONS, "memory"]:
        memory() if case == "memory" else compare(case)
