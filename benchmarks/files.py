"""The commands that only move data, beside MNE scripts, as whole processes."""

import decoding
import mne
import numpy as np
from harness import HERE, folder, report, timed


def recordings():
    """Eight subjects of 20 minutes, 64 channels and 256 Hz, with an event every second."""
    place, rng = folder("continuous"), np.random.default_rng(0)
    for subject in range(1, 9):
        if not (path := place / f"sub-{subject:03d}_raw.fif").exists():
            raw = mne.io.RawArray(1e-5 * rng.standard_normal((64, 256 * 1200)), mne.create_info(64, 256, "eeg"))
            raw.set_annotations(mne.Annotations(np.arange(5, 1195), 0, rng.choice(["a", "b"], 1190))).save(path)
    return place


def compare(title, place, task, options):
    (place / "peer").mkdir(exist_ok=True)
    ours = timed(f"mindflay {task} sub-*.fif {options} -o 'ours/{{subject}}_epo.fif'", place, 3)
    peer = timed(f"python {HERE}/peers/mne_files.py {task} sub-*.fif", place, 2)
    mine, theirs = (mne.read_epochs(place / side / "sub-001_epo.fif").get_data() for side in ("ours", "peer"))
    report(title, ours, "MNE", peer, f"samples within {np.abs(mine - theirs).max() / np.abs(theirs).max():.0e}")


if __name__ == "__main__":
    mne.set_log_level("error")
    compare("floor to FIF, 8 × 1000 × 64 × 250", decoding.study(decoding.EEG), "floor", "")
    options = "--tmin -0.2 --tmax 0.8 --highpass 0.5 --lowpass 30"
    compare("epoch, 8 × 20 min × 64 channels", recordings(), "epoch", options)
    plot = timed("mindflay plot ours.nc -o figure.png", decoding.study(decoding.EEG), 3)
    print(f"plot of a decoding curve, no peer: {plot.seconds:.2f} s")
