"""The commands that only move or show data, beside plain scripts, as whole processes."""

import decoding
import h5py
import mne
import numpy as np
from harness import HERE, folder, report, timed

import mindflay


def recordings():
    """Eight subjects of 20 minutes, 64 channels and 256 Hz, with an event every second."""
    place, rng = folder("continuous"), np.random.default_rng(0)
    for subject in range(1, 9):
        if not (path := place / f"sub-{subject:03d}_raw.fif").exists():
            raw = mne.io.RawArray(1e-5 * rng.standard_normal((64, 256 * 1200)), mne.create_info(64, 256, "eeg"))
            raw.set_annotations(mne.Annotations(np.arange(5, 1195), 0, rng.choice(["a", "b"], 1190))).save(path)
    return place


def compare(title, place, task, options=""):
    (place / "peer").mkdir(exist_ok=True)
    ours = timed(f"mindflay {task} sub-*.fif {options} -o 'ours/{{subject}}_epo.fif'", place, 3)
    peer = timed(f"python {HERE}/peers/mne_files.py {task} sub-*.fif", place, 2)
    mine, theirs = (mne.read_epochs(place / side / "sub-001_epo.fif").get_data() for side in ("ours", "peer"))
    report(title, ours, "MNE", peer, f"samples within {np.abs(mine - theirs).max() / np.abs(theirs).max():.0e}")


def conversion(place):
    ours = timed("mindflay convert sub-*.fif -o 'ours/{subject}.h5'", place, 3)
    peer = timed(f"python {HERE}/peers/mne_files.py convert sub-*.fif", place, 2)
    with h5py.File(place / "peer/sub-001.h5") as theirs:
        error = np.abs(mindflay.read(place / "ours/sub-001.h5").data - theirs["data"][:]).max()
    report("convert FIF to HDF5, 8 × 1000 × 64 × 250", ours, "MNE and h5py", peer, f"samples within {error:.0e} V")


def figures(place):
    timed("mindflay decode sub-*.fif | mindflay cluster-test -o tested.nc", place)
    for command, suffix, peer_name in (("plot", "png", "matplotlib"), ("report", "html", "mne.Report")):
        ours = timed(f"mindflay {command} tested.nc -o ours.{suffix}", place, 3)
        peer = timed(f"python {HERE}/peers/figure.py tested.nc peer.{suffix}", place, 3)
        report(f"{command} of a tested curve", ours, peer_name, peer, "the peer draws only the curve")


if __name__ == "__main__":
    mne.set_log_level("error")
    compare("floor to FIF, 8 × 1000 × 64 × 250", decoding.study(decoding.EEG), "floor")
    options = "--tmin -0.2 --tmax 0.8 --highpass 0.5 --lowpass 30"
    compare("epoch, 8 × 20 min × 64 channels", recordings(), "epoch", options)
    conversion(decoding.study(decoding.EEG))
    figures(decoding.study(decoding.EEG))
