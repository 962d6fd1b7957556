"""The flags of the Telluride decoding toolbox, and their translation into `trf`'s own options."""

# ruff: noqa: RUF009 - `_flag` declares a field, as `option` does

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mindflay.analyses.trf.options import REDUCERS
from mindflay.errors import UsageError
from mindflay.options.base import Options, option

_MODELS = {"fullyconnected": "mlp", "tf": "mlp", "linear": "ridge", "linear_with_bias": "ridge", "cca": "cca"}
_BRAIN_FIELD = re.compile(r"eeg|meg|ecog|mag|grad|brain|response", re.IGNORECASE)
_RENAMED = {
    "telluride_hidden_units": "hidden_units",
    "telluride_learning_rate": "learning_rate",
    "telluride_batch_size": "batch_size",
    "epoch_count": "passes",
    "cca_dimensions": "components",
    "correlation_reducer": "reducer",
    "correlation_frames": "reducer_frames",
    "frame_rate": "sfreq",
}
_WITHOUT_MEANING = {
    "shuffle_buffer_size": "batches are drawn from all training frames",
    "prefetch_buffer_size": "the data are in memory",
    "run": "nothing is cached, and --seed varies a run",
    "tensorboard_dir": "no training log is written",
    "context_method": "there is one way to add context",
    "num_input_channels": "the files give the width",
    "test_metric": "every output's correlation is reported",
}
_SWITCH = re.compile(r"--(no)?(batch_norm|random_mixup_batch|debug)(?:=(.*))?")
_TRUTH = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)


def plain_switches(words: Sequence[str]) -> list[str]:
    """A command line with ``--name=true``, ``--name=false`` and ``--noname`` as bare switches. The last one counts."""
    states = {}
    others = []
    for word in words:
        if not (match := _SWITCH.fullmatch(word)):
            others.append(word)
        elif match[3] is None:
            states[match[2]] = not match[1]
        elif match[1] or match[3].lower() not in _TRUTH:
            raise UsageError(f"{word} is neither on nor off. Write --{match[2]}=true or --{match[2]}=false.")
        else:
            states[match[2]] = _TRUTH[match[3].lower()]
    return [f"--{name}" for name, is_on in states.items() if is_on] + others


def _flag(name: str, help: str, default: Any = None, **details: Any) -> Any:
    return option(default, help, flags=(f"--{name}",), **details)


def _unused(name: str) -> Any:
    return _flag(name, f"No effect: {_WITHOUT_MEANING[name]}.")


