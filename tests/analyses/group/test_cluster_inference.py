"""Statistics and p-values of every design, against MNE, SciPy and brute force."""

import importlib.util
import itertools
from pathlib import Path

import mne
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.ndimage import gaussian_filter1d

from mindflay import DataError, UsageError, cluster_test
from mindflay.analyses.group.linear import LinearTest, TermModel
from mindflay.data.neighbours import channel_neighbours
from mindflay.io.inputs.montages import standard_channels

CAP = standard_channels("biosemi16")


def noise(*shape, seed=0):
    return 2 * gaussian_filter1d(np.random.default_rng(seed).standard_normal(shape), 1.5, axis=-1)


def result(values, dims=("time",), prefix="sub", name="pattern", **attrs):
    coords = {"subject": [f"{prefix}-{i + 1:02d}" for i in range(len(values))]}
    for dim, size in zip(dims, values.shape[1:], strict=True):
        coords |= CAP.to_coords() if dim == "channel" else {dim: (dim, np.arange(size) / 100, {"units": "s"})}
    return xr.Dataset({name: (("subject", *dims), values)}, coords, attrs)


def planted(n, seed=0):
    values = noise(n, 16, 30, seed=seed)
    values[:, :5, 8:16] += 1.0
    values[:, 10:, 20:26] -= 0.8
    return values


def maps(values, prefix="sub"):
    return result(values, ("channel", "time"), prefix)


def mne_test(function, values, **settings):
    from scipy.sparse import coo_array

    adjacency = coo_array(channel_neighbours(CAP))
    return function(values, adjacency=adjacency, verbose="error", out_type="mask", **settings)


@pytest.mark.parametrize("step_down", [None, 0.05])
def test_masses_and_enumerated_p_equal_mnes(step_down):
    values = planted(9)
    ours = cluster_test(maps(values), method="mass", step_down=step_down)
    t, masks, p, _ = mne_test(mne.stats.permutation_cluster_1samp_test, values.mT, step_down_p=step_down or 0)
    np.testing.assert_allclose(ours["statistic"], t.T)
    assert ours.attrs["n_permutations"] == 256
    assert ours.sizes["cluster_id"] == len(masks) > 3
    for mask, expected in zip(masks, p, strict=True):
        (label,) = np.unique(ours["cluster"].values[mask.T])
        cluster = ours.sel(cluster_id=label)
        assert cluster["cluster_size"] == mask.sum()
        assert float(cluster["cluster_mass"]) == pytest.approx(t[mask].sum())
        assert float(cluster["cluster_p"]) == pytest.approx(expected)


def test_stepped_tfce_and_its_p_equal_mnes():
    values = planted(6)
    ours = cluster_test(maps(values), tfce_step=0.5)
    scores, _, p, _ = mne_test(mne.stats.permutation_cluster_1samp_test, values.mT, threshold={"start": 0, "step": 0.5})
    np.testing.assert_allclose(ours["tfce"], scores.T, atol=1e-9)
    np.testing.assert_allclose(ours["p_value"], p.reshape(30, 16).T)


def test_group_masses_equal_mnes():
    groups = [planted(7), noise(9, 16, 30, seed=1), noise(6, 16, 30, seed=2)]
    ours = cluster_test(list(map(maps, groups)), design="between", method="mass", permutations=50, equal_variances=True)
    f, masks, _, _ = mne_test(mne.stats.permutation_cluster_test, [g.mT for g in groups], n_permutations=2)
    np.testing.assert_allclose(ours["statistic"], f.T)
    np.testing.assert_allclose(np.sort(ours["cluster_mass"]), np.sort([f[mask].sum() for mask in masks]))


def repeated_f(values):
    return mne.stats.f_mway_rm(values, [values.shape[1]], "A")[0]


