"""``eelbrain_features.py [SOUND ...]``: envelope, onsets and eight bands by Eelbrain. Saves those of the last sound."""

import sys

import eelbrain
import numpy as np

for path in sys.argv[1:]:
    bank = eelbrain.gammatone_bank(eelbrain.load.wav(path), 80, 15000, 128, tstep=0.001)
    loudness = (bank + 1).log()
    onsets = eelbrain.edge_detector(loudness, c=30)
    bands = loudness.bin(nbins=8, func=np.sum, dim="frequency")
    np.savez("peer.npz", envelope=loudness.sum("frequency").x, onsets=onsets.sum("frequency").x, bands=bands.x)
