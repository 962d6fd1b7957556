"""A plugin supplies a learner for `trf`."""

import pytest

import mindflay
from mindflay import testing
from mindflay.plugins import Model
from mindflay.plugins.loader import registry

SOURCE = """
import numpy as np

def least_squares(training, validation, task):
    x = np.concatenate([stretch.lagged for stretch in training])
    y = np.concatenate([stretch.outputs.T for stretch in training])
    solution = np.linalg.lstsq(np.c_[x.reshape(len(x), -1), np.ones(len(x))], y)[0]
    return solution[:-1].reshape(*x.shape[1:], -1), solution[-1]

def reversed_lags(training, validation, task):
    weights, intercept = least_squares(training, validation, task)
    return weights[::-1], intercept

def flat(training, validation, task):
    return np.zeros(3), np.zeros(2)

def writes(training, validation, task):
    training[0].outputs[:] = 0
"""


@pytest.fixture
def learner(tmp_path, monkeypatch):
    """Register one of the functions above as the model 'mine'."""
    (tmp_path / "own_learners.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)

    def register(function):
        record = Model(name="mine", summary="", task="trf", target=f"own_learners:{function}")
        monkeypatch.setitem(registry().owners, record, "own")

    return register


def test_a_plugin_supplies_a_learner(learner):
    learner("least_squares")
    testing.check_learner("mine")


def test_the_default_learner_conforms():
    testing.check_learner("ridge")


def test_the_check_notices_a_wrong_learner(learner):
    learner("reversed_lags")
    with pytest.raises(AssertionError, match="on a clear response"):
        testing.check_learner("mine")


@pytest.mark.parametrize(("function", "reason"), [("flat", "returned shapes"), ("writes", "read-only")])
def test_a_learner_that_fails_is_named(learner, function, reason):
    learner(function)
    with pytest.raises(mindflay.MindflayError, match=f"plugin own .*{reason}"):
        testing.check_learner("mine")
