"""--formula, --mean, --names and slopes, against least squares, MNE, brute force and published values."""

import itertools
import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import mindflay
from mindflay import DataError, UsageError, cluster_test
from mindflay.data import description as described
from mindflay.data.results import FORMAT_VERSION

N, N_TIMES = 14, 6
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "participant_id": [f"sub-{i + 1:02d}" for i in range(N)],
        "group": ["a"] * 5 + ["b"] * 9,
        "site": [1, 2, 3] * 4 + [1, 2],
        "age": np.repeat([50, 40], [5, 9]) + RNG.normal(0, 8, N),
    }
)
GROUP = np.where(PEOPLE["group"] == "a", 0.5, -0.5)
AGE = (PEOPLE["age"] - PEOPLE["age"].mean()).to_numpy()
VALUES = 0.6 + 0.02 * RNG.standard_normal((N, 2, 3, N_TIMES))


def scores(values=VALUES, noise=None, plans=None):
    """score(subject, attention, load, time)."""
    dims = ("subject", "attention", "load", "time")
    condition = described.axis_attributes("condition")
    coords = {
        "subject": PEOPLE["participant_id"].to_numpy(object)[: len(values)],
        "attention": ("attention", ["on", "off"], condition),
        "load": ("load", ["low", "mid", "high"], condition),
        "time": ("time", np.arange(N_TIMES) / 10, {"units": "s"}),
    }
    attrs = described.testable([0, 1], 0.5, tail="greater", plan=["trials per class"], noise="noise")
    result = xr.Dataset({"score": (dims, values, attrs | {"long_name": "AUC"})}, coords)
    if noise is not None:
        result["noise"] = dims[:3], np.broadcast_to(noise, values.shape[:3]), {"units": "µV"}
    if plans is not None:
        texts = [f'{{"trials per class": {count}}}' for count in np.broadcast_to(plans, values.shape[:3]).flat]
        result.coords["plan"] = dims[:3], np.array(texts, dtype=object).reshape(values.shape[:3])
    return result.assign_attrs(format_version=FORMAT_VERSION, main_variable="score")


def run(source, formula=None, **options):
    table = {"participants": PEOPLE} if formula or "group" in options else {}
    return cluster_test(source, **{"formula": formula, "permutations": 200, "jobs": 1} | table | options)


def least_squares(values, *columns):
    """Coefficients and their t, each (column, point), after an intercept."""
    design = np.column_stack([np.ones(len(values)), *columns])
    coefficients, squares, *_ = np.linalg.lstsq(design, values)
    variances = np.outer(np.linalg.inv(design.T @ design).diagonal(), squares / (len(values) - design.shape[1]))
    return coefficients, coefficients / np.sqrt(variances)


def test_repeated_measures_equal_mnes_anova():
    ours = run(scores(), "attention * load")
    expected = mne.stats.f_mway_rm(VALUES.reshape(N, 6, -1), [2, 3], "A*B")[0]
    assert list(ours["term"].values) == ["attention", "load", "attention:load"]
    assert list(ours["statistic_name"].values) == ["t(13)", "F(2, 26)", "F(2, 26)"]
    np.testing.assert_allclose(ours["statistic"] ** xr.DataArray([2, 1, 1], dims="term"), expected)
    for term in ours["term"].values:
        alone = run(scores(), "attention * load", term=":".join(term.split(":")[::-1]))
        np.testing.assert_array_equal(alone["p_value"], ours["p_value"].sel(term=term))


def test_each_term_of_a_mixed_model_equals_least_squares():
    ours = run(scores(), "attention * group + age", equal_variances=True)
    means, differences = VALUES.mean(axis=(1, 2)), (VALUES[:, 0] - VALUES[:, 1]).mean(axis=1)
    places = {
        "group": (means, 1),
        "age": (means, 2),
        "attention": (differences, 0),
        "attention:group": (differences, 1),
    }
    for term, (values, column) in places.items():
        coefficients, t = least_squares(values, GROUP, AGE)
        np.testing.assert_allclose(ours["statistic"].sel(term=term), t[column])
        np.testing.assert_allclose(ours["effect"].sel(term=term), coefficients[column])
    against_chance = run(scores(), "group + age", term="intercept")
    np.testing.assert_allclose(against_chance["statistic"], least_squares(means - 0.5, GROUP, AGE)[1][0])


