"""What `cluster-test` reads from a variable's description: chance, plan, noise and stored nulls."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import mindflay
from mindflay import DataError, UsageError, cluster_test
from mindflay.data import description as described
from mindflay.data.results import FORMAT_VERSION

N_TIMES = 8


def scores(values, prefix="sub", plans=None, noise=None, null=None, **attrs):
    """A format 2 result with an AUC of (subject, time)."""
    n = len(values)
    plans = plans if isinstance(plans, list) else [plans or {}] * n
    attrs = described.testable(values, 0.5, tail="greater", plan=list(plans[0]), noise="noise", null="null") | attrs
    result = xr.Dataset(
        {"score": (("subject", "time"), values, attrs | {"long_name": "AUC"})},
        {
            "subject": np.array([f"{prefix}-{i + 1:02d}" for i in range(n)], dtype=object),
            "time": ("time", np.arange(values.shape[1]) / 10, {"units": "s"}),
            "plan": ("subject", np.array(list(map(json.dumps, plans)), dtype=object)),
        },
        {"format_version": FORMAT_VERSION, "main_variable": "score", "metric": "auc", "chance": 0.5},
    )
    if noise is not None:
        result["noise"] = (
            ("subject", "time"),
            np.broadcast_to(np.reshape(noise, (n, -1)), values.shape),
            {"units": "µV"},
        )
    return result if null is None else result.assign(null=(("subject", "permutation", "time"), null))


def auc(n=12, effect=0.0, seed=0, shape=()):
    return 0.5 + effect + 0.02 * np.random.default_rng(seed).standard_normal((n, *shape, N_TIMES))


def run(source, **options):
    return cluster_test(source, **{"permutations": 300, "jobs": 1} | options)


def finds(source, **options):
    return bool(run(source, **options)["p_value"].min() <= 0.05)


def test_arrays_subsets_and_means_keep_their_chance():
    result = scores(auc())
    for part in (result["score"], result["score"].isel(time=slice(2)), result[["score"]].mean("time")):
        ours = run(part)
        values = part if isinstance(part, xr.DataArray) else part["score"]
        np.testing.assert_allclose(ours["statistic"], stats.ttest_1samp(values, 0.5)[0])
        assert (ours.attrs["chance"], ours.attrs["tail"]) == (0.5, "greater")


CHANGES = {
    "difference": lambda a, b: a - b,
    "less chance": lambda a, b: a - 0.5,
    "percent": lambda a, b: a * 100,
    "high scores less chance": lambda a, b: a.isel(time=slice(1, None)) - 0.5,
}


@pytest.mark.parametrize("change", CHANGES)
def test_arithmetic_asks_for_chance(change, tmp_path):
    values = auc(effect=0.3)
    values[0, 0] = 0.1
    first, second = scores(values), scores(auc(seed=1))
    changed = CHANGES[change](first[["score"]], second[["score"]])
    mindflay.write(changed, tmp_path / "changed.nc")
    for source in (changed, CHANGES[change](first["score"], second["score"]), tmp_path / "changed.nc"):
        with pytest.raises(UsageError, match="Give --chance"):
            run(source)
    np.testing.assert_allclose(run(changed, chance=0)["statistic"], stats.ttest_1samp(changed["score"], 0)[0])


def test_a_bare_array_asks_and_is_two_sided_against_zero():
    bare = xr.DataArray(auc() - 0.5, dims=("subject", "time"))
    with pytest.raises(UsageError, match="states no chance level"):
        run(bare)
    assert run(bare, chance=0).attrs["tail"] == "two-sided"


def test_a_variable_can_forbid_tests_or_name_a_stand_in():
    with pytest.raises(DataError, match=r"cannot be tested\. Fit again"):
        run(scores(auc(), untestable="Fit again."))
    result = scores(auc(), uncontrasted="Compare.", contrast_variable="fair")
    result = result.assign(fair=result["score"].copy(data=auc(seed=1)).drop_attrs(deep=False))
    result = result.assign_coords(group=("subject", list("ab") * 6), age=("subject", np.arange(12)))
    with pytest.raises(DataError, match=r"against chance\. Compare"):
        run(result)
    other = result.assign(fair=result["fair"].copy(data=auc(seed=2)))
    for source, options in ((result, {"group": "group"}), (result, {"covariate": "age"}), ([result, other], {})):
        assert run(source, **options).attrs["tested_variable"] == "fair"
    assert run(result.drop_vars("fair"), group="group").attrs["tested_variable"] == "score"


@pytest.mark.parametrize("design", ["paired", "independent"])
@pytest.mark.parametrize(
    ("item", "first", "second", "words"),
    [
        ("trials per class", 80, 79, "floor"),
        ("training trials per class", 66, 40, "floor"),
        ("validation", "whole runs", "contiguous trials", "same options"),
        ("duration", 300.0, 75.5, "--duration 75"),
        ("effective training trials per class", 60.0, 6.0, "orders of trials"),
    ],
)
def test_unequal_plans_are_refused_by_item(design, item, first, second, words):
    both = [scores(auc(6), plans={item: first}), scores(auc(6, seed=1), plans={item: second})]
    with pytest.raises(DataError, match=f"{item} .*{words}.*--allow-unequal-trials"):
        run(both, design=design)
    assert "Warning: The scores come from unequal" in run(both, design=design, allow_unequal_trials=True).attrs["notes"]


def test_plans_may_differ_a_little_by_chance_or_where_nothing_is_compared():
    rng = np.random.default_rng(0)
    plans = [{"duration": rng.uniform(98, 102), "trials per average": rng.uniform(20, 60)} for _ in range(12)]
    groups = {"group": ("subject", list("ab") * 6)}
    assert run(scores(auc(), plans=plans).assign_coords(groups), group="group").attrs["design"] == "independent"
    uneven = [{"trials per class": 20 + (i == 3)} for i in range(12)]
    result = scores(auc(), plans=uneven).assign_coords(groups)
    assert run(result).attrs["design"] == "one-sample"
    assert run([result, scores(auc(seed=1), plans=uneven)]).attrs["design"] == "paired"
    with pytest.raises(DataError, match="21 for sub-04"):
        run([result.isel(subject=[i]) for i in range(12)], group="group")


def noisy(ratio, signal=1.0, seed=0, n=12, prefix="sub"):
    """Scores that fall with the noise to the power 1.5, as a decoder's do."""
    noise = 10 * ratio * np.random.default_rng(seed).lognormal(0, 0.05, (n, 1))
    return scores(auc(n, 0.15 * signal * (noise / 10) ** -1.5, seed + 1), prefix, noise=noise)