def all_relabellings(design, tmp_path):
    """The inputs and options of a small design, and its statistic under every relabelling, the observed first."""
    x = noise(6, 12) + np.linspace(0, 1.5, 12) * np.arange(6)[:, None] / 3
    orders = [list(order) for order in itertools.permutations(range(6))]
    flips = np.array(list(itertools.product([1, -1], repeat=6)))[..., None]
    if design == "one-sample":
        return result(x), {}, stats.ttest_1samp(flips * x, 0, axis=1)[0]
    if design == "paired":
        other = noise(6, 12, seed=1)
        return [result(x), result(other)], {}, stats.ttest_1samp(flips * (x - other), 0, axis=1)[0]
    if design == "independent":
        t = stats.ttest_ind(x[orders][:, :3], x[orders][:, 3:], axis=1)[0]
        return [result(x[:3]), result(x[3:])], {"design": design}, t
    if design == "between":
        f = stats.f_oneway(*np.split(x[orders], 3, axis=1), axis=1)[0]
        return [result(part) for part in np.split(x, 3)], {"design": design}, f
    if design == "within":
        y = noise(3, 3, 12) + np.arange(3)[:, None]
        each = itertools.product(map(list, itertools.permutations(range(3))), repeat=3)
        f = np.array([repeated_f(np.array([y[i, order] for i, order in enumerate(own)])) for own in each])
        return [result(y[:, level]) for level in range(3)], {}, f
    ages = np.array([31, 20, 44, 44, 58, 70.5])
    (tmp_path / "p.tsv").write_text("participant_id\tage\n" + "".join(f"{i + 1}\t{a}\n" for i, a in enumerate(ages)))
    r = stats.pearsonr(x[orders], ages[None, :, None], axis=1)[0]
    return result(x), {"participants": tmp_path / "p.tsv", "covariate": "age"}, r * np.sqrt(4 / (1 - r**2))


@pytest.mark.parametrize("design", ["one-sample", "paired", "independent", "between", "within", "correlation"])
def test_exact_p_equals_brute_force(design, tmp_path):
    source, options, null = all_relabellings(design, tmp_path)
    options["equal_variances"] = True
    tails = {"greater": null, "less": -null, "two-sided": np.abs(null)}
    for tail in ["greater"] if design in ("between", "within") else tails:
        ours, turned = cluster_test(source, method="max", tail=tail, **options), tails[tail]
        assert (ours.attrs["design"], ours.attrs["exhaustive"]) == (design, 1)
        np.testing.assert_allclose(ours["statistic"], null[0])
        np.testing.assert_allclose(ours["p_value"], (turned.max(1, initial=0)[:, None] >= turned[0] - 1e-9).mean(0))
        pointwise = (turned >= turned[0] - 1e-9).mean(axis=0)
        fdr = cluster_test(source, method="fdr", tail=tail, **options)
        np.testing.assert_allclose(fdr["p_value"], stats.false_discovery_control(pointwise))
        assert ours.attrs["smallest_p"] <= pointwise.min()


@pytest.mark.parametrize("method", ["tfce", "mass", "max", "fdr"])
def test_negating_the_data_and_the_tail_changes_no_p(method):
    values = planted(14)
    for tail, opposite in (("greater", "less"), ("two-sided", "two-sided")):
        first = cluster_test(maps(values), method=method, tail=tail, permutations=300)
        second = cluster_test(maps(-values), method=method, tail=opposite, permutations=300)
        np.testing.assert_array_equal(first["p_value"], second["p_value"])
        assert first["p_value"].min() < 0.1


def test_result_depends_on_the_seed_alone():
    whole = maps(planted(16))
    first = cluster_test(whole, permutations=1200, jobs=1)
    parts = [whole.isel(subject=slice(8, None)), whole.isel(subject=slice(7, None, -1))]
    xr.testing.assert_equal(cluster_test(parts, permutations=1200, jobs=3), first)
    assert not cluster_test(whole, permutations=1200, seed=1)["p_value"].equals(first["p_value"])
    assert first["p_value"].min() == first.attrs["smallest_p"] == 1 / 1200


def test_cluster_table_describes_a_planted_effect():
    values = noise(20, 60)
    values[:, 20:35] += 2
    cluster = (ours := cluster_test(result(values), method="mass", cluster_p=0.001)).sel(cluster_id=1)
    assert (cluster["cluster_first_time"], cluster["cluster_last_time"]) == (0.2, 0.34)
    mean = values[:, 20:35].mean(axis=1)
    assert float(cluster["cluster_effect"]) == pytest.approx(mean.mean() / mean.std(ddof=1))
    assert cluster["cluster_true_share"] == 1
    assert "200 to 340 ms; this extent is descriptive" in ours.attrs["sentence"]
    np.testing.assert_allclose(ours["sem"][0], stats.sem(values))
    np.testing.assert_array_equal(ours["tested"], values)


