"""mTRFpy's nested cross-validation: ``trf_mtrfpy.py DATA.h5 DIRECTION SFREQ TMAX`` writes the mean r."""

import sys
from pathlib import Path

import h5py
import numpy as np
from mtrf.model import TRF
from mtrf.stats import nested_crossval

path, direction, sfreq, tmax = sys.argv[1:]
with h5py.File(path) as file:
    sound, eeg = ([trial[name][()].astype(float) for trial in file.values()] for name in ("sound", "eeg"))
for trials in (sound, eeg):
    scale = np.vstack(trials).std(0)
    trials[:] = [(trial - trial.mean(0)) / scale for trial in trials]
# Nine of mindflay's ten penalties, in mTRFpy's units.
penalties = (np.logspace(-5, 3, 9) * len(eeg[0]) / int(sfreq)).tolist()
model = TRF(direction=1 if direction == "forward" else -1)
scores, _ = nested_crossval(model, sound, eeg, int(sfreq), 0, float(tmax), penalties, k=5, seed=0, verbose=False)
Path("peer.txt").write_text(str(scores.mean()))