@pytest.mark.parametrize("design", ["paired", "independent", "between", "within"])
def test_a_difference_that_noise_could_explain_is_refused(design):
    both = {"calm": noisy(1), "restless": noisy(1.3, seed=2)}
    with pytest.raises(DataError, match=r"µV in calm and 1\d\.\d µV in restless \(p < 0.001\).*--allow-unequal-noise"):
        run(both, design=design)
    allowed = run(both, design=design, allow_unequal_noise=True)
    assert allowed["p_value"].min() <= 0.05
    assert "could explain the effect" in allowed.attrs["sentence"]


@pytest.mark.parametrize("design", ["paired", "independent"])
@pytest.mark.parametrize(("ratio", "signal"), [(1.0, 0.6), (1.2, 0.3), (1.3, 2.5)])
def test_a_difference_that_noise_cannot_explain_is_found_unchanged(design, ratio, signal):
    both = [noisy(1), noisy(ratio, signal, seed=2)]
    ours = run(both, design=design)
    assert ours["p_value"].min() <= 0.05
    assert "The noise SD was" in ours.attrs["sentence"]
    xr.testing.assert_equal(ours["p_value"], run([each.drop_vars("noise") for each in both], design=design)["p_value"])


def test_noise_is_compared_along_a_covariate_and_in_an_interaction():
    ratios = np.linspace(1, 1.6, 12)[:, None]
    aging = noisy(ratios).assign_coords(age=("subject", np.arange(20, 80, 5)))
    with pytest.raises(DataError, match=r"at the lowest age to .* at the highest"):
        run(aging, covariate="age")
    groups = {"group": ("subject", np.repeat(["a", "b"], 8))}
    rest = noisy(1, n=16).assign_coords(groups)
    task = noisy(np.repeat([1, 1.5], 8)[:, None], seed=2, n=16).assign_coords(groups)
    with pytest.raises(DataError, match="--allow-unequal-noise"):
        run([rest, task], group="group")


@pytest.mark.parametrize("method", ["tfce", "mass"])
def test_only_the_cluster_that_noise_could_explain_is_withheld(method):
    calm, restless = noisy(1), noisy(1.3, seed=2)
    restless["score"][:, 3:] = auc(effect=0.15, seed=5)[:, 3:]
    restless["score"][:, 6:] = auc(seed=6)[:, 6:]
    restless["score"].attrs["actual_range"] = np.array([0, 1])
    ours = run([calm, restless], design="independent", method=method)
    assert np.flatnonzero(ours["p_value"] <= 0.05).tolist() == [6, 7]
    assert (ours["cluster_p"] <= 0.05).sum() == 1
    assert "part of the effect" in ours.attrs["sentence"]


def pooled(seed, effect=0.0):
    """Subjects whose errors are shared, in the scores and in each permutation alike."""
    values = auc(10, seed=seed, shape=(100,)) + auc(1, seed=seed + 1000, shape=(100,)) - 0.5
    return scores(values[:, 0] + effect, null=values[:, 1:], dependent=1), values