def test_scores_are_tested_against_their_own_chance():
    scores = result(0.25 + 0.03 * noise(12, 40), name="score", chance=0.25, metric="accuracy")
    ours = cluster_test(scores)
    assert (ours.attrs["tail"], ours.sizes["cluster_id"]) == ("greater", 0)
    assert "no significant evidence" in ours.attrs["sentence"]
    np.testing.assert_allclose(ours["statistic"], stats.ttest_1samp(scores["score"], 0.25)[0])
    assert cluster_test(scores, chance=0)["p_value"].max() == 1 / 4096


def test_flat_and_perfect_points_stay_finite():
    scores = (1 / 3 + 0.05 * noise(8, 20)).astype(np.float32)
    scores[:, 3], scores[:, 10] = 1 / 3, 1.0
    for method in ("tfce", "mass", "max", "fdr"):
        ours = cluster_test(result(scores, name="score", chance=1 / 3), method=method, alpha=0.1)
        assert all(np.isfinite(variable).all() for variable in ours.data_vars.values())
        assert ours["statistic"][3] == 0
        assert ours["p_value"][3] == 1
        assert ours["p_value"][10] < 0.1
    assert "Flat" in ours.attrs["notes"]
    assert "time 0.03" in ours.attrs["notes"]


def test_a_channel_that_one_subject_lacks_is_tested_with_the_others():
    values = planted(8)
    whole = maps(values)
    lacking = whole.isel(subject=[7], channel=slice(None, 0, -1))
    ours = cluster_test([whole.isel(subject=slice(7)), lacking], method="max")
    assert "Missing in sub-08, and tested with the subjects that have them: 30 of 480" in ours.attrs["notes"]
    np.testing.assert_allclose(ours["mean"][0, 0], values[:7, 0].mean(axis=0))
    np.testing.assert_allclose(ours["sem"][0, 0], stats.sem(values[:7, 0]))
    values[7, 0] = 0
    flips = np.array(list(itertools.product([1, -1], repeat=8)))[..., None, None]
    null = np.abs(stats.ttest_1samp(flips * values, 0, axis=1)[0])
    np.testing.assert_allclose(ours["p_value"], (null.max(axis=(1, 2))[:, None, None] >= null[0] - 1e-9).mean(axis=0))


def test_a_channel_that_most_of_a_group_lack_is_not_tested():
    first, second = planted(6), planted(6, seed=1)
    first[:3, 0], second[:2, 1] = np.nan, np.nan
    ours = cluster_test([maps(first), maps(second)], design="independent", permutations=50)
    assert "Warning: Not tested, as they are missing or NaN in input 1: sub-01" in ours.attrs["notes"]
    assert ours["included"].all("time").values.tolist() == [False] + [True] * 15
    np.testing.assert_allclose(ours["effect"][1], first[:, 1].mean(axis=0) - second[2:, 1].mean(axis=0))
    paired = cluster_test([maps(first), maps(second)], permutations=50)
    np.testing.assert_allclose(paired["effect"][1], (first - second)[2:, 1].mean(axis=0))


def test_labels_are_not_neighbours_and_can_be_picked_or_contrasted():
    values = noise(10, 2, 3, 20) + np.array([3, 0])[:, None, None]
    mixing = result(values, ("condition", "component", "time")).assign_coords(condition=["A", "B"], component=[1, 2, 3])
    ours = cluster_test(mixing, contrast="B,A", method="mass")
    assert sorted(ours["cluster_peak_component"].values) == [1, 2, 3]
    np.testing.assert_allclose(ours["statistic"], stats.ttest_rel(values[:, 1], values[:, 0])[0])
    one = cluster_test(mixing, contrast="B,A", pick="component=2", tmin=0.05)
    np.testing.assert_allclose(one["statistic"], ours["statistic"][1, 5:])
    point = cluster_test(mixing, pick={"component": 2, "condition": "a", "time": 0.05})
    assert float(point["statistic"]) == pytest.approx(stats.ttest_1samp(values[:, 0, 1, 5], 0)[0])


def counted(values, trials, prefix="sub"):
    scores = result(values, prefix=prefix, name="score", chance=0.5, metric="auc")
    return scores.assign(n_trials=(("subject", "class"), np.full((len(values), 2), trials)), noise=scores["score"])