@dataclass(frozen=True, kw_only=True)
class Telluride(Options):
    """``--dropout``, ``--loss`` and ``--steps`` are spelt alike in both programs."""

    panel = "Telluride's flags (also --dropout, --loss, --steps and --flagfile)"

    tfexample_dir: Path | None = _flag("tfexample_dir", "Folder of TFRecords, read as one subject.", metavar="FOLDER")
    tfexample_pattern: str | None = _flag("tfexample_pattern", "Text that the files' names must contain.")
    train_file_pattern: str | None = _flag("train_file_pattern", "Training files: a regex, allbut or allbut_N.")
    validate_file_pattern: str | None = _flag("validate_file_pattern", "Regex of the files to tune and stop early on.")
    test_file_pattern: str | None = _flag("test_file_pattern", "Regex of the test files.")
    check_file_pattern: str | None = _flag("check_file_pattern", "Only check these files, and count their frames.")
    input_field: str | None = _flag("input_field", "Field to predict from (default eeg).")
    output_field: str | None = _flag("output_field", "Field to predict (default intensity).")
    pre_context: int | None = _flag("pre_context", "Frames of input before the prediction.", minimum=0)
    post_context: int | None = _flag("post_context", "Frames of input after the prediction.", minimum=0)
    min_context: int | None = _flag("min_context", "Widen the side not given to this many frames in all.", minimum=0)
    input_offset: int = _flag("input_offset", "Frames by which the input is moved earlier.", 0)
    input2_field: str | None = _flag("input2_field", "Second view of cca (default: the output field).")
    input2_pre_context: int | None = _flag("input2_pre_context", "Past frames of the second view.", minimum=0)
    input2_post_context: int | None = _flag("input2_post_context", "Future frames of the second view.", minimum=0)
    attended_field: str | None = _flag("attended_field", "Field that is 1 while speaker two (FIELD2) is attended.")
    input_gain: float = _flag("input_gain", "Factor on the input.", 1.0)
    random_mixup_batch: bool = _flag("random_mixup_batch", "Shuffle the output frames, as a null.", False)
    dnn_regressor: str | None = _flag("dnn_regressor", "The model.", choices=tuple(_MODELS))
    regularization_lambda: float | None = _flag(
        "regularization_lambda", "Shrinkage from 0 to 1, or -1 for Ledoit-Wolf; above 1, and for cca, a ridge penalty."
    )
    cca_dimensions: int | None = _flag("cca_dimensions", "As --components.", minimum=1)
    telluride_hidden_units: str | None = _flag("hidden_units", "Layer widths, such as 20-20.")
    telluride_learning_rate: float | None = _flag("learning_rate", "As --learning-rate.", above=0)
    telluride_batch_norm: bool = _flag("batch_norm", "As --batch-norm.", False)
    telluride_batch_size: int | None = _flag("batch_size", "As --batch-size.", minimum=2)
    epoch_count: int | None = _flag("epoch_count", "As --passes.", minimum=1)
    correlation_reducer: str | None = _flag("correlation_reducer", "As --reducer.", choices=REDUCERS)
    correlation_frames: int | None = _flag("correlation_frames", "As --reducer-frames.", minimum=1)
    frame_rate: float | None = _flag("frame_rate", "As --sfreq.", above=0)
    saved_model_dir: Path | None = _flag("saved_model_dir", "Save the model as model.nc here.", metavar="FOLDER")
    decoder_model_dir: Path | None = _flag("decoder_model_dir", "As --saved_model_dir.", metavar="FOLDER")
    summary_dir: Path | None = _flag("summary_dir", "Write the scores as results.txt here.", metavar="FOLDER")
    telluride_data: str | None = _flag("data", "Kind of input.", choices=("tfrecords",))
    shuffle_buffer_size: int | None = _unused("shuffle_buffer_size")
    prefetch_buffer_size: int | None = _unused("prefetch_buffer_size")
    run: int | None = _unused("run")
    tensorboard_dir: str | None = _unused("tensorboard_dir")
    context_method: str | None = _unused("context_method")
    num_input_channels: int | None = _unused("num_input_channels")
    test_metric: str | None = _unused("test_metric")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("train_file_pattern", "validate_file_pattern", "test_file_pattern", "check_file_pattern"):
            try:
                re.compile(getattr(self, name) or "")
            except re.error as error:
                raise UsageError(f"--{name} is not a regular expression ({error}). Write .* for any text.") from error
        if self.output_field == "ones" and not (self.dnn_regressor == "cca" and self.input2_field):
            raise UsageError(
                "--output_field ones is a constant, with which nothing correlates. It is a placeholder for "
                "--dnn_regressor cca with an --input2_field. Give those, or name a field to predict."
            )
        if not self.input_gain:
            raise UsageError("--input_gain 0 leaves no input. Give another factor.")
        if (self.regularization_lambda or 0) < 0 and (self.regularization_lambda != -1 or self.dnn_regressor == "cca"):
            raise UsageError("--regularization_lambda cannot be negative, except for -1 with a linear model.")

    @property
    def chooses_files(self) -> bool:
        patterns = (self.train_file_pattern, self.validate_file_pattern, self.test_file_pattern)
        return any((self.tfexample_dir, self.tfexample_pattern, self.check_file_pattern, *patterns))


