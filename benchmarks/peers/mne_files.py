"""Flooring, epoching and conversion in MNE, with subjects in parallel. Usage: mne_files.py TASK FILE..."""

import sys

import mne
from joblib import Parallel, delayed


def one_subject(task, path):
    mne.set_log_level("error")
    if task == "convert":
        import h5py

        epochs = mne.read_epochs(path)
        with h5py.File(f"peer/{path[:7]}.h5", "w") as file:
            file.update(data=epochs.get_data(copy=False).astype("f4"), labels=epochs.events[:, 2], times=epochs.times)
        return
    if task == "floor":
        epochs = mne.read_epochs(path).equalize_event_counts(method="random", rng=0)[0]
    else:
        raw = mne.io.read_raw_fif(path, preload=True).filter(0.5, 30)
        epochs = mne.Epochs(raw, *mne.events_from_annotations(raw), tmin=-0.2, tmax=0.8, preload=True)
    epochs.save(f"peer/{path[:7]}_epo.fif", overwrite=True)


if __name__ == "__main__":
    Parallel(-1)(delayed(one_subject)(sys.argv[1], path) for path in sys.argv[2:])