@pytest.mark.parametrize("design", ["paired", "independent"])
def test_scores_from_unequal_trial_counts_are_refused(design):
    both = [counted(noise(6, 10), 40), counted(noise(6, 10, seed=1), 25)]
    with pytest.raises(DataError, match=r"unequal numbers of trials.*--allow-unequal-trials"):
        cluster_test(both, design=design)
    assert "Warning: The scores" in cluster_test(both, design=design, allow_unequal_trials=True).attrs["notes"]
    assert cluster_test(both, design=design, var="noise").attrs["notes"] == ""


def test_pairs_are_matched_by_name():
    first, second = result(noise(7, 10)), result(noise(7, 10, seed=1))
    ours = cluster_test({"early": first, "late": second.isel(subject=slice(None, None, -1))})
    np.testing.assert_allclose(ours["statistic"], stats.ttest_rel(first["pattern"], second["pattern"])[0])
    assert "differed between early and late" in ours.attrs["sentence"]
    with pytest.raises(DataError, match="lacks sub-01"):
        cluster_test([first, second.isel(subject=slice(1, None))])
    assert cluster_test([first, second.isel(subject=slice(1, None))], exclude="1").attrs["n_observations"] == 6


def with_null(n, n_permutations, effect, seed=0):
    values = 0.5 + 0.03 * noise(n, n_permutations + 1, 20, seed=seed)
    values[:, 0, 8:14] += np.reshape(effect, (-1, 1))
    scores = result(values[:, 0], name="score", chance=0.5)
    return scores.assign(null=(("subject", "permutation", "time"), values[:, 1:])), values


def test_one_subject_is_tested_against_its_stored_null():
    scores, values = with_null(1, 199, 0.15)
    ours, z = cluster_test(scores, method="max"), stats.zscore(values[0])
    np.testing.assert_allclose(ours["statistic"], z[0])
    np.testing.assert_allclose(ours["p_value"], (z.max(axis=1, initial=0)[:, None] >= z[0]).mean(axis=0))
    for method in ("tfce", "mass"):
        assert cluster_test(scores, method=method)["p_value"][10] == 1 / 200


def test_prevalence_equals_the_published_formulas():
    scores, values = with_null(4, 7, 0.04)
    ours = cluster_test(scores, prevalence=True)
    minima = np.array([values[range(4), rows].min(axis=0) for rows in itertools.product(range(8), repeat=4)])
    root = (minima >= minima[0]).mean(axis=0) ** (1 / 4)
    corrected = (minima.max(axis=1)[:, None] >= minima[0]).mean(axis=0)
    np.testing.assert_allclose(ours["p_global"], corrected)
    np.testing.assert_allclose(ours["p_value"], corrected + (1 - corrected) * (0.5 * root + 0.5) ** 4)
    found = ours["prevalence"].values > 0
    at_bound = ((1 - ours["prevalence"].values) * root + ours["prevalence"].values) ** 4
    assert found.any()
    np.testing.assert_allclose((corrected + (1 - corrected) * at_bound)[found], 0.05)


def test_prevalence_needs_an_effect_in_most_subjects():
    assert cluster_test(with_null(12, 50, 0.15)[0], prevalence=True)["cluster_prevalence"][0] > 0.7
    few = with_null(12, 50, [0.15] * 5 + [0] * 7)[0]
    assert cluster_test(few, prevalence=True).sizes["cluster_id"] == 0


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        (result(noise(1, 9)), {}, DataError, "only sub-01.*decode --permutations"),
        ([result(noise(3, 9)), result(noise(3, 8), prefix="x")], {}, DataError, "x-01.* 8 samples"),
        ([result(noise(3, 9))] * 2, {}, DataError, "flat at every point"),
        (result(noise(3, 9) * [[1], [np.inf], [1]]), {}, DataError, "sub-02 have infinite"),
        (result(noise(3, 9) * [[1], [np.nan], [1]]), {}, DataError, "NaNs or differing labels in sub-02"),
        (result(noise(3, 9)), {"design": "paired"}, UsageError, "needs two results"),
        (result(noise(3, 9)), {"cluster_p": 0.01}, UsageError, "belongs to --method mass"),
        (result(noise(3, 9)), {"contrast": "A,B"}, UsageError, "No dimension has the labels"),
        (result(noise(3, 9)), {"var": "patern"}, UsageError, "Did you mean 'pattern'"),
        (result(noise(3, 9)), {"tmin": 200}, UsageError, "did you mean 0.2"),
        (result(noise(3, 9), name="score"), {"prevalence": True}, DataError, "sub-01 has no stored null"),
        (result(55 + noise(3, 9), name="score"), {"chance": 0.5}, UsageError, "percentages"),
    ],
)
def test_bad_input_is_refused_by_name(source, options, error, words):
    with pytest.raises(error, match=words):
        cluster_test(source, **options)


