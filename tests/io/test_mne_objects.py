"""MNE's objects and their files give the same epochs, and Python's containers are told apart."""

import ast
from datetime import UTC, datetime
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from fixtures.writers import NAMES, mne_epochs, smooth_noise
from hypothesis import given
from hypothesis import strategies as st

import mindflay
from mindflay import DataError, UsageError
from mindflay.io.formats.mne_objects import reading_with_mne

pytestmark = pytest.mark.filterwarnings("ignore")
SOURCE = mne.EpochsArray(smooth_noise(12, 4, 5), mne.create_info(NAMES, 100.0, "eeg"), verbose="error")


def recording(kind):
    """An object of this kind with a pending average reference, and a noisy second channel."""
    samples = 1e-6 * smooth_noise(6, 4, 30) * np.array([1, 100, 1, 1])[:, None]
    info = mne.create_info(NAMES, 100.0, "eeg")
    made = {
        "epo": lambda: mne.EpochsArray(samples, info),
        "ave": lambda: mne.EvokedArray(samples[0], info),
        "meg": lambda: mne.io.RawArray(samples[0], info),
    }
    return made[kind]().set_eeg_reference(projection=True)


@pytest.mark.parametrize("kind", ["epo", "ave", "meg"])
def test_pending_projectors_act_on_objects_and_files_alike(tmp_path, kind):
    source = recording(kind)
    before = source.get_data().copy()
    source.save(tmp_path / f"x_{kind}.fif")
    expected = (before - before.mean(axis=-2, keepdims=True)).reshape(-1, 4, 30)
    for epochs in (mindflay.read(source), mindflay.read(tmp_path / f"x_{kind}.fif")):
        np.testing.assert_allclose(epochs.data, expected, atol=1e-9)
        assert epochs.account.notes == ["Pending projectors were applied: Average EEG reference."]
    np.testing.assert_array_equal(source.get_data(), before)
    assert not source.info["projs"][0]["active"]


@pytest.mark.parametrize("kind", ["epo", "ave", "meg"])
def test_projectors_leave_out_the_bad_channels_of_bids(tmp_path, kind):
    source = recording(kind)
    source.save(path := tmp_path / f"sub-01_task-x_{kind}.fif")
    (tmp_path / "dataset_description.json").write_text("{}")
    rows = "".join(f"{name}\tEEG\t{'bad' if name == 'Cz' else 'good'}\n" for name in NAMES)
    (tmp_path / "sub-01_task-x_channels.tsv").write_text(f"name\ttype\tstatus\n{rows}")
    source.info["bads"] = ["Cz"]
    np.testing.assert_allclose(mindflay.read(path).data, source.apply_proj().get_data().reshape(-1, 4, 30), atol=1e-9)


def test_standard_errors_are_no_averages(tmp_path):
    faces, houses = mne_epochs()["face"], mne_epochs()["house: 2"]
    evokeds = [faces.average(), faces.standard_error(), houses.average(), houses.standard_error()]
    mne.write_evokeds(tmp_path / "x-ave.fif", evokeds)
    for epochs in (mindflay.read(evokeds), mindflay.read(tmp_path / "x-ave.fif")):
        np.testing.assert_allclose(epochs.data, [evokeds[0].data, evokeds[2].data], rtol=1e-6)
        assert epochs.trials["number"].tolist() == [0, 2]
        assert mindflay.left_out(epochs)["name"].tolist() == ["1", "3"]
    with pytest.raises(DataError, match="standard errors but no averages"):
        mindflay.read(evokeds[1])


@pytest.mark.parametrize("kind", ["raw", "ave"])
def test_unprocessed_active_shielding_is_refused(tmp_path, kind):
    fields = mne.create_info(["MEG0111", "MEG0121"], 100.0, "mag").to_json_dict()
    info = mne.Info.from_json_dict(fields | {"maxshield": True})
    source = (mne.io.RawArray if kind == "raw" else mne.EvokedArray)(smooth_noise(2, 50), info)
    source.save(tmp_path / f"x_{kind}.fif")
    for each in (source, tmp_path / f"x_{kind}.fif"):
        with pytest.raises(DataError, match=r"active shielding.*--allow-maxshield"):
            mindflay.read(each)
        assert "Warning: It was recorded with internal" in mindflay.read(each, allow_maxshield=True).account.notes[0]


@given(st.sets(st.integers(0, 11), max_size=10), st.sampled_from(["USER", "Fz", "BAD_blink"]))
def test_kept_and_dropped_epochs_add_up_to_the_events(dropped, cause):
    source = SOURCE.copy().drop(sorted(dropped), reason=cause)
    epochs = mindflay.read(source)
    listed = mindflay.left_out(epochs)["name"].astype(int).tolist()
    assert listed == sorted(dropped)
    assert sorted([*source.selection[epochs.trials["number"]], *listed]) == list(range(12))