def test_groups_have_their_own_variances():
    means = VALUES.mean(axis=(1, 2))
    parts = [means[PEOPLE["site"] == site] for site in (1, 2, 3)]
    spread = sum(len(part) * (part.mean(axis=0) - means.mean(axis=0)) ** 2 for part in parts)
    brown_forsythe = spread / sum((1 - len(part) / N) * part.var(axis=0, ddof=1) for part in parts)
    np.testing.assert_allclose(run(scores(), "C(site)", term="site")["statistic"], brown_forsythe)
    assert "write C(site)" in run(scores(), "site").attrs["notes"]


@pytest.mark.parametrize("term", ["attention", "load", "group", "age", "load:group"])
def test_effects_of_the_other_terms_change_nothing(term):
    load = np.array([1, 0, -1])[:, None]
    effects = {
        "attention": np.array([1, -1])[:, None, None],
        "load": load,
        "group": GROUP[:, None, None, None],
        "age": AGE[:, None, None, None] / 10,
        "load:group": load * GROUP[:, None, None, None],
    }
    others = sum(0.05 * effect for name, effect in effects.items() if name != term)
    formula = "attention + load * group + age"
    plain, loaded = (run(scores(VALUES + added), formula, term=term) for added in (0, others))
    np.testing.assert_allclose(loaded["statistic"], plain["statistic"], rtol=1e-6)
    np.testing.assert_allclose(loaded["p_value"], plain["p_value"], atol=0.006)
    assert run(scores(VALUES + others + 0.05 * effects[term]), formula, term=term)["p_value"].max() <= 0.05


def test_equal_variances_enumerate_freedman_and_lanes_permutations():
    rows = slice(2, 8)
    means = VALUES[rows].mean(axis=(1, 2))
    ours = run(
        scores().isel(subject=rows), "group + age", term="age", equal_variances=True, method="max", permutations=720
    )
    residuals = means - np.repeat([means[:3].mean(axis=0), means[3:].mean(axis=0)], 3, axis=0)
    orders = itertools.permutations(range(6))
    t = np.abs([least_squares(residuals[list(order)], GROUP[rows], AGE[rows])[1][2] for order in orders])
    assert ours.attrs["exhaustive"]
    np.testing.assert_allclose(ours["p_value"], (t.max(axis=1)[:, None] >= t[0] - 1e-9).mean(axis=0))


def test_the_options_are_shorthand_for_a_formula():
    low = scores().sel(load="low", drop=True)
    pairs = [
        ({"contrast": "on,off"}, "attention"),
        ({"contrast": "on,off", "group": "group"}, "attention:group"),
        ({"contrast": "on,off", "covariate": "age", "participants": PEOPLE}, "attention:age"),
    ]
    for options, term in pairs:
        short, full = run(low, **options), run(low, term.replace(":", "*"), term=term)
        xr.testing.assert_equal(short[["statistic", "p_value", "effect"]], full[["statistic", "p_value", "effect"]])
    apart = {label: low.sel(attention=label, drop=True) for label in ("on", "off")}
    np.testing.assert_allclose(run(apart, "condition * age")["p_value"][2], short["p_value"])


def test_a_missing_value_counts_for_neither_side_of_any_term():
    values = VALUES + 0.2 * GROUP[:, None, None, None]
    values[0, 0, 0, 2] = np.nan
    ours = run(scores(values), "group + age")
    expected = least_squares(values[1:, ..., 2:3].mean(axis=(1, 2)), GROUP[1:], AGE[1:])
    np.testing.assert_allclose(ours["effect"][:, 2], expected[0][1:, 0])
    assert abs(ours["statistic"][1, 2]) <= 1.1 * abs(expected[1][2, 0])
    assert "Missing in sub-01" in ours.attrs["notes"]


def test_plans_are_compared_for_each_term():
    by_attention = scores(plans=np.array([40, 30])[:, None])
    assert run(by_attention, "group").sizes["term"] == 1
    with pytest.raises(DataError, match="unequal numbers of trials per class"):
        run(by_attention, "attention + group")
    by_group = scores(plans=(35 + 10 * GROUP).astype(int)[:, None, None])
    assert run(by_group, "attention * group", term="attention").attrs["design"] == "paired"
    with pytest.raises(DataError, match="40 for sub-01"):
        run(by_group, "attention * group")


