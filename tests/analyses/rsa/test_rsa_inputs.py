"""Models and saved dissimilarities as people store them, and the command in a shell."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
from rsa_data import as_epochs, in_cycles, sizes, subject
from scipy.spatial.distance import squareform

import mindflay
from mindflay import DataError, UsageError

EPOCHS = subject(1, n_classes=12)
EPOCHS.metadata["name"] = [f"img{label + 1}" for label in EPOCHS.metadata["image"]]
NAMES = [f"img{number}" for number in range(1, 13)]
MATRIX = abs(sizes(12)[:, None] - sizes(12)).astype(float)
SHUFFLED = np.random.default_rng(0).permutation(12)
TABLE = pd.DataFrame(MATRIX, NAMES, NAMES).iloc[SHUFFLED, SHUFFLED]
FEATURES = pd.DataFrame({"picture": NAMES, "size": sizes(12)}).iloc[SHUFFLED]


def score(model, label="name", **options):
    return mindflay.rsa(EPOCHS, label=label, models=[model], jobs=1, **options)["score"].values


NAMED = {
    "table.csv": TABLE.to_csv,
    "header.csv": lambda path: TABLE.to_csv(path, index=False),
    "german.csv": lambda path: (TABLE / 2).to_csv(path, sep=";", decimal=","),
    "book.xlsx": TABLE.to_excel,
    "features.tsv": lambda path: FEATURES.to_csv(path, sep="\t", index=False),
    "indexed.csv": FEATURES.to_csv,
    "archive.npz": lambda path: np.savez(path, rdm=TABLE.to_numpy(), classes=list(TABLE.index)),
    "cells.mat": lambda path: scipy.io.savemat(path, {"rdm": TABLE.to_numpy(), "labels": TABLE.index.to_numpy(object)}),
}
UNNAMED = {
    "matrix.npy": lambda path: np.save(path, MATRIX),
    "lower.npy": lambda path: np.save(path, np.where(np.tri(12, k=-1), MATRIX, np.nan)),
    "pairs.npy": lambda path: np.save(path, squareform(MATRIX)),
    "stack.npy": lambda path: np.save(path, np.stack([MATRIX, 3 * MATRIX])),
    "features.npy": lambda path: np.save(path, np.column_stack([sizes(12), np.ones(12)])),
    "bare.csv": lambda path: np.savetxt(path, MATRIX, delimiter=","),
    "pandas.csv": pd.DataFrame(MATRIX).to_csv,
}


@pytest.mark.parametrize("name", NAMED)
def test_named_rows_are_matched_in_any_order(name, tmp_path):
    NAMED[name](tmp_path / name)
    np.testing.assert_allclose(score(tmp_path / name), score("size"), atol=1e-6)


def test_models_in_memory():
    models = {"table": TABLE, "features": FEATURES, "array": MATRIX}
    found = mindflay.rsa(EPOCHS, label="name", classes=NAMES, models=models, jobs=1)["score"]
    assert list(found["model"]) == list(models)
    np.testing.assert_allclose(found, np.repeat(score("size"), 3, axis=1), atol=1e-6)


@pytest.mark.parametrize("name", UNNAMED)
def test_unnamed_rows_need_an_order(name, tmp_path):
    UNNAMED[name](tmp_path / name)
    with pytest.raises(DataError, match="'img10' may come before 'img2'"):
        score(tmp_path / name)
    np.testing.assert_allclose(score(tmp_path / name, classes=NAMES), score("size"), atol=1e-6)
    np.testing.assert_allclose(score(tmp_path / name, label="image"), score("size"), atol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (MATRIX[:10, :10], "10 rows, but the data have 12 classes"),
        (1 - np.eye(12), "constant"),
        (np.zeros((12, 12)), "constant"),
        (MATRIX + np.eye(12, k=3), "not symmetric: row 1, column 4"),
        (np.where(np.eye(12)[::-1], np.nan, MATRIX), "no number for 12 cells"),
        (1 - MATRIX / 4, "similarities"),
        (np.array([{"a": 1}]), "cannot be read"),
    ],
)
def test_faulty_models(values, message, tmp_path):
    np.save(tmp_path / "faulty.npy", values)
    with pytest.raises(DataError, match=rf"faulty\.npy.*{message}"):
        score(tmp_path / "faulty.npy", label="image")


def test_other_refusals(tmp_path):
    FEATURES.iloc[2:].to_csv(tmp_path / "short.csv", index=False)
    with pytest.raises(DataError, match=r"short\.csv.*lacks the classes img3, img10"):
        score(tmp_path / "short.csv")
    with pytest.raises(DataError, match="no metadata column 'halve'"):
        score("halve")
    with pytest.raises(DataError, match="'size' varies within a class"):
        mindflay.rsa(subject(1, size=np.arange(80)), label="image", models="size")
    with pytest.raises(DataError, match="sub-02 has classes"):
        mindflay.rsa([subject(1), subject(2, n_classes=7)], label="image", models="half", jobs=1)
    with pytest.raises(UsageError, match="--partial is for a comparison"):
        mindflay.rsa(EPOCHS, partial=True)
    with pytest.raises(UsageError, match="--metric is for epochs"):
        mindflay.rsa(MATRIX, metric="accuracy")


def test_other_programs_arrays(tmp_path):
    study = [subject(seed, n_classes=12) for seed in range(3)]
    distance = mindflay.rsa(study, label="image", jobs=1)["distance"].values
    np.save(tmp_path / "size.npy", MATRIX)
    expected = mindflay.rsa(study, label="image", models="size", jobs=1)
    for number, own in enumerate(distance):  # As many times as classes.
        np.save(tmp_path / f"sub-{number}_rdm.npy", own)
    scipy.io.savemat(tmp_path / "all.mat", {"rdms": distance, "times": np.arange(12) * 10.0})
    for source, options in (("sub-*_rdm.npy", {"sfreq": 100}), ("all.mat", {"time_unit": "ms"})):
        found = mindflay.rsa(tmp_path / source, models=[tmp_path / "size.npy"], **options)
        for name in ("score", "ceiling", "time"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


def test_epochs_in_an_archive_are_not_taken_for_matrices(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "epochs.npz", data=rng.normal(size=(24, 6, 6)), labels=in_cycles(rng, 4, 6), sfreq=100)
    assert mindflay.rsa(tmp_path / "epochs.npz")["distance"].shape == (1, 4, 4, 6)


@pytest.mark.parametrize("induced", [False, True])
def test_power_at_each_frequency(induced):
    def oscillating(seed):
        rng = np.random.default_rng(seed)
        labels = in_cycles(rng, 8, 13)
        data = rng.normal(size=(104, 4, 80))
        phases = 2 * np.pi * (0.2 * np.arange(80) + rng.random((104, 1)))
        data[:, 0] += 2 * np.sin(phases) * (labels < 4)[:, None]
        return as_epochs(data, labels, f"sub-{seed}")

    options = {"label": "image", "freqs": "8,20", "cycles": "3:6", "induced": induced, "decimate": 4, "jobs": 1}
    study = [oscillating(seed) for seed in range(2)]
    result = mindflay.rsa(study, models="half", **options)
    assert result["score"].dims == ("subject", "model", "frequency", "time")
    assert result["score"].sel(frequency=20).mean() > 0.6 > 0.2 > result["score"].sel(frequency=8).mean()
    assert (result["ceiling"][0].isnull() == result["score"][0, 0].isnull()).all()
    later = mindflay.rsa(mindflay.rsa(study, **options), models="half")
    np.testing.assert_allclose(later["ceiling"], result["ceiling"], atol=1e-5)
    np.testing.assert_allclose(later["score"], result["score"], atol=1e-5)


def test_from_epochs_to_a_report(shell, tmp_path):
    for seed in range(1, 7):
        mindflay.write(subject(seed, n_classes=12, effect=2), tmp_path / f"sub-{seed:02d}_epo.fif")
    pd.DataFrame({"image": range(12), "size": sizes(12)}).to_csv(tmp_path / "shape.csv", index=False)
    models = "--label image --models half,shape.csv"
    shell(f"mindflay rsa sub-*_epo.fif {models} | mindflay cluster-test | tee test.mfs | mindflay plot -o rsa.svg")
    assert "noise ceiling" in (tmp_path / "rsa.svg").read_text()
    significant = mindflay.read(tmp_path / "test.mfs")["p_value"] <= 0.05
    assert significant.sel(model="half")[3:6].all()
    assert significant.sel(model="shape")[8:11].all()
    mindflay.report(tmp_path / "test.mfs", output=tmp_path / "report.html")
    assert "crossnobis distance (Walther et al., 2016)" in (tmp_path / "report.html").read_text()
    distances = mindflay.rsa(tmp_path / "sub-*_epo.fif", label="image", category="half", jobs=1)
    figure = mindflay.plot(distances, times=[0.04, 0.09])
    assert [ax.get_title() for ax in figure.axes if ax.images] == ["40 ms", "90 ms"]