def test_trials_keep_their_numbers_and_account_through_fif(tmp_path):
    mne_epochs().drop([0]).save(tmp_path / "first-epo.fif")
    chosen = mindflay.read(tmp_path / "first-epo.fif").take([1, 4, 7, 9])
    mindflay.write(chosen, tmp_path / "second-epo.fif")
    mne.read_epochs(tmp_path / "second-epo.fif").drop([1]).save(tmp_path / "third-epo.fif")
    epochs = mindflay.read(tmp_path / "third-epo.fif")
    assert epochs.trials[["file", "number"]].values.tolist() == [["first-epo.fif", number] for number in (1, 7, 9)]
    assert mindflay.left_out(epochs)["name"].tolist() == ["0", "1"]


def test_warnings_of_mne_become_notes_unless_harmless(tmp_path, caplog):
    with reading_with_mne(tmp_path / "x.edf"):
        mne.utils.warn("Channel names are not unique, found duplicates.")
        mne.utils.warn("This filename does not conform to MNE naming conventions.")
    assert caplog.messages == ["MNE, on reading x.edf: Channel names are not unique, found duplicates."]


def test_spectra_are_refused_by_name():
    with pytest.raises(DataError, match=r"EpochsSpectrum.*spectra"):
        mindflay.read(mne_epochs().compute_psd())


def test_no_private_part_of_a_library_is_used_in_reading():
    for path in (Path(mindflay.__file__).parent / "io").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
                assert not node.attr.startswith("_") or node.attr.endswith("__"), (path.name, node.attr)
            elif isinstance(node, ast.ImportFrom):
                assert "._" not in (node.module or ""), (path.name, node.module)


def average(comment, day=None, seed=0):
    evoked = mne.EvokedArray(smooth_noise(4, 9, seed=seed), mne.create_info(NAMES, 100.0, "eeg"), comment=comment)
    return evoked.set_meas_date(day and datetime(2020, 1, day, tzinfo=UTC))


@pytest.mark.parametrize(
    ("comments", "days", "n_subjects"),
    [
        ("ab", [None, None], 1),
        ("ab", [1, 1], 1),
        ("aaa", [None] * 3, 3),
        ("aa", [1, 2], 2),
        (["0.52 × a + 0.48 × b", "0.40 × a + 0.60 × b"], [None, None], 2),
        ("ab", [1, 2], None),
        ("aa", [1, 1], None),
        ("abab", [None] * 4, None),
    ],
)
def test_a_list_of_averages_is_subjects_or_conditions(comments, days, n_subjects):
    evokeds = [average(*each, seed=seed) for seed, each in enumerate(zip(comments, days, strict=True))]
    if n_subjects is None:
        with pytest.raises(DataError, match="subjects or conditions"):
            mindflay.read(evokeds)
    else:
        opened = mindflay.read(evokeds)
        assert (len(opened) if isinstance(opened, mindflay.Study) else 1) == n_subjects
    assert len(mindflay.read([evokeds])) == len(evokeds)
    assert len(mindflay.read([[each] for each in evokeds]).names) == len(evokeds)


def test_any_iterable_of_paths(tmp_path):
    paths = [tmp_path / f"sub-1_run-{run}.npz" for run in (1, 2, 10)]
    for seed, path in enumerate(paths):
        np.savez(path, X=smooth_noise(2, 3, 9, seed=seed))
    texts = list(map(str, paths))
    by_name = dict(zip(texts, paths, strict=True))
    for source in (
        tmp_path.glob("*.npz"),
        reversed(paths),
        set(paths),
        by_name.values(),
        np.array(texts),
        pd.Series(texts),
    ):
        assert mindflay.read(source).metadata["run"].tolist() == [1, 1, 2, 2, 10, 10]
    with pytest.raises(UsageError, match="empty"):
        mindflay.read(tmp_path.glob("*.fif"))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical])
def test_labels_replace_the_events_of_epochs(tmp_path, container):
    source = mne_epochs()
    source.save(tmp_path / "x-epo.fif")
    labels = container(list("aab") * 4)
    for trials in (source, mindflay.read(source), tmp_path / "x-epo.fif"):
        assert mindflay.read((trials, labels)).trials["event"].tolist() == list("aab") * 4
    with pytest.raises(DataError, match="11 labels for 12 trials"):
        mindflay.read((source, labels[:11]))
    assert len(mindflay.read((source, mne_epochs(seed=1))).names) == 2


def test_decoding_epochs_with_labels_equals_decoding_their_samples():
    samples, labels = smooth_noise(30, 4, 5), np.arange(30) % 2
    source = mne.EpochsArray(samples, mne.create_info(NAMES, 100.0, "eeg"))
    np.testing.assert_allclose(
        mindflay.decode(source, labels, jobs=1)["score"], mindflay.decode(samples, labels, jobs=1)["score"]
    )