def test_noise_is_checked_for_each_term_and_can_be_a_covariate():
    noise = np.exp(0.3 * GROUP + np.random.default_rng(1).normal(0, 0.1, N))[:, None, None]
    effect = np.array([0.3, 0.1])[:, None, None] * noise[..., None] ** -1.5
    result = scores(0.5 + effect + (VALUES - 0.6) / 4, noise=10 * noise)
    assert run(result, "attention * group", term="attention")["p_value"].max() <= 0.05
    for term in ("group", "attention:group"):
        with pytest.raises(DataError, match=f"explain the effect of {term}.*add noise to --formula"):
            run(result, "attention * group", term=term)
    adjusted = run(result, "group + noise")["p_value"].min("time")
    assert adjusted.sel(term="noise") <= 0.05 < adjusted.sel(term="group")


def test_dependent_scores_are_refused_for_any_term():
    result = scores()
    result["score"].attrs["dependent"] = 1
    with pytest.raises(DataError, match="share training data"):
        run(result, "attention")


def test_two_conditions_or_groups_are_each_tested_against_chance():
    low = scores(VALUES - 0.1 * (np.arange(N_TIMES) < 3)).sel(load="low", drop=True)
    ours = run(low, contrast="off,on", names="Ignored,Attended")
    assert list(ours["level"].values) == ["Ignored", "Attended"]
    np.testing.assert_array_equal(ours["p_chance"][1], run(low, contrast="on")["p_value"])
    groups = run(low, pick="attention=on", group="group")
    alone = run(low, pick="attention=on", group="group", compare="a")
    np.testing.assert_array_equal(groups["p_chance"].sel(level="a"), alone["p_value"])
    assert "the AUC for attention on in the group a exceeded chance (0.5)" in alone.attrs["sentence"]


def test_sentences_give_the_direction():
    values = VALUES - 0.05 * np.array([1, -1])[:, None, None] - 0.01 * AGE[:, None, None, None]
    values += np.array([0, 0.05, -0.05])[:, None]
    attention, load, age = run(scores(values), "attention + load + age")["sentence"].values
    assert attention.startswith("The AUC was lower in on than in off, adjusted for age")
    assert "highest in mid and lowest in high" in load
    assert age.startswith("The AUC correlated negatively with age")


def test_a_planned_window_gives_the_mean_its_interval_t_and_d():
    window = VALUES[..., 2:5].mean(axis=(2, 3))
    paired = run(scores(), "attention", term="attention", mean="0.2,0.4", permutations=2**13)
    groups = run(scores(), "group", term="group", mean=(0.2, 0.4))
    means = window.mean(axis=1)
    for ours, test in (
        (paired, stats.ttest_rel(*window.T)),
        (groups, stats.ttest_ind(means[:5], means[5:], equal_var=False)),
    ):
        assert float(ours["statistic"]) == pytest.approx(test.statistic)
        np.testing.assert_allclose(ours["interval"], test.confidence_interval())
    differences = window[:, 0] - window[:, 1]
    assert float(paired["effect_size"]) == pytest.approx(differences.mean() / differences.std(ddof=1))
    exact = stats.permutation_test([differences], np.mean, permutation_type="samples", n_resamples=np.inf)
    assert float(paired["p_value"]) == pytest.approx(exact.pvalue)
    assert "over 200 to 400 ms" in paired.attrs["sentence"]
    assert "95% CI" in paired.attrs["sentence"]


def test_a_lone_point_is_no_more_significant_than_by_welchs_formula():
    result = scores().isel(subject=slice(2, 10))
    means = result["score"].mean(["attention", "load"]).values
    expected = stats.ttest_ind(means[:3], means[3:], equal_var=False).pvalue
    ours = [float(run(result, "group", term="group", mean=(time, time))["p_value"]) for time in result["time"].values]
    assert (ours >= expected - 1e-9).all()
    assert np.isclose(ours, expected).any()


def emptied():
    values = VALUES.copy()
    values[2, 1, 0] = np.nan
    return scores(values)


