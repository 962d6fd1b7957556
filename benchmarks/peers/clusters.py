"""A one-sample permutation test as a user of MNE, or of the tfce package, would write it.

python clusters.py mne-mass|mne-tfce|tfce INPUT.npz OUTPUT.npz PERMUTATIONS JOBS
"""

import sys

import numpy as np
from scipy import sparse


def with_mne(values, neighbours, permutations, jobs, threshold):
    from mne.stats import permutation_cluster_1samp_test

    spatial = neighbours.size > 0
    statistic, clusters, p_values, _ = permutation_cluster_1samp_test(
        values.mT if spatial else values,
        threshold=threshold,
        n_permutations=permutations,
        adjacency=sparse.coo_array(neighbours) if spatial else None,
        n_jobs=jobs,
        verbose="error",
    )
    if threshold:
        p_map = p_values.reshape(statistic.shape)
    else:
        p_map = np.ones(statistic.shape)
        for cluster, p in zip(clusters, p_values, strict=True):
            p_map[cluster] = p
    return (statistic.T, p_map.T) if spatial else (statistic, p_map)


def with_tfce(values, neighbours, permutations, jobs):
    from tfce import tfce

    graph = sparse.csr_array((1, 1))
    for axis, size in enumerate(values.shape[1:]):
        chain = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=-1)
        graph = sparse.kronsum(sparse.csr_array(neighbours * 1.0) if neighbours.size and not axis else chain, graph)
    graph = graph.tocsr()
    graph.eliminate_zeros()
    n, flat = len(values), values.reshape(len(values), -1).astype(np.float32)
    squares, rng = (flat**2).sum(axis=0), np.random.default_rng(0)

    def enhanced(signs):
        sums = signs.astype(np.float32) @ flat
        t = sums / np.sqrt((n * squares - sums**2) / (n - 1))
        return tfce(t.T, adjacency=graph, n_jobs=jobs)

    observed, null = enhanced(np.ones((1, n)))[:, 0], []
    for start in range(1, permutations, 200):
        null.extend(np.abs(enhanced(rng.choice([-1, 1], (min(200, permutations - start), n)))).max(axis=0))
    p_map = 1 - np.searchsorted(np.sort(null), np.abs(observed)) / permutations
    return observed.reshape(values.shape[1:]), p_map.reshape(values.shape[1:])


if __name__ == "__main__":
    peer, source, target, permutations, jobs = sys.argv[1:]
    stored = np.load(source)
    arguments = stored["values"], stored["neighbours"], int(permutations), int(jobs)
    if peer == "tfce":
        statistic, p_map = with_tfce(*arguments)
    else:
        statistic, p_map = with_mne(*arguments, {"start": 0, "step": 0.2} if peer == "mne-tfce" else None)
    np.savez(target, statistic=statistic, p_value=p_map)
