"""The script that mindflay replaces: MNE and scikit-learn, with subjects in parallel on all cores.

Usage: mne_decoding.py ANALYSIS MODEL OUTPUT FILE...
"""

import sys

import mne
import numpy as np
from joblib import Parallel, cpu_count, delayed
from mne.decoding import GeneralizingEstimator, LinearModel, SlidingEstimator, cross_val_multiscore, get_coef
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

MODELS = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "logistic": LogisticRegression(max_iter=1000),
    "svm": SVC(kernel="linear"),
    "ridge": RidgeClassifier(),
    "mlp": MLPClassifier((32,), learning_rate_init=5e-3, batch_size=64, early_stopping=True, validation_fraction=0.2),
}


def erplab_loop(data, labels, repeats=100, folds=3):
    rng, classes = np.random.default_rng(0), np.unique(labels)
    size, correct = np.bincount(labels)[classes].min() // folds, np.zeros(data.shape[2])
    for shift in rng.integers(folds * size, size=repeats):  # Neighbouring trials, as mindflay averages them.
        drawn = [np.roll(np.flatnonzero(labels == c), shift)[: folds * size].reshape(folds, size) for c in classes]
        averages = 1e6 * data[np.stack(drawn, axis=1)].mean(axis=2)
        for fold, time in np.ndindex(folds, data.shape[2]):
            train = np.delete(averages[..., time], fold, axis=0).reshape(-1, data.shape[1])
            model = OneVsRestClassifier(MODELS["svm"]).fit(train, np.tile(classes, folds - 1))
            correct[time] += np.mean(model.predict(averages[fold, ..., time]) == classes)
    return correct / (repeats * folds)


def one_subject(analysis, model, path, jobs):
    mne.set_log_level("error")
    epochs = mne.read_epochs(path)
    data, labels = epochs.get_data(copy=False), epochs.events[:, 2]
    if analysis == "erplab":
        return erplab_loop(data, labels)
    if analysis == "patterns":
        sliding = SlidingEstimator(make_pipeline(StandardScaler(), LinearModel(MODELS[model])), n_jobs=jobs)
        return get_coef(sliding.fit(data, labels), "patterns_") * data.std(axis=0)
    estimator = make_pipeline(StandardScaler(), MODELS[model])
    if analysis == "whole-epoch":
        data = data.reshape(len(data), -1, 1)
    scoring = "roc_auc" if len(set(labels)) == 2 else "roc_auc_ovo"
    over_time = (GeneralizingEstimator if analysis == "generalize" else SlidingEstimator)(
        estimator, scoring=scoring, verbose=False
    )
    return cross_val_multiscore(over_time, data, labels, cv=5, n_jobs=jobs).mean(axis=0)


if __name__ == "__main__":
    analysis, model, output, *paths = sys.argv[1:]
    inner = max(1, cpu_count() // len(paths))
    work = Parallel(min(len(paths), cpu_count()))(delayed(one_subject)(analysis, model, path, inner) for path in paths)
    np.save(output, np.array(work))