def test_too_few_subjects_give_no_verdict():
    ours = cluster_test(result(noise(4, 9)))
    assert "smallest attainable p is 0.125" in ours.attrs["notes"]
    assert "cannot show whether the pattern differed from zero" in ours.attrs["sentence"]


def test_family_wise_error_is_controlled():
    spec = importlib.util.spec_from_file_location(
        "error_rates", Path(__file__).parents[3] / "benchmarks/error_rates.py"
    )
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    # A lenient level makes excess errors show in few data sets.
    rates = {case: script.error_rate(*case, 40, permutations=100, alpha=0.25) for case in script.cases()}
    assert max(rates.values()) <= script.upper_limit(40, len(rates), 0.25), rates
    assert 0.17 < np.mean([rate for case, rate in rates.items() if case[1] != "fdr"]) < 0.28
    # These designs are exact, where the wild bootstrap is approximate.
    exact = ("one-sample", "enumerated", "paired", "stored-null", "prevalence")
    assert 0.2 < np.mean([rate for case, rate in rates.items() if case[1] != "fdr" and case[0] in exact]) < 0.28
    studies = [((3, 5), 3), ((6, 18), 1 / 3)]
    rates = [script.term_error_rate(term, *study, "max", 40, 100, 0.25) for term in script.TERMS for study in studies]
    assert max(rates) <= script.upper_limit(40, len(rates), 0.25), rates
    assert 0.17 < np.mean(rates) < 0.3


@pytest.mark.parametrize("tail", ["greater", "less", "two-sided"])
def test_groups_get_welchs_t_under_every_flip_of_their_residuals(tail):
    x = noise(9, 12) * np.repeat([3, 1], [3, 6])[:, None]
    ours = cluster_test([result(x[:3]), result(x[3:])], design="independent", method="max", tail=tail)
    variances = np.array([part.var(0, ddof=1) for part in (x[:3], x[3:])])
    pooled = np.repeat((variances / ([2, 5] @ variances)).sum(axis=1), [3, 6])
    residuals = x - np.average(x, 0, 1 / (pooled / pooled.mean() + 0.02))
    null = np.array(list(itertools.product([1, -1], repeat=9)))[..., None] * residuals
    t = stats.ttest_ind(null[:, :3], null[:, 3:], axis=1, equal_var=False)[0]
    np.testing.assert_allclose(ours["statistic"], t[0])
    t = {"greater": t, "less": -t, "two-sided": abs(t)}[tail]
    expected = (t.max(axis=1, initial=0)[:, None] >= t[0] - 1e-9).mean(axis=0)
    np.testing.assert_allclose(ours["p_value"], np.maximum(expected, 1 / 84), atol=0.005)


@pytest.mark.parametrize("sizes", [(6, 24), (6, 12, 20), (8, 8, 8)])
def test_a_group_that_varies_more_is_not_taken_for_an_effect(sizes):
    def significant(seed, shift=0, **options):
        parts = [noise(size, 150, seed=(seed, i)) * (1 if i else 3) for i, size in enumerate(sizes)]
        parts[0][:, 50:70] += shift
        design = "between" if len(sizes) > 2 else "independent"
        ours = cluster_test(list(map(result, parts)), design=design, permutations=200, **options)
        return float(ours["p_value"].min()) <= 0.05

    assert sum(map(significant, range(12))) <= 2
    assert sum(significant(seed, equal_variances=True) for seed in range(12)) >= 4
    assert significant(0, shift=8)


def test_bounds_on_true_effects_allow_for_unequal_variances():
    x = noise(32, 4000) * np.repeat([1, 3], [24, 8])[:, None]
    groups = np.arange(32) // 24
    model = TermModel(np.column_stack([np.ones(32), 0.5 - groups]), np.array([False, True]), groups, np.ones((1, 1)))
    ours = LinearTest(x[:, None].copy(), model, "two-sided").pointwise_p(np.arange(4000), "two-sided")
    welch, student = (stats.ttest_ind(x[:24], x[24:], equal_var=equal)[1] for equal in (False, True))
    np.testing.assert_allclose(ours, welch, atol=0.03)
    assert np.mean(ours <= 0.05) < 0.07 < 0.15 < np.mean(student <= 0.05)
