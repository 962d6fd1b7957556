"""mTRFpy's nested cross-validation: ``trf_mtrfpy.py DATA.h5 forward|backward|banded SFREQ TMAX`` writes the mean r."""

import sys
from pathlib import Path

import h5py
import numpy as np
from mtrf.model import TRF
from mtrf.stats import nested_crossval

path, kind, sfreq, tmax = sys.argv[1:]
with h5py.File(path) as file:
    sound, eeg = ([trial[name][()].astype(float) for trial in file.values()] for name in ("sound", "eeg"))
    if kind == "banded":
        sound = [np.hstack([trial["onsets"], features]) for trial, features in zip(file.values(), sound, strict=True)]
for trials in (sound, eeg):
    scale = np.vstack(trials).std(0)
    trials[:] = [(trial - trial.mean(0)) / scale for trial in trials]
# Nine of mindflay's ten penalties, in mTRFpy's units.
penalties = (np.logspace(-5, 3, 9) * len(eeg[0]) / int(sfreq)).tolist()
model = TRF(direction=-1 if kind == "backward" else 1, method="banded" if kind == "banded" else "ridge")
bands = [1, sound[0].shape[1] - 1] if kind == "banded" else None
scores, _ = nested_crossval(model, sound, eeg, int(sfreq), 0, float(tmax), penalties, bands, k=5, seed=0, verbose=False)
Path("peer.txt").write_text(str(scores.mean()))
