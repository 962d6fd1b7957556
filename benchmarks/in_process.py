"""The Python API beside the same peers on small inputs, with imports and compilation already done.

Both sides read their files. Run the other benchmarks first: they make the inputs, and check the answers.
"""

import contextlib
import runpy
import sys
import time

import clusters
import decoding
import fuse
import mne
from harness import CORES, HERE, folder

import mindflay

SMALL = (1, 200, 32, 60)


def best_of_three(function):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def compare(name, place, ours, peer_name, peer_line):
    script, *sys.argv[1:] = peer_line.split()
    with contextlib.chdir(place):
        mine = best_of_three(ours)
        theirs = best_of_three(lambda: runpy.run_path(str(HERE.absolute() / "peers" / script), run_name="__main__"))
    print(f"| {name} | {mine:.3f} s | {peer_name}: {theirs:.2f} s | **{theirs / mine:.1f}×** |", flush=True)


def main():
    mne.set_log_level("error")
    for analysis, model in (("decode", "lda"), ("decode", "logistic"), ("generalize", "lda"), ("patterns", "logistic")):
        compare(
            f"{analysis}, {model}, 1 × 200 × 32 × 60",
            decoding.study(SMALL),
            lambda analysis=analysis, model=model: getattr(mindflay, analysis)("sub-001_epo.fif", model=model),
            "MNE",
            f"mne_decoding.py {analysis} {model} peer.npy sub-001_epo.fif",
        )
    for method, peer, title in (("mass", "mne-mass", "MNE"), ("tfce", "tfce", "tfce package")):
        compare(
            f"cluster_test, {method}, 30 × 200",
            clusters.prepare("curve"),
            lambda method=method: mindflay.cluster_test("input.nc", method=method),
            title,
            f"clusters.py {peer} input.npz peer.npz 10000 {CORES}",
        )
    compare(
        "trf, backward, 10 × 30 s × 16",
        folder("trf-small"),
        lambda: mindflay.trf("data.h5", direction="backward", sfreq=64, tmax=0.40625),
        "mTRFpy",
        "trf_mtrfpy.py data.h5 backward 64 0.40625",
    )
    home = fuse.study(fuse.CASES["small"])
    compare(
        "fuse, spca, 4 × 32 × 270",
        home,
        lambda: mindflay.fuse("train", components=5, l1=0.01, l2=0.1, generator_tmin=0),
        "Adam",
        "fuse_adam.py spca 5 2000 peer.npz " + " ".join(f"train/{path.name}" for path in home.glob("train/*.fif")),
    )


if __name__ == "__main__":
    main()