@pytest.mark.parametrize(
    ("source", "formula", "options", "error", "words"),
    [
        (scores(), "atention", {}, UsageError, "no factor or column 'atention'. Did you mean 'attention'"),
        (scores(), "load * group", {"term": "load:grop"}, UsageError, "Did you mean 'load:group'"),
        (scores(), "load *", {}, UsageError, r"--formula 'load \*'"),
        (scores(), "load + (1|subject)", {}, UsageError, "no random term"),
        (scores(), "load", {"mean": "0.2"}, UsageError, "START,END"),
        (scores(), "load", {"mean": "0.3,0.9"}, DataError, "beyond the data"),
        (scores(), "attention", {"names": "a,b,c,d"}, UsageError, "--names gives 4"),
        (emptied(), "attention", {}, DataError, r"empty: sub-03 \(off, low\)"),
        (scores(), "age", {"participants": PEOPLE[1:]}, DataError, "no row for sub-01"),
        (scores(), "age + I(12 * age)", {}, DataError, r"I\(12 \* age\) is collinear with age"),
        (scores(), "group + ill", {"participants": PEOPLE.assign(ill=GROUP)}, DataError, "ill is collinear with group"),
        (scores(), "age", {"participants": PEOPLE.assign(age=["old", *AGE[1:]])}, DataError, "sub-01 has 'old'"),
        (
            scores(),
            "group * sex",
            {"participants": PEOPLE.assign(sex=["f"] * 10 + ["m"] * 4)},
            DataError,
            "No subject has group = a and sex = m",
        ),
    ],
)
def test_a_faulty_model_is_refused_by_name(source, formula, options, error, words):
    with pytest.raises(error, match=words):
        run(source, formula, **options)


def recordings(n_subjects=6, slope=0.0, drift=0.0):
    """Slower trials come later, and belong to class B more often, which has the larger amplitude."""
    subjects = []
    for index in range(n_subjects):
        rng = np.random.default_rng(index)
        is_b = rng.permutation(np.arange(80) % 2)
        progress = np.linspace(-1, 1, 80)
        rt = 0.5 + 0.1 * (is_b + progress + rng.standard_normal(80))
        data = rng.standard_normal((80, 2, 3)) + (3 * is_b + drift * progress)[:, None, None]
        data[:, 0, 0] += slope * rt * (1 - 2 * is_b)
        metadata = {"rt": rt, "load": rng.permutation(np.arange(80) % 2), "sex": "fm"[index % 2]}
        labels = np.array(["A", "B"])[is_b]
        subjects.append(mindflay.Epochs.from_arrays(data, labels, sfreq=10, metadata=metadata, subject=f"s{index}"))
    return subjects


def test_slopes_are_fitted_within_classes_and_beside_the_drift():
    subjects = recordings(drift=5)
    ours = run(subjects, covariate="rt", adjacency="none")
    powers = np.linspace(-1, 1, 80) ** np.arange(1, 4)[:, None]
    for own, epochs in zip(ours["tested"].values, subjects, strict=True):
        columns = epochs.metadata["rt"], epochs.trials["event"] == "B", *powers
        np.testing.assert_allclose(own.ravel(), least_squares(epochs.data.reshape(80, -1), *columns)[0][1], atol=1e-4)
    assert ours["p_value"].min() > 0.05
    assert run(subjects, covariate="rt", adjacency="none", detrend=False)["p_value"].max() <= 0.05
    by_class = run(recordings(slope=10), covariate="rt", contrast="A,B", adjacency="none", method="max")
    assert np.flatnonzero(by_class["p_value"] <= 0.05).tolist() == [0]


def test_slopes_of_decisions_are_those_of_the_evidence_for_the_true_class():
    result = mindflay.decode(recordings(3, slope=3), by="load", decisions=True, jobs=1)
    ours = run(result, covariate="rt", contrast="0,1", detrend=False)
    trials = result.isel(subject=1).dropna("trial", subset=["decision"])
    trials = trials.isel(trial=trials["trial_load"].values == 1)
    evidence = (trials["decision"] * (2 * trials["truth"] - 1)).values
    expected = least_squares(evidence, trials["trial_rt"], trials["truth"])[0][1]
    np.testing.assert_allclose(ours["tested"][1, 1], expected, rtol=1e-5)


def test_factors_come_from_the_trials_metadata():
    subjects = recordings()
    ours = run(subjects, "event * load + sex", participants=None, adjacency="none", detrend=False, equal_variances=True)
    cells = [
        pd.DataFrame(e.data.reshape(80, -1)).groupby([e.trials["event"], e.metadata["load"]]).mean() for e in subjects
    ]
    interaction = np.array([1, -1, -1, 1]) @ np.array(cells)
    expected = least_squares(interaction, [0.5, -0.5] * 3)[1][0]
    np.testing.assert_allclose(ours["statistic"].sel(term="event:load").values.ravel(), expected, atol=1e-4)
    lacking = subjects[0].take((subjects[0].metadata["load"] == 0).to_numpy())
    with pytest.raises(DataError, match="s0 has no trial with load = 1"):
        run([lacking, *subjects[1:]], "load", participants=None)
    with pytest.raises(UsageError, match="--covariate rt"):
        run(subjects, "rt", participants=None)