def test_dependent_scores_are_tested_against_their_joint_null():
    result, values = pooled(0)
    ours = run(result, method="max")
    z = stats.zscore(values.mean(axis=0))
    assert (ours.attrs["design"], ours.attrs["smallest_p"]) == ("joint-null", 0.01)
    np.testing.assert_allclose(ours["p_value"], (z.max(axis=1, initial=0)[:, None] >= z[0]).mean(axis=0))
    assert sum(finds(pooled(seed)[0]) for seed in range(20)) <= 3
    assert finds(pooled(0, effect=0.06)[0])


def test_dependent_scores_are_refused_without_their_null_and_in_other_designs():
    result = pooled(0)[0]
    for source in (result.drop_vars("null"), result["score"]):
        with pytest.raises(DataError, match=r"joint null.*--permutations"):
            run(source)
    for design in ("paired", "independent"):
        with pytest.raises(DataError, match="share training data"):
            run([result, pooled(1)[0]], design=design)
    with pytest.raises(UsageError, match="independent scores"):
        run(result, prevalence=True)
    with pytest.raises(DataError, match="stored null no longer fits"):
        run(result.assign(score=result["score"] + 0.2))


def one_subject(rows, n_times=N_TIMES, **null_attrs):
    """A huge effect, with a null that repeats the ``rows`` of 60 arrangements."""
    result = scores(auc(1, 0.3)[:, :n_times], null=auc(1, seed=1, shape=(60,))[:, rows, :n_times])
    result["null"].attrs = null_attrs
    return result


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (one_subject([0] * 99), "frozen"),
        (one_subject([0, 1] * 50), "only 3 distinct arrangements.* 0.333"),
        (one_subject([0, 1] * 50, n_times=1), "only 3 distinct arrangements"),
        (one_subject([0, 1, 2, 3], exhaustive=1), "only 5 distinct arrangements.* 0.2"),
        (one_subject(list(range(9))), "holds 9 permutations.*at least 20"),
    ],
)
def test_a_null_that_cannot_reach_alpha_is_refused(result, words):
    with pytest.raises(DataError, match=words):
        run(result)


def test_repeated_arrangements_and_padding_count_for_nothing():
    result = one_subject(list(range(34)) * 3, exhaustive=1)
    result["null"][0, -5:] = np.nan
    ours = run(result)
    assert ours.attrs["smallest_p"] == ours["p_value"].min() == 1 / 35
    assert ours.attrs["exhaustive"] == 1


def test_subjects_and_groups_match_however_they_are_spelt():
    first, second = scores(auc()), scores(auc(seed=1))
    renamed = second.assign_coords(subject=np.arange(1, 13)).isel(subject=slice(None, None, -1))
    for source in ([first, renamed], {"a": first, "b": renamed}):
        np.testing.assert_allclose(run(source)["statistic"], stats.ttest_rel(first["score"], second["score"])[0])
    people = pd.DataFrame({"participant_id": np.arange(1.0, 13), "site": ["01", "2", "1", "2"] * 3})
    ours = run(first, participants=people, group="site", compare="1,2", exclude="Sub_12")
    expected = stats.ttest_ind(first["score"][::2], first["score"][1:-1:2], equal_var=False)[0]
    np.testing.assert_allclose(ours["statistic"], expected)
    assert mindflay.left_out(ours)[["kind", "name"]].values.tolist() == [["subject", "sub-12"]]
    with pytest.raises(DataError, match="no site for sub-03, sub-07"):
        run(first, participants=people.replace("1", "NA"), group="site")


def test_the_inputs_accounts_reach_the_test():
    entry = {"kind": "channel", "names": ["Oz"], "reason": "marked bad", "subject": "sub-02", "file": ""}
    ours = run(scores(auc()).assign_attrs(left_out=json.dumps([entry]), notes="A remark."))
    assert mindflay.left_out(ours)[["subject", "name"]].values.tolist() == [["sub-02", "Oz"]]
    assert ours.attrs["notes"].count("A remark.") == 1


def test_loops_compile_where_no_cache_can_be_kept():
    # Numba finds no cache folder for code without a file, as for a read-only install without a home.
    code = "from mindflay.compute.compiling import compiled\n"
    code += "print(compiled(eval(compile('lambda x: x + 1', 'no', 'eval')))(1))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "2\n"


def test_models_may_be_compared_within_subjects_but_not_between_groups():
    both = [scores(auc(), plans={"model": "lda"}), scores(auc(seed=1), plans={"model": "svm"})]
    assert "compares the models" in run(both).attrs["notes"]
    with pytest.raises(DataError, match="unequal model"):
        run(both, design="independent")
