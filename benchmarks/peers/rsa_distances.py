"""Dissimilarities over time, as scripts find them. Usage: rsa_distances.py TOOL NOISE OUTPUT FILE ...

TOOL is rsatoolbox, mne-rsa or sklearn. NOISE is "cells" for a Ledoit–Wolf covariance of each class and time, averaged
(Guggenmos et al., 2018), or "pooled" for a single one of all residuals. sklearn fits only some pairs at one time.
"""

import sys
import time

import mne
import numpy as np

N_FOLDS, SOME_PAIRS, ONE_TIME = 5, 400, 100


def whitener(x, labels, noise):
    from sklearn.covariance import ledoit_wolf

    by_class = [x[labels == label] for label in np.unique(labels)]
    if noise == "cells":
        cells = (own[:, :, sample] for own in by_class for sample in range(x.shape[2]))
        covariance = sum(ledoit_wolf(cell)[0] for cell in cells) / (len(by_class) * x.shape[2])
    else:
        residuals = np.concatenate([own - own.mean(axis=0) for own in by_class])
        covariance = ledoit_wolf(residuals.transpose(0, 2, 1).reshape(-1, x.shape[1]))[0]
    variances, axes = np.linalg.eigh(covariance)
    return (axes / np.sqrt(variances)).T


def by_rsatoolbox(x, labels, folds):
    import rsatoolbox

    found = []
    for sample in range(x.shape[2]):
        dataset = rsatoolbox.data.Dataset(x[:, :, sample], obs_descriptors={"image": labels, "fold": folds})
        found.append(rsatoolbox.rdm.calc_rdm(dataset, "crossnobis", "image", cv_descriptor="fold").dissimilarities[0])
    return np.array(found) * x.shape[1]


def by_mne_rsa(x, labels, folds):
    import mne_rsa

    patches = mne_rsa.searchlight(x.shape, temporal_radius=0)
    return np.array(list(mne_rsa.rdm_array(x, patches, dist_metric="sqeuclidean", y=labels, n_folds=N_FOLDS)))


def by_sklearn(x, labels, folds):
    """The last value is the seconds that the loop took."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    pairs = np.transpose(np.triu_indices(labels.max() + 1, 1))[:SOME_PAIRS]
    found = np.zeros(len(pairs))
    start = time.perf_counter()
    for index, pair in enumerate(pairs):
        chosen = np.isin(labels, pair)
        for fold in range(N_FOLDS):
            train, test = chosen & (folds != fold), chosen & (folds == fold)
            model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
            model.fit(x[train, :, ONE_TIME], labels[train])
            found[index] += model.score(x[test, :, ONE_TIME], labels[test]) / N_FOLDS
    return np.append(found, time.perf_counter() - start)


def main():
    tool, noise, output, *files = sys.argv[1:]
    measure = {"rsatoolbox": by_rsatoolbox, "mne-rsa": by_mne_rsa, "sklearn": by_sklearn}[tool]
    found = []
    for file in files:
        epochs = mne.read_epochs(file, verbose="error")
        x, labels = epochs.get_data(copy=False), epochs.metadata["image"].to_numpy()
        folds = np.arange(len(labels)) * N_FOLDS // len(labels)
        found.append(measure(whitener(x, labels, noise) @ x, labels, folds))
    np.save(output, found)


if __name__ == "__main__":
    main()
