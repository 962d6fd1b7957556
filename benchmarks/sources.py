"""`cluster-test` on 20 subjects × 20,484 vertices × 50 times at 1,000 permutations, beside MNE.

python benchmarks/sources.py            # speed and memory, as whole processes from .stc files
python benchmarks/sources.py errors     # false positives on smooth noise
"""

import sys
from pathlib import Path

import mne
import numpy as np
import xarray as xr
from harness import CORES, HERE, folder, report, timed

import mindflay

N_SUBJECTS = 20
N_TIMES = 50
N_PERMUTATIONS = 1000
SPACE = "ico-src.fif"
PATCH_RADIUS = 0.015
PATCH_TIMES = slice(20, 30)
N_STUDIES = 200


def source_space(grade: int) -> mne.SourceSpaces:
    """The mesh of fsaverage's ico spacing, on two ellipsoids of the size of hemispheres."""
    sphere = mne.surface._get_ico_surface(grade)
    size = len(sphere["rr"])
    halves = []
    for identity, side in ((101, -1), (102, 1)):
        half = {"id": identity, "type": "surf", "coord_frame": 5, "subject_his_id": "fsaverage"}
        half |= {"rr": sphere["rr"] * [0.03, 0.08, 0.05] + [0.035 * side, 0, 0], "nn": sphere["rr"].copy()}
        half |= {"inuse": np.ones(size, int), "vertno": np.arange(size), "np": size, "nuse": size}
        half |= dict.fromkeys(("ntri", "nuse_tri"), len(sphere["tris"]))
        half |= dict.fromkeys(("tris", "use_tris"), sphere["tris"])
        halves.append(half | dict.fromkeys(("nearest", "nearest_dist", "pinfo", "patch_inds", "dist", "dist_limit")))
    return mne.SourceSpaces(halves)


def smooth_noise(adjacency, n_times: int, rng: np.random.Generator) -> np.ndarray:
    """(vertex, time) of unit variance, smooth along both, as an inverse solution is."""
    noise = rng.normal(size=(adjacency.shape[0], n_times + 2))
    for _ in range(5):
        noise = adjacency @ noise / adjacency.sum(axis=1)[:, None]
    noise = noise[:, :-2] + noise[:, 1:-1] + noise[:, 2:]
    return noise / noise.std()


def as_estimate(values: np.ndarray) -> mne.SourceEstimate:
    return mne.SourceEstimate(values, [np.arange(len(values) // 2)] * 2, -0.1, 0.01)


def make_study(place: Path) -> np.ndarray:
    """Write the files, and return the (vertex, time) mask of the planted patch."""
    space = source_space(5)
    positions = np.concatenate([half["rr"] for half in space])
    planted = np.zeros((len(positions), N_TIMES), bool)
    planted[np.linalg.norm(positions - positions[positions[:, 0].argmin()], axis=1) < PATCH_RADIUS, PATCH_TIMES] = True
    if not (place / SPACE).exists():
        adjacency = mne.spatial_src_adjacency(space).tocsr()
        rng = np.random.default_rng(0)
        for number in range(N_SUBJECTS):
            values = smooth_noise(adjacency, N_TIMES, rng) + 1.2 * planted
            as_estimate(values).save(place / f"sub-{number:02d}", overwrite=True)
        space.save(place / SPACE)
    return planted


def recovery(result: xr.Dataset, planted: np.ndarray) -> str:
    found = result["p_value"].values <= 0.05
    return f"finds {found[planted].mean():.0%} of the patch, and {found[~planted].sum()} points outside it"


def speed() -> None:
    place = folder("sources")
    planted = make_study(place)
    line = f"mindflay cluster-test sub-*.stc --adjacency {SPACE}"

    ours = timed(f"{line} --permutations {N_PERMUTATIONS} --method mass -o mass.nc", place, repeats=2)
    peer = timed(f"python {HERE}/peers/mne_sources.py {SPACE} mne.npz {N_PERMUTATIONS} {CORES}", place)
    result = mindflay.read(place / "mass.nc")
    theirs = np.load(place / "mne.npz")
    np.testing.assert_allclose(result["statistic"], theirs["statistic"], atol=1e-3)
    strongest = theirs["p_value"] == theirs["p_value"].min()
    np.testing.assert_array_equal(result["cluster"] == 1, strongest)
    agreement = f"the same t and strongest cluster; {recovery(result, planted)}"
    report("Sources, cluster mass", ours, "MNE", peer, agreement)

    exact = timed(f"{line} --permutations {N_PERMUTATIONS} -o tfce.nc", place)
    words = recovery(mindflay.read(place / "tfce.nc"), planted)
    print(f"| Sources, exact TFCE | {exact.seconds:.1f} s, **{exact.peak_mb:.0f} MB** | | | {words} |")


def errors() -> None:
    """The share of studies of 12 subjects × 324 vertices × 8 times of noise with any p ≤ 0.05."""
    path = folder("sources") / "coarse-src.fif"
    space = source_space(2)
    space.save(path, overwrite=True)
    adjacency = mne.spatial_src_adjacency(space).tocsr()
    rng = np.random.default_rng(0)
    findings = {"tfce": 0, "mass": 0}
    for seed in range(N_STUDIES):
        study = {f"sub-{number}": as_estimate(smooth_noise(adjacency, 8, rng)) for number in range(12)}
        for method in findings:
            result = mindflay.cluster_test(study, adjacency=str(path), method=method, permutations=200, seed=seed)
            findings[method] += float(result["p_value"].min()) <= 0.05
    for method, count in findings.items():
        print(f"| Sources, {method} | {count / N_STUDIES:.3f} of {N_STUDIES} studies |")


if __name__ == "__main__":
    mne.set_log_level("error")
    errors() if sys.argv[1:] == ["errors"] else speed()
