"""`cluster-test` on recordings and tables, and through a shell."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import mindflay
from mindflay import DataError, UsageError, cluster_test

TIMES = np.arange(-100, 500, 50)
SCORES = (0.5 + 0.04 * np.random.default_rng(0).standard_normal((8, 12)) + 0.1 * (TIMES > 200)).round(3)
NAMES = [f"sub-{i + 1:02d}" for i in range(8)]
LONG = pd.DataFrame({"subject": np.repeat(NAMES, 12), "time": np.tile(TIMES / 1000, 8), "score": SCORES.ravel()})
COLUMNS = pd.DataFrame(SCORES.T, pd.Index(TIMES, name="Time"), NAMES)
TABLES = {
    "long": LONG.sample(frac=1, random_state=0).to_csv(index=False),
    "spreadsheet": "Scores\n\n"
    + LONG.set_axis(["Participant", "Time (s)", "Accuracy"], axis=1).to_csv(index=False, sep=";", decimal=","),
    "remarks": LONG.assign(remarks=["checked", "", "odd"] * 32).to_csv(index=False),
    "with a mean": COLUMNS.assign(Mean=SCORES.mean(axis=0), Remarks="checked").to_csv(),
    "row numbers": LONG.to_csv(),
    "subjects in rows": COLUMNS.T.rename_axis("subject").to_csv(),
    "times with units": COLUMNS.T.add_suffix("ms").to_csv(),
    "erplab": COLUMNS.to_csv(sep="\t").replace("\t", "\t "),
    "erplab in rows": COLUMNS.T.rename_axis("Time").to_csv(sep="\t").replace("\t", "\t "),
}


@pytest.mark.parametrize("layout", TABLES)
def test_every_layout_of_a_table_gives_the_same_test(layout, tmp_path):
    (path := tmp_path / "scores.txt").write_text(TABLES[layout])
    ours = cluster_test(path, chance=0.5)
    np.testing.assert_allclose(ours["statistic"], stats.ttest_1samp(SCORES, 0.5)[0])
    np.testing.assert_allclose(ours["time"], TIMES / 1000)
    assert list(ours["subject"].values) == NAMES
    assert ours.attrs["tail"] == "greater"
    with pytest.raises(UsageError, match="Give --chance"):
        cluster_test(path)


def test_a_table_without_times_takes_a_sampling_rate(tmp_path):
    COLUMNS.to_csv(path := tmp_path / "scores.csv", index=False)
    np.testing.assert_allclose(
        cluster_test(path, chance=0.5, sfreq=20, first_time=-0.1)["time"], TIMES / 1000, atol=1e-9
    )


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (LONG.drop(13), "0 rows for subject sub-02, time -0.05"),
        (pd.concat([LONG, LONG[:1]]), "2 rows for subject sub-01, time -0.1"),
        (LONG.assign(score=LONG["score"].astype(str).mask(LONG.index == 5, "oops")), "but has 'oops'"),
        (COLUMNS.T.rename(columns={-100: "(100)"}).reset_index(), r"'\(100\)' holds numbers"),
        (LONG[["subject", "time"]], "no column of scores"),
    ],
)
def test_broken_tables_are_refused_by_name(table, words, tmp_path):
    table.to_csv(path := tmp_path / "scores.csv", index=False)
    with pytest.raises(DataError, match=f"scores.csv: .*{words}"):
        cluster_test(path, chance=0.5)


def test_tidy_tables_keep_their_metric_chance_and_dimensions(tmp_path):
    coords = {"subject": ["-a", "b", "c", "d"], "train_time": [0.0, 0.1], "test_time": TIMES / 1000}
    matrix = xr.Dataset({"score": (list(coords), SCORES.reshape(4, 2, 12))}, coords, {"metric": "auc", "chance": 0.5})
    mindflay.write(matrix, tmp_path / "matrix.csv")
    xr.testing.assert_equal(mindflay.read(tmp_path / "matrix.csv"), matrix)
    xr.testing.assert_equal(cluster_test(tmp_path / "matrix.csv")["p_value"], cluster_test(matrix)["p_value"])


def test_groups_come_from_a_participants_table_or_from_the_scores(tmp_path):
    groups = ["patient", "control", "Patient", "control", "other", "patient", "control", "control"]
    people = pd.DataFrame({"Participant ID": range(1, 9), "Group": groups, "age": [*range(7), None]})
    people[::-1].to_csv(table := tmp_path / "participants.csv", index=False, sep=";", na_rep="n/a")
    LONG.assign(group=np.repeat(groups, 12)).to_csv(scores := tmp_path / "scores.csv", index=False)
    expected = stats.ttest_ind(SCORES[[0, 2, 5]], SCORES[[1, 3, 6, 7]], equal_var=False)[0]
    for participants in (table, None):
        ours = cluster_test(scores, participants=participants, group="group", compare="patient,control")
        np.testing.assert_allclose(ours["statistic"], expected)
        assert "sub-05 (in other groups)" in ours.attrs["notes"]
    with pytest.raises(DataError, match="no age for sub-08"):
        cluster_test(scores, participants=table, covariate="age")
    with pytest.raises(DataError, match="Groups other have fewer than two"):
        cluster_test(scores, participants=table, group="group")


def test_one_file_for_each_subject_and_condition_is_paired(tmp_path):
    for folder, scores in (("early", SCORES), ("late", SCORES[::-1] * 0.9)):
        (tmp_path / folder).mkdir()
        for name, row in zip(NAMES, scores, strict=True):
            pd.DataFrame({"time": TIMES, "auc": row}).to_csv(tmp_path / folder / f"{name}.csv", index=False)
    ours = cluster_test([tmp_path / "late/*.csv", tmp_path / "early/*.csv"])
    assert list(ours["level"].values) == ["late", "early"]
    np.testing.assert_allclose(ours["statistic"], stats.ttest_rel(SCORES[::-1] * 0.9, SCORES)[0])


def test_subjects_averages_or_one_subjects_trials_are_the_observations():
    subjects = list(mindflay.simulate(subjects=5, trials="20", montage="biosemi16", sfreq=30))
    by_class = np.array([[e.data[e.trials["event"] == name] for name in "BA"] for e in subjects], dtype=float)
    group = cluster_test(subjects, contrast="B,A", detrend=False)
    np.testing.assert_allclose(group["statistic"], stats.ttest_rel(*by_class.mean(axis=2).swapaxes(0, 1))[0], atol=1e-3)
    single = cluster_test(subjects[0], contrast="B,A", permutations=100, detrend=False)
    np.testing.assert_allclose(single["statistic"], stats.ttest_ind(*by_class[0])[0], atol=1e-9)
    assert (single.attrs["observation"], single.attrs["notes"]) == ("trial", "")
    with pytest.raises(UsageError, match=r"--contrast A,B\. There are: A, B"):
        cluster_test(subjects)


def test_drift_over_one_subjects_blocks_is_not_taken_for_an_effect():
    def tested(seed, labels, drift=0.3, effect=0):
        noise, steps = np.random.default_rng(seed).standard_normal((2, 240, 1, 50))
        data = noise + drift * steps.cumsum(axis=0) + effect * (labels == "A")[:, None, None]
        epochs = mindflay.Epochs.from_arrays(data, labels, sfreq=50)
        return cluster_test(epochs, contrast="A,B", permutations=100, adjacency="none")

    alternating = np.tile(np.repeat(["A", "B"], 20), 6)
    assert all(tested(seed, alternating)["p_value"].min() > 0.05 for seed in range(8))
    planted = tested(0, alternating, effect=3)
    assert (planted.attrs["observation"], planted.attrs["n_observations"]) == ("block", 12)
    assert planted["p_value"].min() <= 0.05
    for drift in (0.3, 0):
        with pytest.raises(DataError, match="too few to tell an effect from drift"):
            tested(0, np.tile(np.repeat(["A", "B"], 60), 2), drift)


@pytest.mark.parametrize("options", [{"covariate": "speed"}, {"contrast": "A,B"}], ids=str)
def test_drift_is_not_taken_for_the_effect_of_something_with_a_trend(options):
    rng = np.random.default_rng(1)
    speed = np.linspace(-1.7, 1.7, 400) + 3 * rng.standard_normal(400)
    data = rng.standard_normal((400, 1, 50)) + 0.15 * rng.standard_normal((400, 1, 50)).cumsum(axis=0)
    data[:, 0, 0] += 0.4 * speed
    epochs = mindflay.Epochs.from_arrays(data, np.where(speed > 0, "A", "B"), sfreq=50, metadata={"speed": speed})
    result = cluster_test(epochs, permutations=100, adjacency="none", method="max", **options)
    assert np.flatnonzero(result["p_value"] <= 0.05).tolist() == [0]


def test_one_subjects_trials_are_tested_in_recording_order():
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(["A", "B"], 50))
    epochs = mindflay.Epochs.from_arrays(rng.standard_normal((100, 1, 5)).cumsum(axis=0), labels, sfreq=50)
    epochs = replace(epochs, trials=epochs.trials.assign(onset=100 * np.arange(100)))
    recorded, by_class = (
        cluster_test(each, contrast="A,B", permutations=100, adjacency="none")
        for each in (epochs, epochs.take(np.argsort(labels, kind="stable")))
    )
    np.testing.assert_array_equal(by_class["p_value"], recorded["p_value"])


def test_too_few_subjects_for_sign_flips_are_told_what_shuffles_can_reach():
    study = [
        mindflay.Epochs.from_arrays(x, list("ABC"), sfreq=10) for x in np.random.default_rng(0).random((4, 3, 1, 4))
    ]
    notes = cluster_test(study, contrast="A,B,C", adjacency="none").attrs["notes"]
    assert "p is 0.125. If the variances are alike, --equal-variances can reach 0.00463." in notes


def test_an_average_named_in_full_is_not_pooled_with_those_tagged_so():
    values = np.random.default_rng(0).standard_normal((5, 4, 1, 6))
    study = [mindflay.Epochs.from_arrays(x, ["A", "noise/A", "x/B", "y/B"], sfreq=10) for x in values]
    study = [replace(e, trials=e.trials.assign(n_averaged=[9, 9, 10, 30])) for e in study]
    means = values.mean(axis=0)
    expected = [means[0], means[1], 0.25 * means[2] + 0.75 * means[3]]
    np.testing.assert_allclose(cluster_test(study, contrast="A,noise/A,B")["mean"], expected)


def test_n400_equals_mne(data, shell):
    options = "--contrast Violation,Control --method mass --permutations 5000 --format csv --table cluster_p"
    done = shell(f"mindflay cluster-test {data}/n400 {options}")
    first, second = (row for _, row in pd.read_csv(io.StringIO(done.stdout))[:2].iterrows())
    assert (round(first["cluster_mass"], 2), first["cluster_size"]) == (-7656.92, 2794)
    assert first["cluster_p"] == pytest.approx(0.016, abs=0.006)
    assert second["cluster_p"] == pytest.approx(0.3, abs=0.06)
    assert "354 to 670 ms" in done.stderr


def test_the_main_pipeline_finds_the_planted_effect(shell, tmp_path):
    simulate = "mindflay simulate --subjects 8 --sfreq 40 --montage biosemi16 --effect 4"
    done = shell(f"{simulate} | mindflay floor | mindflay decode | mindflay cluster-test -o test.nc")
    result = mindflay.read(tmp_path / "test.nc")
    assert "exceeded chance (0.5)" in done.stderr
    assert "smallest attainable p is 0.00391" in done.stderr
    assert (result["cluster"].sel(time=slice(0.27, 0.43)) == 1).all()
    assert len(result.attrs["history"].splitlines()) == 4
    assert result["tested"].dims == ("subject", "time")


def test_standard_input_keeps_its_place_and_empty_results_can_be_saved(shell, tmp_path):
    LONG.to_csv(tmp_path / "a.csv", index=False)
    LONG.assign(score=SCORES[::-1].ravel() - 0.002).to_csv(tmp_path / "b.csv", index=False)
    shell("mindflay convert b.csv | mindflay cluster-test a.csv - | mindflay convert -o none.nc")
    result = mindflay.read(tmp_path / "none.nc")
    np.testing.assert_allclose(result["effect"], 0.002)
    assert result.sizes["cluster_id"] == 0
    mindflay.write(result, tmp_path / "none.json")
    xr.testing.assert_equal(mindflay.read(tmp_path / "none.json"), result)


@pytest.mark.parametrize("name", ["SD", "Std. Error", "Group mean", "Totals:", "All subjects"])
def test_a_summary_row_is_not_a_subject(name, tmp_path):
    COLUMNS.assign(**{name: 0.9}).T.rename_axis("subject").to_csv(path := tmp_path / "scores.csv")
    ours = cluster_test(path, chance=0.5)
    assert list(ours["subject"].values) == NAMES
    assert f"not subjects: {name}" in ours.attrs["notes"]


@pytest.mark.parametrize(
    ("row", "named"), [(",s,%", "s, %"), ("id,s,%", "'s'"), ("Total,,9", "Total, 9"), ("x,0,bad", "'bad'")]
)
def test_a_row_of_units_or_totals_is_refused_by_name(row, named, tmp_path):
    (path := tmp_path / "scores.csv").write_text(f"{LONG.to_csv(index=False)}{row}\n")
    with pytest.raises(DataError, match=f"{named}.*units or totals"):
        cluster_test(path, chance=0.5)


def test_a_column_without_numbers_is_not_dropped_in_silence(tmp_path):
    COLUMNS.assign(S9="error").to_csv(path := tmp_path / "scores.csv")
    assert "columns S9" in cluster_test(path, chance=0.5).attrs["notes"]


def test_trial_counts_in_a_table_are_checked_and_their_absence_is_noted(tmp_path):
    table = LONG.assign(group=np.repeat(["a", "b"], 48))
    table.to_csv(path := tmp_path / "scores.csv", index=False)
    assert "no trial counts" in cluster_test(path, group="group").attrs["notes"]
    table.assign(n_trials=np.repeat([20, 50], 48)).to_csv(path, index=False)
    with pytest.raises(DataError, match="unequal numbers of trials"):
        cluster_test(path, group="group")


def test_a_subject_of_zeros_is_refused():
    first, second = mindflay.simulate(subjects=2, trials="5", montage="biosemi16", sfreq=20)
    with pytest.raises(DataError, match=f"{second.subject}.*Every sample is zero"):
        cluster_test([first, replace(second, data=0 * second.data)], contrast="A,B")
