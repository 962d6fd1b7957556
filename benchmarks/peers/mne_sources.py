"""A test of source estimates as a user of MNE would write it.

python mne_sources.py SOURCE_SPACE OUTPUT.npz PERMUTATIONS JOBS
"""

import sys
from pathlib import Path

import mne
import numpy as np

if __name__ == "__main__":
    space, target, permutations, jobs = sys.argv[1:]
    mne.set_log_level("error")
    values = np.array([mne.read_source_estimate(path).data.T for path in sorted(Path().glob("sub-*-lh.stc"))], float)
    adjacency = mne.spatial_src_adjacency(mne.read_source_spaces(space))
    statistic, clusters, p_values, _ = mne.stats.spatio_temporal_cluster_1samp_test(
        values, adjacency=adjacency, n_permutations=int(permutations), n_jobs=int(jobs)
    )
    p_map = np.ones(statistic.shape)
    for cluster, p in zip(clusters, p_values, strict=True):
        p_map[cluster] = p
    np.savez(target, statistic=statistic.T, p_value=p_map.T)
