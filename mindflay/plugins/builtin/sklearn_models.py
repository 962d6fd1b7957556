"""scikit-learn's estimators as decoding models: one fit for each time point."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from mindflay.analyses.decoding.models import Decide, Task
from mindflay.errors import UsageError


def _outputs(estimator: Any, x: NDArray[Any], n_classes: int) -> NDArray[Any]:
    """(trial, output): predictions, decision values or log-probabilities, whichever the estimator has."""
    if n_classes == 1:
        return np.reshape(estimator.predict(x), (len(x), 1))
    if hasattr(estimator, "decision_function"):
        values = np.reshape(estimator.decision_function(x), (len(x), -1))
        # SVC's pairwise decisions are positive for a pair's first class, and mindflay's for its second.
        return -values if n_classes > 2 and getattr(estimator, "decision_function_shape", "") == "ovo" else values
    shares = (
        estimator.predict_proba(x) if hasattr(estimator, "predict_proba") else np.eye(n_classes)[estimator.predict(x)]
    )
    logs = np.log(np.maximum(shares, 1e-300))
    return np.asarray(logs if n_classes > 2 else logs[:, 1:] - logs[:, :1])


def fit_each(estimator: Any, x: NDArray[Any], y: NDArray[Any], task: Task) -> Decide:
    """Fit a clone of ``estimator`` to each (trial, feature) of the batch."""
    fitted = [clone(estimator).fit(rows.astype(np.float64), y) for rows in x]
    return lambda tested: np.stack(
        [_outputs(each, rows.astype(np.float64), task.n_classes) for each, rows in zip(fitted, tested, strict=True)]
    )


def _model(make: Callable[[Task], Any], x: NDArray[Any], y: NDArray[Any], task: Task) -> Decide:
    return fit_each(make(task), x, y, task)


def _svm(task: Task) -> Any:
    machine = SVC(kernel="linear", C=task.parameters["C"], decision_function_shape=task.parameters["coding"])
    return OneVsRestClassifier(machine) if task.n_classes > 2 and task.parameters["coding"] == "ovr" else machine


def _imported(task: Task) -> Any:
    try:
        kind = resolve_name(task.model)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"--model {task.model} cannot be imported ({error}). Check the path.") from error
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise UsageError(f"--model {task.model} is not a scikit-learn estimator class. Name one.")
    try:
        estimator = kind(**task.parameters)
    except TypeError as error:
        raise UsageError(f"--param does not suit {task.model} ({error}). Check its documentation.") from error
    return _suited(estimator, task)


def _suited(estimator: Any, task: Task) -> Any:
    """Check an estimator against the task, and seed each of its steps that has no seed."""
    if not (is_regressor if task.n_classes == 1 else is_classifier)(estimator):
        raise UsageError(f"{task.model} does not suit this task: use a regressor with --target, else a classifier.")
    parameters = estimator.get_params()
    if any(name.endswith("decision_function_shape") and value == "ovo" for name, value in parameters.items()):
        raise UsageError(
            f"{task.model} must give one decision for each class. For pairs, use --model svm --coding ovo."
        )
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    return estimator.set_params(**dict.fromkeys(unseeded, task.seed))


def given(estimator: Any, x: NDArray[Any], y: NDArray[Any], task: Task) -> Decide:
    """Fit an estimator that came as an object."""
    try:
        configured = clone(estimator).set_params(**task.parameters)
    except ValueError as error:
        raise UsageError(f"--param does not suit {task.model} ({error}). Check its documentation.") from error
    return fit_each(_suited(configured, task), x, y, task)


lda = partial(_model, lambda task: LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))
logistic = partial(_model, lambda task: LogisticRegression(C=task.parameters["C"], max_iter=5000))
svm = partial(_model, _svm)
ridge = partial(_model, lambda task: (Ridge if task.n_classes == 1 else RidgeClassifier)(task.parameters["alpha"]))
by_path = partial(_model, _imported)
