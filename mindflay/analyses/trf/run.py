"""Run `trf` over the subjects of a study."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from mindflay.analyses.running.backends import array_backend, find_backend, find_model
from mindflay.analyses.running.subjects import analyse_subjects
from mindflay.analyses.trf import files as trf_files
from mindflay.analyses.trf import telluride as trf_telluride
from mindflay.analyses.trf.analysis import Request, analyse
from mindflay.analyses.trf.applying import apply_model
from mindflay.analyses.trf.options import LINEAR_MODELS, Attention, Fields, Regression, Saving
from mindflay.analyses.trf.pairing import pair_up
from mindflay.analyses.trf.reporting import at_one_penalty
from mindflay.analyses.trf.telluride_options import Telluride, translate
from mindflay.data.epochs import Epochs
from mindflay.data.results import lines, stamp
from mindflay.errors import UsageError, listing
from mindflay.io.formats import netcdf
from mindflay.io.inputs.opening import Source, open_study
from mindflay.io.safety import check_output, staging
from mindflay.options import Computing, Options, Reading
from mindflay.plugins import Backend
from mindflay.plugins.loader import registry, why_unavailable
from mindflay.preprocessing.events import bad_samples


def _stimuli(fields: Fields, reading: Reading, epochs: Epochs) -> Epochs | None:
    return trf_files.read_stimuli(fields.stimulus_file, epochs.subject, reading) if fields.stimulus_file else None


def _companions(fields: Fields, reading: Reading, saving: Saving, epochs: Epochs) -> list[Epochs | Path]:
    others = _stimuli(fields, reading, epochs), saving.load_model and Path(saving.load_model).expanduser()
    marks = Epochs.from_arrays(bad_samples(epochs)[:, None].astype(int))
    return [other for other in (*others, marks) if other is not None]


def _fit(request: Request, reading: Reading, flags: Telluride, epochs: Epochs) -> xr.Dataset:
    fields = request.fields
    recording = pair_up(epochs, bad_samples(epochs), _stimuli(fields, reading, epochs), fields, request.attention)
    return analyse(
        trf_telluride.altered(recording, flags, fields.direction == "backward", request.running.seed), request
    )


def _apply(
    models: xr.Dataset, fields: Fields, attention: Attention, saving: Saving, reading: Reading, epochs: Epochs
) -> xr.Dataset:
    saved = trf_files.model_for(models, epochs.subject)
    stimuli = _stimuli(fields, reading, epochs)
    return apply_model(saved, epochs, bad_samples(epochs), stimuli, fields, attention, saving.predictions)


def _translated(flags: Telluride, groups: Sequence[Options]) -> tuple[list[Any], list[str]]:
    """The groups as Telluride's flags change them, and notes."""
    current = {name: value for group in groups for name, value in vars(group).items()}
    changes, notes = translate(flags, current)
    if changes["model"] == "mlp" != current["model"] and current["backend"] == Computing.backend:
        installed = [name for name in ("tensorflow", "torch") if not why_unavailable(registry().get(Backend, name))]
        changes["backend"] = [*installed, "tensorflow"][0]
    return [replace(group, **{name: changes[name] for name in vars(group).keys() & changes}) for group in groups], notes


def _solvers(regression: Regression, computing: Computing) -> dict[str, Any]:
    """The parts of a `Request` that depend on the backend. A network is compared with ridge."""
    record = find_model("trf", regression.model, computing)
    if record.kind == "solver":
        return {"regression": regression, "arrays": array_backend(computing), "make_network": None}
    return {
        "regression": replace(regression, model="ridge"),
        "arrays": array_backend(computing if find_backend(computing).arrays else Computing()),
        "make_network": partial(registry().resolve(record, record.target), device=computing.device),
    }


def _changed(group: Options, *names: str) -> list[str]:
    """The flags of a group's options, or of those named, that are not at their defaults."""
    default = type(group)()
    changed = [name for name in names or vars(group) if getattr(group, name) != getattr(default, name)]
    return ["--" + name.replace("_", "-") for name in changed]


