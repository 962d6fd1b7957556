"""``eelbrain_boosting.py FILE SFREQ TMAX CHANNELS``: held-out r of boosting by Eelbrain, on the first channels."""

import sys
from pathlib import Path

import eelbrain
import h5py
import numpy as np

path, sfreq, tmax, n_channels = sys.argv[1], float(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4])
with h5py.File(path) as file:
    sound, eeg = (np.array([file[trial][name][:].T for trial in file], float) for name in ("sound", "eeg"))
if n_channels:
    time = eelbrain.UTS(0, 1 / sfreq, sound.shape[2])
    x = eelbrain.NDVar(sound, (eelbrain.Case, eelbrain.Scalar("band", range(sound.shape[1])), time))
    y = eelbrain.NDVar(eeg[:, :n_channels], (eelbrain.Case, eelbrain.Scalar("channel", range(n_channels)), time))
    result = eelbrain.boosting(y, x, 0, tmax + 1 / sfreq, error="l2", basis=0.05, partitions=5, test=1)
    Path("peer.txt").write_text(str(result.r.mean()))
