"""Riemannian classifiers from pyRiemann, one for each window."""

from collections.abc import Callable

import numpy as np
from pyriemann.classification import MDM
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mindflay import UsageError
from mindflay.plugins import Task


def _covariances(x: np.ndarray, task: Task) -> np.ndarray:
    """(batch, trial, channel, channel) second moments of each window, shrunk so that any rank will do."""
    if task.n_classes < 2 or not 0 < task.n_channels < x.shape[2]:
        raise UsageError(f"--model {task.model} needs classes and a --window of several samples, without --pca.")
    windows = x.reshape(*x.shape[:2], task.n_channels, -1).astype(np.float64)
    moments = windows @ windows.mT / windows.shape[-1]
    shrinkage, scale = task.parameters.get("shrinkage", 0.1), np.einsum("...ii->...", moments) / task.n_channels
    return (1 - shrinkage) * moments + (shrinkage * scale[..., None, None] + 1e-10) * np.eye(task.n_channels)


def _fit(make: Callable, score: Callable, x: np.ndarray, y: np.ndarray, task: Task) -> Callable:
    if unknown := set(task.parameters) - {"shrinkage", "C"}:
        raise UsageError(f"--model {task.model} takes --param shrinkage and C, not {', '.join(unknown)}.")
    fitted = [make().fit(window, y) for window in _covariances(x, task)]

    def decide(tested: np.ndarray) -> np.ndarray:
        scores = np.stack([score(*pair) for pair in zip(fitted, _covariances(tested, task), strict=True)])
        return scores[..., 1:] - scores[..., :1] if scores.shape[-1] == 2 else scores

    return decide


def tangent(x: np.ndarray, y: np.ndarray, task: Task) -> Callable:
    def make() -> object:
        return make_pipeline(TangentSpace(), LogisticRegression(C=task.parameters.get("C", 1.0), max_iter=1000))

    return _fit(make, lambda model, window: model.decision_function(window).reshape(len(window), -1), x, y, task)


def mdm(x: np.ndarray, y: np.ndarray, task: Task) -> Callable:
    return _fit(MDM, lambda model, window: -(model.transform(window) ** 2), x, y, task)
