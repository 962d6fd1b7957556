"""`trf`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from mindflay.api import trf_files, trf_telluride
from mindflay.api.backends import array_backend, find_backend, find_model
from mindflay.api.subjects import analyse_subjects
from mindflay.epochs import Epochs
from mindflay.errors import UsageError
from mindflay.io import netcdf
from mindflay.io.events import bad_samples
from mindflay.io.inputs import Source, open_study
from mindflay.io.safety import check_output, staging
from mindflay.options import Computing, Distributing, Options, Reading, takes_options
from mindflay.options.regression import LINEAR_MODELS, Attention, Fields, Regression, Saving, Training, Validation
from mindflay.options.telluride import Telluride, translate
from mindflay.plugins import Backend
from mindflay.plugins.loader import registry, why_unavailable
from mindflay.regression.analysis import Request, analyse
from mindflay.regression.applying import apply_model
from mindflay.regression.pairing import pair_up
from mindflay.results import lines, stamp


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
    record = find_model("trf", regression.model, computing, LINEAR_MODELS)
    if record is None:
        return {"regression": regression, "arrays": array_backend(computing), "make_network": None}
    return {
        "regression": replace(regression, model="ridge"),
        "arrays": array_backend(computing if find_backend(computing).arrays else Computing()),
        "make_network": partial(registry().resolve(record, record.target), device=computing.device),
    }


def _refuse_unused(regression: Regression, validation: Validation, saving: Saving, fields: Fields) -> None:
    lags = (fields.tmin, fields.tmax, fields.lags) != (None, None, ())
    if saving.load_model and (regression != Regression() or validation != Validation() or lags or saving.save_model):
        raise UsageError("--load-model fits nothing, and takes its lags from the file. Leave out the fitting options.")
    if saving.save_model and Path(saving.save_model).suffix.lower() != ".nc":
        raise UsageError(f"{saving.save_model}: A model is saved as netCDF. End its name in .nc.")


def _write_beside(result: xr.Dataset, model_path: Path | None, summary_path: Path | None) -> None:
    with staging(model_path or summary_path) as stage:
        if model_path:
            netcdf.write_result(trf_files.model_part(result), stage.path_for(model_path))
        if summary_path:
            stage.path_for(summary_path).write_text(trf_telluride.summary_text(result), encoding="utf-8")


@takes_options
def trf(
    source: Source = None,
    *,
    fields: Fields,
    regression: Regression,
    validation: Validation,
    training: Training,
    attention: Attention,
    saving: Saving,
    flags: Telluride,
    reading: Reading,
    computing: Computing,
    running: Distributing,
) -> xr.Dataset:
    """Fit forward or backward stimulus-response models to continuous recordings, and score them on held-out data.

    The result has ``score(subject, output)``, ``weights(subject, lag, input, output)``, ``penalty`` and, for a
    backward model, ``pattern``. At a positive lag, the brain follows the stimulus.
    """
    own = [fields, regression, validation, training, attention, saving, reading, computing, running]
    groups, notes = _translated(flags, own)
    fields, regression, validation, training, attention, saving, reading, computing, running = groups
    _refuse_unused(regression, validation, saving, fields)
    if regression.model in LINEAR_MODELS and training != Training():
        notes.append(f"The network options have no effect on {regression.model}. They are for --model mlp.")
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
        study = open_study(source, reading)
    written = [saving.save_model and Path(saving.save_model).expanduser(), trf_telluride.summary_path(flags)]
    for path in filter(None, written):
        check_output(path)

    if running.scheduler:
        fields = replace(fields, stimulus_file=trf_files.for_workers(fields.stimulus_file, study.names))
    work: Callable[[Epochs], xr.Dataset]
    if saving.load_model:
        models = trf_files.read_models(Path(saving.load_model).expanduser())
        work = partial(_apply, models, fields, attention, saving, reading)
    else:
        keeps = {"keeps_network": bool(saving.save_model), "keeps_predictions": saving.predictions}
        request = Request(fields, validation, training, attention, running, **_solvers(regression, computing), **keeps)
        work = partial(_fit, request, reading, flags)
    # The description is part of the cache's key, and a network's weights are kept only when they are saved.
    description = "Subjects, to be saved" if saving.save_model else "Subjects"
    companions = partial(_companions, fields, reading, saving)
    result = analyse_subjects(work, study, running, description, [*groups, validation, flags], companions)
    result.attrs["notes"] = "\n".join([*notes, *lines(result, "notes")])
    result.attrs["model"] = models.attrs["model"] if saving.load_model else regression.model
    result = stamp(result, "trf", "score", [*own, flags], inputs=study.inputs, history=study.history)
    _write_beside(result, *written)
    return result
