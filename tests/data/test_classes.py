"""Pooled classes, and labels that hold the characters which pool."""

import numpy as np
import pytest

import mindflay
from mindflay.data.epochs import Epochs
from mindflay.data.selection import class_codes, select_trials
from mindflay.errors import DataError, UsageError
from mindflay.options import Selection


def labelled(labels, repeats=1):
    labels = np.random.default_rng(0).permutation(np.repeat(labels, repeats)) if repeats > 1 else labels
    samples = np.random.default_rng(1).normal(size=(len(labels), 4, 5))
    return Epochs.from_arrays(samples, labels, sfreq=100, units="uV")


@pytest.mark.parametrize(
    ("labels", "classes", "codes", "names"),
    [
        (["a", "b", "c", "d"], ["face=a+b", "house=c"], [0, 0, 1, -1], ("face", "house")),
        (["a", "b", "c"], ["c", "face = A + b"], [1, 1, 0], ("c", "face")),
        (["1", "2", "12"], ["low=1+2", "12"], [0, 0, 1], ("low", "12")),
        (["a/x", "a/y", "b/x", "c/y"], ["one=a+b/x", "c"], [0, 0, 0, 1], ("one", "c")),
        (["f1", "f2", "h1"], ["face=f*", "house=h?"], [0, 0, 1], ("face", "house")),
        (["a", "b", "c"], ["a=a+b", "c"], [0, 0, 1], ("a", "c")),
        (["a", "b", "a+b"], ["a+b", "a"], [1, -1, 0], ("a+b", "a")),
        (["a", "b", "a+b"], ["single=a + b", "a+b"], [0, 0, 1], ("single", "a+b")),
        (["a", "x=a", "x=b"], ["x=a", "x=b"], [-1, 0, 1], ("x=a", "x=b")),
        (["n=1", "n=2", "n=3"], ["few=n=1+n=2", "n=3"], [0, 0, 1], ("few", "n=3")),
        (["CS+", "CS-", "US"], ["cue=CS++CS-", "US"], [0, 0, 1], ("cue", "US")),
        (["CS+", "CS-"], ["paired=CS+", "safe=CS-"], [0, 1], ("paired", "safe")),
    ],
)
def test_entries_give_these_classes(labels, classes, codes, names):
    found, found_names = class_codes(labelled(labels), None, classes, check_pools=True)
    assert found.tolist() == codes
    assert found_names == names


@pytest.mark.parametrize(
    ("labels", "classes", "error", "message"),
    [
        (["a", "b", "c"], ["face=a+z", "c"], DataError, "no label 'z'"),
        (["a", "b", "c"], ["face=", "c"], DataError, "no label ''"),
        (["a", "b", "c"], ["a+b", "c"], DataError, r"NAME=a\+b"),
        (["a", "b", "c"], ["x=a+b", "y=b+c"], UsageError, "'b' belong to both 'x' and 'y'"),
        (["a", "b", "c"], ["x=a", "x=b"], UsageError, "Two classes are named x"),
        (["a", "b", "a+b", "c"], ["x=a+b", "c"], UsageError, "two ways"),
        (["n=1", "n=2", "3"], ["n=1", "n=3"], DataError, "no class 'n=3'"),
    ],
)
def test_doubtful_entries_are_refused(labels, classes, error, message):
    with pytest.raises(error, match=message):
        select_trials(labelled(labels), Selection(classes=classes))


def test_where_may_empty_a_member_of_a_pool():
    selection = Selection(classes=["face=a+b", "c"], where="event != 'b'")
    kept = select_trials(labelled(["a", "b", "c"]), selection)
    assert class_codes(kept, None, selection.classes)[0].tolist() == [0, 1]


def test_pools_survive_a_stream_and_serve_a_contrast(tmp_path, shell):
    mindflay.write(labelled(["a", "b", "c", "d"], 12), tmp_path / "one_epo.fif")
    shell("mindflay floor one_epo.fif --classes face=a+b,house=c | mindflay decode --classes house,face -o scores.nc")
    scores = mindflay.read(tmp_path / "scores.nc")
    assert scores["class"].values.tolist() == ["house", "face"]
    assert scores["n_trials"].values.tolist() == [[12, 12]]


@pytest.mark.parametrize("n_subjects", [1, 6])
@pytest.mark.parametrize(
    "options", [{"contrast": "face=a+b,house=c"}, {"classes": "house=c,face=a+b", "contrast": "face,house"}]
)
def test_a_pooled_contrast_equals_one_of_relabelled_trials(n_subjects, options):
    labels = np.random.default_rng(0).permutation(np.repeat(["a", "b", "c"], 8))
    samples = np.random.default_rng(1).normal(size=(n_subjects, 24, 1, 5))

    def statistic(labels, **options):
        study = {f"sub-{i}": Epochs.from_arrays(x, labels, sfreq=100, units="uV") for i, x in enumerate(samples)}
        return mindflay.cluster_test(study, permutations=50, jobs=1, **options)["statistic"].values

    expected = statistic(np.where(labels == "c", "house", "face"), contrast="face,house")
    np.testing.assert_allclose(statistic(labels, **options), expected)
