"""A permutation test as a user of MNE, nilearn or the tfce package, would write it.

python clusters.py PEER INPUT.npz OUTPUT.npz PERMUTATIONS JOBS
"""

import sys
from functools import partial

import numpy as np
from scipy import sparse


def with_mne(values, neighbours, permutations, jobs, threshold=None, n_groups=1):
    from mne.stats import permutation_cluster_1samp_test, permutation_cluster_test

    spatial = neighbours.size > 0
    groups = np.array_split(values.mT if spatial else values, n_groups)
    test = permutation_cluster_test if n_groups > 1 else permutation_cluster_1samp_test
    statistic, clusters, p_values, _ = test(
        groups if n_groups > 1 else groups[0],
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


def with_maximum(values, neighbours, permutations, jobs):
    from mne.stats import permutation_t_test

    maps = permutation_t_test(values.reshape(len(values), -1), permutations, n_jobs=jobs, verbose="error")[:2]
    return (each.reshape(values.shape[1:]) for each in maps)


def with_nilearn(values, neighbours, permutations, jobs):
    """The first covariate is tested, beside the others."""
    from nilearn.mass_univariate import permuted_ols

    table = np.loadtxt("participants.csv", delimiter=",", skiprows=1, usecols=(3, 4, 5))
    maps = permuted_ols(
        table[:, :1], values.reshape(len(values), -1), table[:, 1:], n_perm=permutations, random_state=0, n_jobs=jobs
    )
    return maps["t"].reshape(values.shape[1:]), 10 ** -maps["logp_max_t"].reshape(values.shape[1:])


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
    statistic, p_map = {
        "tfce": with_tfce,
        "mne-mass": with_mne,
        "mne-tfce": partial(with_mne, threshold={"start": 0, "step": 0.2}),
        "mne-max": with_maximum,
        "nilearn-max": with_nilearn,
        "mne-groups": partial(with_mne, n_groups=2),
        "mne-three-groups": partial(with_mne, n_groups=3),
    }[peer](*arguments)
    np.savez(target, statistic=statistic, p_value=p_map)
