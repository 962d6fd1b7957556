"""A scikit-learn estimator, and a DataFrame, as the value of an option."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import mindflay


@pytest.fixture(scope="module")
def study():
    return mindflay.simulate(subjects=1, trials=20, montage="biosemi16", sfreq=5, effect=4)


def test_an_estimator_scores_as_the_same_model_does_by_name(study, tmp_path):
    pipeline = make_pipeline(FunctionTransformer(np.negative), GaussianNB(var_smoothing=1e-8))
    result = mindflay.decode(study, model=pipeline)
    by_name = mindflay.decode(study, model="sklearn.naive_bayes.GaussianNB", backend="sklearn")
    np.testing.assert_allclose(result["score"], by_name["score"], atol=1e-6)
    assert not hasattr(pipeline[-1], "classes_")
    assert type(result.attrs["model"]) is str
    saved = mindflay.read(mindflay.write(result, tmp_path / "scores.nc")[0])
    assert "GaussianNB(var_smoothing=1e-08)" in saved.attrs["history"]


def test_the_seed_reaches_the_steps_of_a_pipeline(study):
    first, second = (mindflay.decode(study, model=make_pipeline(ExtraTreesClassifier(2))) for _ in range(2))
    xr.testing.assert_equal(first["score"], second["score"])


def test_the_cache_tells_estimators_and_frames_apart(study, tmp_path):
    def n_entries(strength, size):
        table = pd.DataFrame({"event": ["A", "B"], "size": [1, size]})
        mindflay.decode(study, model=LogisticRegression(C=strength), metadata=table, cache=tmp_path)
        return len(list(tmp_path.iterdir()))

    assert [n_entries(1, 2), n_entries(1, 2), n_entries(2, 2), n_entries(2, 3)] == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": Ridge()}, "does not suit this task"),
        ({"model": GaussianNB}, "Give an instance"),
        ({"model": GaussianNB(), "backend": "torch"}, "Leave out backend"),
        ({"model": make_pipeline(SVC(decision_function_shape="ovo"))}, "one decision for each class"),
        ({"model": make_pipeline(FunctionTransformer(lambda x: x), GaussianNB()), "cache": "kept"}, "Leave out cache"),
    ],
)
def test_what_cannot_work_is_refused(study, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mindflay.UsageError, match=cause):
        mindflay.decode(study, **options)