def _refuse_unused(groups: Sequence[Any], flags: Telluride) -> list[str]:
    """Refuse options that would not act. Telluride's scripts set every model's flags at once, and get a note."""
    fields, regression, validation, training, attention, saving = groups[:6]
    fitting = [*_changed(regression), *_changed(validation), *_changed(training), *_changed(saving, "save_model")]
    fitting += _changed(fields, "tmin", "tmax", "lags") + _changed(attention, "reducer", "reducer_frames")
    if saving.load_model and fitting:
        raise UsageError(f"--load-model fits nothing, and takes its lags from the file. Leave out {listing(fitting)}.")
    cases = {
        "--model mlp": _changed(training) if regression.model in LINEAR_MODELS else [],
        "--model cca": _changed(regression, "components") if regression.model != "cca" else [],
        "--competing": _changed(attention, "reducer", "reducer_frames") if not attention.competing else [],
    }
    notes = [f"Without {needed}, {listing(unused)} can have no effect." for needed, unused in cases.items() if unused]
    if notes and flags == Telluride():
        raise UsageError(f"{notes[0]} Add the one, or leave out the other.")
    if saving.save_model and Path(saving.save_model).suffix.lower() != ".nc":
        raise UsageError(f"{saving.save_model}: A model is saved as netCDF. End its name in .nc.")
    return notes


def _refuse_other_design(fields: Fields, models: xr.Dataset) -> None:
    for name in ("direction", "normalise"):
        if _changed(fields, name) and getattr(fields, name) != models.attrs[name]:
            raise UsageError(f"The saved model has --{name} {models.attrs[name]}. Leave that option out.")


def _write_beside(result: xr.Dataset, model_path: Path | None, summary_path: Path | None) -> None:
    with staging(model_path or summary_path) as stage:
        if model_path:
            netcdf.write_result(trf_files.model_part(result), stage.path_for(model_path))
        if summary_path:
            stage.path_for(summary_path).write_text(trf_telluride.summary_text(result), encoding="utf-8")


def run(source: Source, own: Sequence[Options], flags: Telluride) -> xr.Dataset:
    """Fit or apply the models. ``own`` are the option groups as given, before Telluride's flags change them."""
    groups, notes = _translated(flags, own)
    fields, regression, validation, training, attention, saving, reading, computing, running = groups
    notes += _refuse_unused(groups, flags)
    if flags.chooses_files:
        files, inputs = trf_telluride.listed_files(source, flags)
        if flags.check_file_pattern:
            checked = trf_telluride.check_files(files, flags, reading)
            return stamp(checked, "trf", "frames", [*own, flags], inputs=inputs, history=[])
        if validation.test_where:
            raise UsageError("With Telluride's file flags, choose the test data with --test_file_pattern.")
        tests_only = replace(flags, train_file_pattern=flags.test_file_pattern, validate_file_pattern=None)
        study, queries = trf_telluride.study_of(
            files, tests_only if saving.load_model else flags, reading, running.seed
        )
        study, validation = replace(study, inputs=tuple(inputs)), replace(validation, **queries)
    else:
        study = open_study(source, reading, shared=bool(fields.stimulus_file))
    written = [saving.save_model and Path(saving.save_model).expanduser(), trf_telluride.summary_path(flags)]
    for path in filter(None, written):
        check_output(path)

    if running.scheduler:
        fields = replace(fields, stimulus_file=trf_files.for_workers(fields.stimulus_file, study.names))
    work: Callable[[Epochs], xr.Dataset]
    if saving.load_model:
        models = trf_files.read_models(Path(saving.load_model).expanduser())
        _refuse_other_design(fields, models)
        work = partial(_apply, models, fields, attention, saving, reading)
        settle = None
    else:
        keeps = {"saves_model": bool(saving.save_model), "keeps_predictions": saving.predictions}
        request = Request(fields, validation, training, attention, running, **_solvers(regression, computing), **keeps)
        work = partial(_fit, request, reading, flags)
        settle = partial(at_one_penalty, request.regression, request.arrays, running)
    # The description is part of the cache's key, and a network's weights are kept only when they are saved.
    description = "Subjects, to be saved" if saving.save_model else "Subjects"
    companions = partial(_companions, fields, reading, saving)
    result = analyse_subjects(
        work, study, running, description, [*groups, validation, flags], companions, settle=settle
    )
    result.attrs["notes"] = "\n".join([*notes, *lines(result, "notes")])
    result.attrs["model"] = models.attrs["model"] if saving.load_model else regression.model
    if "weights" in result:
        # Backward weights also load on channels that only cancel noise.
        result.attrs["main_map"] = "pattern" if "pattern" in result else "weights"
    result = stamp(result, "trf", "score", [*own, flags], inputs=study.inputs, history=study.history)
    _write_beside(result, *written)
    return result
