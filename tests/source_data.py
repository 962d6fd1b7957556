"""Small source spaces, estimates and atlases for the tests."""

import mne
import numpy as np
from nibabel.freesurfer.io import write_annot

N_VERTICES = 42
"""In each hemisphere of the default space, the first subdivision of an icosahedron."""


def surface_space(grade=1):
    """Two ellipsoids of the size of hemispheres. A finer one contains the vertices of a coarser one."""
    sphere = mne.surface._get_ico_surface(grade)
    size = len(sphere["rr"])
    halves = []
    for identity, side in ((101, -1), (102, 1)):
        half = {
            "id": identity,
            "type": "surf",
            "coord_frame": 5,
            "subject_his_id": "fsaverage",
            "rr": sphere["rr"] * [0.03, 0.08, 0.05] + [0.035 * side, 0, 0],
            "nn": sphere["rr"].copy(),
            "inuse": np.ones(size, int),
            "vertno": np.arange(size),
        }
        half |= dict.fromkeys(("np", "nuse"), size) | dict.fromkeys(("ntri", "nuse_tri"), len(sphere["tris"]))
        half |= dict.fromkeys(("tris", "use_tris"), sphere["tris"])
        halves.append(half | dict.fromkeys(("nearest", "nearest_dist", "pinfo", "patch_inds", "dist", "dist_limit")))
    return mne.SourceSpaces(halves)


def saved_space(path, grade=1):
    surface_space(grade).save(path, overwrite=True, verbose="error")
    return path


def estimate(values, tmin=-0.02, tstep=0.01):
    """(vertex, time) values, half of them in each hemisphere."""
    return mne.SourceEstimate(values, [np.arange(len(values) // 2)] * 2, tmin, tstep)


def patch(space, centre=0):
    """The rows of a vertex and its neighbours, by MNE."""
    return np.flatnonzero(mne.spatial_src_adjacency(space, verbose="error").toarray()[centre])


def trials(rows, n_trials=40, n_times=6, seed=0, size=1.5):
    """Estimates in ampere-metres and their labels. Class b has more at ``rows``, in the later half of the times."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(["a", "b"], n_trials // 2))
    values = rng.normal(size=(n_trials, 2 * N_VERTICES, n_times))
    values[np.ix_(labels == "b", rows, np.arange(n_times // 2, n_times))] += size
    return [estimate(1e-11 * each) for each in values], labels


def saved_annotation(path, codes, names):
    colours = np.column_stack([np.arange(1, len(names) + 1), np.zeros((len(names), 3), int)])
    write_annot(path, np.asarray(codes), colours, names)
    return path
