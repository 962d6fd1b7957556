"""A user's script, for `make lint` to give to mypy. Strict mode fails if a line that must be refused is not."""

from pathlib import Path
from typing import assert_type

import xarray as xr
from sklearn.svm import SVC

import mindflay
from mindflay.plugins import Analysis, Table

study = assert_type(mindflay.floor(mindflay.simulate(subjects=4), min_trials=10), mindflay.Study)
scores = assert_type(mindflay.decode(study, model="svm", classes=["A", "B"], cache=Path("cache")), xr.Dataset)
mindflay.decode(study, model=SVC(), window=0.05, band=(8, 12), metric="accuracy")
assert_type(mindflay.report(mindflay.cluster_test(scores), output="report.html"), str)
assert_type(Table(["column"], []).title, str)

mindflay.decode(study, modle="svm")  # type: ignore[call-arg]
mindflay.decode(study, metric="acuracy")  # type: ignore[arg-type]
mindflay.decode(study, folds="five")  # type: ignore[arg-type]
Analysis(name="mine", summary="No target")  # type: ignore[call-arg]
