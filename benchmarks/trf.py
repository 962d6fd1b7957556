"""``python benchmarks/trf.py [CASE ...]``: `mindflay trf` and the TFRecord reader, beside their peers."""

import sys
from typing import NamedTuple

import h5py
import numpy as np
import xarray as xr
from harness import HERE, folder, report, timed
from scipy.signal import lfilter

from mindflay.io.tfrecord_examples import encode
from mindflay.io.tfrecord_framing import write_records


class Case(NamedTuple):
    direction: str
    trials: int
    seconds: int
    channels: int
    features: int = 1
    sfreq: int = 64
    peers: tuple[str, ...] = ("mTRFpy",)


CASES = {
    "tiny": Case("forward", 6, 4, 4, 2, peers=("mTRFpy", "MNE", "tf.data")),
    "small": Case("backward", 10, 30, 16),
    "backward": Case("backward", 20, 60, 64),
    "forward": Case("forward", 20, 60, 64, 16),
    "forward-mne": Case("forward", 20, 60, 64, 16, peers=("MNE",)),
    "envelope": Case("forward", 20, 60, 64),
    "short-trials": Case("backward", 200, 4, 32),
    "spectrogram": Case("backward", 10, 60, 64, 16),
    "records": Case("backward", 83, 60, 64, peers=("tf.data",)),
    # mTRFpy would hold one 350 MB covariance for each trial.
    "hour": Case("backward", 60, 60, 128, sfreq=128, peers=()),
}


def trials_of(case: Case):
    """(frame, channel) stimulus and EEG: a damped wave follows a slow stimulus, in correlated slow noise."""
    rng = np.random.default_rng(0)
    lags = np.arange(round(0.4 * case.sfreq)) / case.sfreq
    kernel = np.sin(2 * np.pi * 5 * lags) * np.exp(-lags / 0.15)
    topography = rng.standard_normal((case.features, case.channels)) / np.sqrt(case.features)
    mixing = rng.standard_normal((case.channels, case.channels)) / np.arange(1, case.channels + 1)[:, None]
    effect = 0.002 if case.direction == "backward" else 0.02
    for _ in range(case.trials):
        sound, noise = (
            lfilter([1], [1, -0.8], rng.standard_normal((case.seconds * case.sfreq, width)), axis=0)
            for width in (case.features, case.channels)
        )
        eeg = effect * lfilter(kernel, [1], sound, axis=0) @ topography + noise @ mixing
        yield {
            "sound": sound.astype(np.float32),
            "eeg": (eeg + 0.3 * rng.standard_normal(eeg.shape)).astype(np.float32),
        }


def compare_reading(name: str, case: Case) -> None:
    place = folder(f"trf-{name}")
    if not (place / "records").exists():
        (place / "records").mkdir()
        for index, trial in enumerate(trials_of(case)):
            frames = zip(*trial.values(), strict=True)
            examples = (encode(dict(zip(trial, frame, strict=True))) for frame in frames)
            write_records(examples, place / f"records/{index}.tfrecords")
    megabytes = sum(file.stat().st_size for file in (place / "records").iterdir()) / 1e6
    ours = timed(
        "python -c \"import mindflay; print(mindflay.read('records').data.sum(dtype=float))\" > ours.txt", place, 3
    )
    peer = timed(f"python {HERE}/peers/trf_tfdata.py records {case.channels}", place, 2)
    sums = [float((place / file).read_text()) for file in ("ours.txt", "peer.txt")]
    report(f"read {megabytes:.0f} MB of TFRecords", ours, "tf.data", peer, "sums {:.3f} and {:.3f}".format(*sums))


def compare_models(name: str, case: Case, peers: list[str]) -> None:
    place = folder(f"trf-{name}")
    if not (place / "data.h5").exists():
        with h5py.File(place / "data.h5", "w") as file:
            for index, trial in enumerate(trials_of(case)):
                file.create_group(f"trial{index:03d}").update(trial)
    tmax = round(0.4 * case.sfreq) / case.sfreq
    line = f"mindflay trf data.h5 --direction {case.direction} --sfreq {case.sfreq} --tmax {tmax} -o ours.nc"
    ours = timed(line, place, 3 if peers else 1)
    score = float(xr.load_dataset(place / "ours.nc")["score"].mean())
    title = (
        f"trf {case.direction}, {case.trials} × {case.seconds} s, {case.channels} channels, {case.features} features"
    )
    scripts = {"mTRFpy": f"trf_mtrfpy.py data.h5 {case.direction}", "MNE": "trf_mne.py data.h5"}
    for peer in peers:
        theirs = timed(f"python {HERE}/peers/{scripts[peer]} {case.sfreq} {tmax}", place)
        report(title, ours, peer, theirs, f"r = {score:.4f} and {float((place / 'peer.txt').read_text()):.4f}")
    if not peers:
        print(f"| {title} | {ours.seconds:.2f} s, {ours.peak_mb:.0f} MB | none | | r = {score:.4f} |", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name in CASES if name != "tiny"]:
        case = CASES[name]
        if case.peers != ("tf.data",):
            compare_models(name, case, [peer for peer in case.peers if peer != "tf.data"])
        if "tf.data" in case.peers:
            compare_reading(name, case._replace(features=1))
