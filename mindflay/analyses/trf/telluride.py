"""What Telluride's flags do beyond `trf`'s own options: choosing files, changing the data, and ``results.txt``."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from mindflay.analyses.trf.datasets import described, texts
from mindflay.analyses.trf.design import TRAINING_COLUMN
from mindflay.analyses.trf.pairing import Recording, Side
from mindflay.analyses.trf.telluride_options import Telluride
from mindflay.data.accounts import leave_out
from mindflay.data.epochs import Epochs
from mindflay.data.study import Study, Subject
from mindflay.errors import DataError, UsageError, listing
from mindflay.io.formats.choosing import read_epochs_file, split_suffix
from mindflay.io.inputs.discovery import expand
from mindflay.io.inputs.opening import Source, paths_in
from mindflay.options import Reading

_VALIDATION_COLUMN = "validate_file"
_TEST_COLUMN = "test_file"
_ALL_BUT = re.compile(r"allbut(?:_(\d+))?")


def listed_files(source: Source, flags: Telluride) -> tuple[list[Path], list[str]]:
    """The TFRecords that the patterns choose among, and the inputs to record in the history."""
    inputs = paths_in(source)
    if bool(inputs) == bool(flags.tfexample_dir):
        raise UsageError("Telluride's file patterns need either --tfexample_dir or input paths. Give one of the two.")
    places = inputs or [str(flags.tfexample_dir)]
    records = [file for file in expand(places) if getattr(split_suffix(file)[1], "name", "") == "tfrecord"]
    matches = [file for file in records if (flags.tfexample_pattern or "") in file.name]
    files = [file for file in matches if "-bad-" not in file.name]
    leave_out("file", [file for file in records if file not in matches], "not matching --tfexample_pattern")
    leave_out("file", [file for file in matches if file not in files], "named as bad")
    if not files:
        raise DataError(f"{listing(places)}: There is no TFRecord file to use. Check the path and --tfexample_pattern.")
    return files, inputs


def _matching(files: Sequence[Path], pattern: str | None, flag: str) -> list[Path]:
    if found := [file for file in files if re.search(pattern or "", str(file))]:
        return found
    raise DataError(f"No file matches {flag} '{pattern}'. The files are: {listing(file.name for file in files)}.")


def check_files(files: Sequence[Path], flags: Telluride, reading: Reading) -> xr.Dataset:
    """Read the files through, which verifies every checksum, and count their frames."""
    checked = _matching(files, flags.check_file_pattern, "--check_file_pattern")
    counts = [read_epochs_file(file, reading).trials["length"].sum() for file in checked]
    return xr.Dataset({"frames": described(["file"], counts, "Frames")}, {"file": texts("file", [*map(str, checked)])})


def _roles(files: Sequence[Path], flags: Telluride, seed: int) -> dict[str, list[Path]]:
    test = _matching(files, flags.test_file_pattern, "--test_file_pattern")
    validate = _matching(files, flags.validate_file_pattern, "--validate_file_pattern")
    validate = validate if flags.validate_file_pattern else []
    if not (all_but := _ALL_BUT.fullmatch(flags.train_file_pattern or "")):
        train = _matching(files, flags.train_file_pattern, "--train_file_pattern")
    else:
        train = [file for file in files if file not in test + validate]
        wanted = int(all_but[1] or len(train))
        if not 0 < wanted <= len(train):
            raise UsageError(
                f"--train_file_pattern {all_but[0]} finds {len(train)} files that are neither for testing nor for "
                "validation. Give a narrower --test_file_pattern, or ask for fewer files."
            )
        train = [train[i] for i in np.random.default_rng(seed).permutation(len(train))[:wanted]]
    return {TRAINING_COLUMN: train, _VALIDATION_COLUMN: validate, _TEST_COLUMN: test}


def _read_parts(files: Sequence[Path], roles: dict[str, list[Path]], reading: Reading) -> list[Epochs]:
    parts = []
    for file in files:
        epochs = read_epochs_file(file, reading)
        columns = {name: file in members for name, members in roles.items()}
        parts.append(replace(epochs, metadata=epochs.metadata.assign(**columns)))
    return parts


def study_of(files: Sequence[Path], flags: Telluride, reading: Reading, seed: int) -> tuple[Study, dict[str, str]]:
    """The chosen files as one subject, and the validation options that split them as the patterns say."""
    roles = _roles(files, flags, seed)
    used = [file for file in files if any(file in members for members in roles.values())]
    leave_out("file", [file for file in files if file not in used], "not chosen by a file pattern")
    queries = {"test_where": _TEST_COLUMN} | (
        {"validate_where": _VALIDATION_COLUMN} if roles[_VALIDATION_COLUMN] else {}
    )
    name = Path(flags.tfexample_dir or used[0].parent).resolve().name
    return Study.of([Subject(name, partial(_read_parts, used, roles, reading), tuple(used))]), queries


def altered(recording: Recording, flags: Telluride, is_backward: bool, seed: int) -> Recording:
    """Apply ``input_gain`` to the model's input, and ``random_mixup_batch`` to its output."""
    rng = np.random.default_rng(seed)

    def change(side: Side, is_input: bool) -> Side:
        if is_input and flags.input_gain != 1:
            return replace(side, trials=[trial * flags.input_gain for trial in side.trials])
        if not is_input and flags.random_mixup_batch:
            return replace(side, trials=[rng.permutation(trial, axis=1) for trial in side.trials])
        return side

    stimulus, *speakers = (change(side, not is_backward) for side in (recording.stimulus, *recording.speakers))
    response = change(recording.response, is_backward)
    notes = ["The output's frames are shuffled, so the scores are a null."] * flags.random_mixup_batch
    return replace(
        recording, stimulus=stimulus, speakers=tuple(speakers), response=response, notes=recording.notes + notes
    )


def summary_path(flags: Telluride) -> Path | None:
    """``PARAMS`` in the folder's name stands for the flags that were given, other than folders."""
    if flags.summary_dir is None:
        return None
    given = [(name, value) for name, value in flags.settings().items() if value != getattr(Telluride, name)]
    words = ",".join(f"{name.removeprefix('telluride_')}={value}" for name, value in given if not name.endswith("_dir"))
    return Path(str(flags.summary_dir).replace("PARAMS", re.sub(r"[^\w=,.+-]", "_", words))) / "results.txt"


def summary_text(result: xr.Dataset) -> str:
    """The lines that scripts read from Telluride's ``results.txt``, averaged over subjects."""
    settings = json.loads(result.attrs["options"])
    stem = "cca_pearson_correlation" if "cc1" in result["output"].values else "pearson_correlation"
    scores = {stem: result["score"].mean(), f"{stem}_first": result["score"].isel(output=0).mean()}
    lines = ["Parameters: " + ";".join(f"{name}={value}" for name, value in settings.items() if value is not None)]
    return "\n".join([*lines, *(f"Final_Testing/{name}: {float(value):g}" for name, value in scores.items()), ""])