def _context(flags: Telluride) -> tuple[int, int]:
    """The first and last input frame, relative to the frame that is predicted."""
    pre = flags.pre_context or 0
    post = flags.post_context or 0
    missing = max(0, (flags.min_context or 0) - (pre + 1 + post))
    pre, post = (pre + missing, post) if post and not pre else (pre, post + missing)
    return flags.input_offset - pre, flags.input_offset + post


def _field_changes(flags: Telluride, current: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    first, last = _context(flags)
    output_field = (flags.dnn_regressor == "cca" and flags.input2_field) or flags.output_field
    uses_defaults = flags.tfexample_dir and not (current["stimulus"] or current["response"] or current["load_model"])
    names_fields = flags.input_field or output_field or uses_defaults
    if names_fields:
        if current["stimulus"] or current["response"]:
            raise UsageError("Give either --input_field and --output_field, or --stimulus and --response.")
        source = flags.input_field or "eeg"
        target = output_field or "intensity"
        from_brain, to_brain = (bool(_BRAIN_FIELD.search(name)) for name in (source, target))
        backward = from_brain if from_brain != to_brain else first + last >= 0
        stimulus, response = (target, source) if backward else (source, target)
        changes = {"direction": "backward" if backward else "forward", "stimulus": [stimulus], "response": [response]}
    own_lags = current["lags"] or (current["tmin"], current["tmax"]) != (None, None)
    gives_context = flags.input_offset or (flags.pre_context, flags.post_context, flags.min_context) != (None,) * 3
    if gives_context or (names_fields and not own_lags and not current["load_model"]):
        changes["lags"] = (first, last) if (current | changes)["direction"] == "backward" else (-last, -first)
    if flags.attended_field:
        speaker_two = [f"{name}2" for name in (current | changes)["stimulus"]]
        changes |= {"attended": flags.attended_field, "competing": current["competing"] or speaker_two}
    return changes


def _model_changes(flags: Telluride, model: str) -> tuple[dict[str, Any], list[str]]:
    if flags.dnn_regressor:
        model = _MODELS[flags.dnn_regressor]
    elif flags.telluride_hidden_units is not None and model == "ridge":
        model = "mlp"
    changes: dict[str, Any] = {"model": model}
    notes = []
    if flags.dnn_regressor == "linear":
        notes.append("Every model here has an intercept, so linear is the same as linear_with_bias.")
    amount = flags.regularization_lambda
    if amount is not None and model == "ridge" and amount <= 1:
        changes |= {"model": "shrinkage", "shrinkage": None if amount == -1 else amount, "scaling": "field"}
    elif amount is not None and model in ("ridge", "cca"):
        changes |= {"penalty": [amount], "scaling": "none"}
        notes.append(f"--regularization_lambda {amount:g} is a ridge penalty here, in the data's squared units.")
    elif amount is not None:
        notes.append(f"--regularization_lambda has no effect: it is for linear and cca, and the model is {model}.")
    if (flags.input2_pre_context, flags.input2_post_context) != (None, None) or flags.input2_field:
        if model == "cca":
            changes["output_lags"] = (-(flags.input2_pre_context or 0), flags.input2_post_context or 0)
        else:
            notes.append("The input2 flags have no effect: they are for cca.")
    return changes, notes


def translate(flags: Telluride, current: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The values of `trf`'s own options that the flags stand for, given the ``current`` ones, and notes.

    The file patterns, ``input_gain``, ``random_mixup_batch`` and ``summary_dir`` have no counterpart.
    """
    changes, notes = _model_changes(flags, current["model"])
    changes |= _field_changes(flags, current)
    changes |= {ours: value for theirs, ours in _RENAMED.items() if (value := getattr(flags, theirs)) is not None}
    if flags.telluride_batch_norm:
        changes["batch_norm"] = True
    if folder := flags.saved_model_dir or flags.decoder_model_dir:
        changes["save_model"] = Path(folder) / "model.nc"
    unused = {name: reason for name, reason in _WITHOUT_MEANING.items() if getattr(flags, name) is not None}
    return changes, notes + [f"--{name} has no effect: {reason}." for name, reason in unused.items()]