def test_one_subjects_trials_take_a_formula():
    (epochs,) = recordings(1)
    ours = run(epochs, "event + rt", participants=None, term="rt", adjacency="none", detrend=False)
    expected = least_squares(epochs.data.reshape(80, -1), epochs.metadata["rt"], epochs.trials["event"] == "B")[1][1]
    np.testing.assert_allclose(ours["statistic"].values.ravel(), expected, atol=1e-6)


def test_alternating_blocks_keep_their_error_rate_under_drift():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((120, 1, 3000)) + 9 * np.linspace(-1, 1, 120)[:, None, None] ** 3
    epochs = mindflay.Epochs.from_arrays(data, np.tile(np.repeat(["A", "B"], 10), 6), sfreq=10)
    ours = run(epochs, contrast="A,B", method="fdr", adjacency="none")
    assert ours.attrs["observation"] == "block"
    assert 0.03 < (ours["p_uncorrected"] <= 0.05).mean() < 0.07


def test_power_is_tested_over_channels_frequencies_and_times():
    subjects = []
    labels = np.tile(["A", "B"], 10)
    for index in range(7):
        rng = np.random.default_rng(index)
        phases = 2 * np.pi * (12 * np.arange(100) / 50 + rng.random((20, 1, 1)))
        data = rng.standard_normal((20, 2, 100)) + 2 * np.sin(phases) * (labels == "A")[:, None, None]
        subjects.append(mindflay.Epochs.from_arrays(data, labels, sfreq=50, subject=f"s{index}"))
    ours = run(subjects, contrast="A,B", freqs="4,11,12", decimate=5, adjacency="none", method="mass")
    assert ours["statistic"].dims == ("channel", "frequency", "time")
    assert (ours["cluster_first_frequency"][0], ours["cluster_last_frequency"][0]) in ((11, 12), (4, 12))
    assert not ours["included"][..., 0].any()
    assert "the power was higher in A than in B" in ours.attrs["sentence"]
    assert "Warning" not in ours.attrs["notes"]
    with pytest.raises(DataError, match="cannot be tested against chance"):
        run(subjects, classes="A", freqs="12", adjacency="none")
    with pytest.raises(UsageError, match="--freqs is for recordings"):
        run(scores(), freqs="12")


def test_attention_shifting_equals_permuco(data):
    folder = data / "attention-shifting"
    erps = mindflay.read(folder / "erps.csv")
    ours = run(erps, "visibility * emotion * direction", participants=None, term="visibility", method="mass", t_power=2)
    cluster = ours.sel(cluster_id=1)
    assert float(cluster["cluster_peak"]) ** 2 == pytest.approx(76.469, abs=1e-3)
    assert abs(float(cluster["cluster_mass"])) == pytest.approx(3559.15, abs=0.01)
    times = [float(cluster[f"cluster_{name}_time"]) for name in ("peak", "first", "last")]
    np.testing.assert_allclose(times, [0.1511, 0.1237, 0.2509], atol=1e-4)
    for equal_variances in (False, True):
        options = {
            "participants": folder / "participants.tsv",
            "equal_variances": equal_variances,
            "permutations": 2000,
        }
        ours = run(erps, "visibility * (anxiety + age)", term="visibility:anxiety", method="mass", **options)
        size = abs(ours["statistic"])
        assert (float(size.max()), float(size.idxmax())) == pytest.approx((2.656193, 0.4445), abs=1e-5)
        assert float(ours["p_value"].min()) == pytest.approx(0.44, abs=0.05)


def test_a_formula_runs_through_a_shell_to_a_figure(shell, tmp_path):
    mindflay.write(scores(VALUES + 0.03 * np.array([1, -1])[:, None, None]), tmp_path / "scores.nc")
    PEOPLE.to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
    test = "mindflay cluster-test scores.nc --participants participants.tsv --formula 'load * attention * group + age'"
    done = shell(f"{test} --permutations 100 | tee test.mfs | mindflay plot -o effects.svg")
    assert "attention: The AUC was higher in on than in off" in done.stderr
    result = mindflay.read(tmp_path / "test.mfs")
    assert result["cluster_term"][0] == "attention"
    assert (result["cluster"].sel(term="attention") == 1).all()
    assert "load:attention:group" in (tmp_path / "effects.svg").read_text()


def test_formulaic_is_imported_only_for_a_formula():
    code = "import sys; from mindflay.analyses.group import analysis, gathering; print('formulaic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
