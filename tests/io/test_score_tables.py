import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mindflay
from mindflay import DataError, UsageError
from mindflay.data.description import testable as described
from mindflay.data.upgrade import upgraded
from mindflay.io.tables.scores import read_result
from mindflay.io.tables.writing import tidy, write_table

SCORES = (0.5 + np.random.default_rng(0).normal(0, 0.05, (6, 5))).round(3)
MS = [-100, 0, 100, 200, 300]
WIDE = pd.DataFrame(SCORES, pd.Index([f"S{i}" for i in range(1, 7)], name="subject"), MS)
LONG = WIDE.rename_axis(columns="time").stack().rename("score").reset_index()
COLUMNS = WIDE.T.rename_axis(columns=None).reset_index(drop=True)
TIMED = {"sfreq": 10, "first_time": -0.1}


def named(spell):
    return WIDE.rename(columns=spell)


def assert_whole(result):
    np.testing.assert_allclose(result["score"].transpose("subject", "time"), SCORES)
    np.testing.assert_allclose(result["time"], np.array(MS) / 1000, atol=1e-12)
    assert result["time"].attrs["units"] == "s"
    assert "chance" not in result["score"].attrs | result.attrs


LAYOUTS = {
    "R": named(lambda t: f"X{t}".replace("-", ".")),
    "R in seconds": named(lambda t: f"X{t / 1000:g}".replace("-", ".")),
    "MATLAB": named(lambda t: f"x{t / 1000:g}".replace("-", "_").replace(".", "_")),
    "prefix and unit": named(lambda t: f"acc_{t}ms"),
    "spelled minus": named(lambda t: f"auc_{t}ms".replace("-", "m")),
    "R with unit": named(lambda t: f"X{t}.ms".replace("-", ".")),
    "bracketed unit": named(lambda t: f"Score {t} (ms)"),
    "plus": named(lambda t: f"t{t:+d}"),
    "unnamed subjects": WIDE.rename_axis(None),
    "numbered subjects": WIDE.reset_index(drop=True),
    "percent": WIDE.map(lambda x: f"{100 * x:.1f}%"),
    "long": LONG,
    "long, filtered index": LONG.set_axis(3 * LONG.index + 2),
    "long, decimal comma percent": LONG.assign(score=LONG["score"].map(lambda x: f"{100 * x:.1f} %".replace(".", ","))),
    "long with samples": LONG.assign(sample=LONG["time"] // 100 + 1),
    "times as index": COLUMNS.set_axis(MS),
    "bare with times as index": pd.DataFrame(SCORES.T, MS),
    "times by another name": COLUMNS.assign(Zeit=MS),
    "counter beside times": COLUMNS.assign(nr=range(1, 6), msec=MS),
}
UNTIMED = {
    "bare": pd.DataFrame(SCORES),
    "index": COLUMNS,
    "named index": COLUMNS.rename_axis("frame"),
    "R matrix": WIDE.set_axis([f"V{i}" for i in range(1, 6)], axis=1).rename_axis(None),
    "long": LONG.assign(time=LONG["time"] // 100 + 1),
}


@pytest.mark.parametrize(
    ("frame", "reading"),
    [pytest.param(frame, {}, id=name) for name, frame in LAYOUTS.items()]
    + [pytest.param(frame, TIMED, id=f"untimed {name}") for name, frame in UNTIMED.items()],
)
def test_every_layout_gives_the_same_scores(tmp_path, frame, reading):
    frame.to_csv(tmp_path / "t.csv")
    for source in (tmp_path / "t.csv", frame):
        assert_whole(mindflay.read(source, **reading))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (WIDE.set_axis(["face", "house", "car", "cat", "dog"], axis=1), "could each hold the scores"),
        (WIDE.set_axis([f"cond{i}" for i in range(5)], axis=1), "could each hold the scores"),
        (WIDE.set_axis(["X.100", "X.200", "X0", "X100", "X200"], axis=1), "signs of the times"),
        (WIDE.rename(columns={300: "1,200"}), "thousands separator"),
        (WIDE.assign(**{"1OO": 30}), "'1OO' holds numbers"),
        (COLUMNS.assign(S1="50%", S2=60), "percent signs"),
    ],
)
def test_doubtful_layouts_are_refused(frame, cause):
    with pytest.raises(DataError, match=cause):
        read_result(frame)


@pytest.mark.parametrize(
    ("frame", "reading"),
    [(WIDE, {"sfreq": 250}), (WIDE, {"first_time": 0}), (COLUMNS, {"first_time": -0.1})],
)
def test_a_time_option_that_cannot_act_is_refused(frame, reading):
    with pytest.raises(UsageError, match=r"--sfreq|--first-time"):
        mindflay.read(frame, **reading)


def test_numbered_columns_can_be_times():
    result = mindflay.read(pd.DataFrame(SCORES), time_unit="ms")
    np.testing.assert_allclose(result["time"], np.arange(5) / 1000)
    assert result["time"].attrs["units"] == "s"


def result_with(**attrs):
    coords = {"subject": list(WIDE.index), "time": np.array(MS) / 1000, "plan": ("subject", ["{}"] * 6)}
    return xr.Dataset({"score": (("subject", "time"), SCORES, described(SCORES, 0.5) | attrs)}, coords)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_written_table_keeps_its_chance(tmp_path, name):
    write_table(result_with(), tmp_path / name)
    score = upgraded(read_result(tmp_path / name))["score"]
    np.testing.assert_allclose(score, SCORES)
    assert score.attrs["chance"] == 0.5


def test_a_table_states_no_chance_that_would_mislead():
    assert list(tidy(result_with())) == ["subject", "time", "score", "chance"]
    assert "chance" not in tidy(result_with(dependent=1))
    with xr.set_options(keep_attrs=True):
        assert "chance" not in tidy(result_with() - 0.5)
