"""`plot`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure

from mindflay.analyses.group.results import picked_place, select_from_result, source_of
from mindflay.compute.limits import require_memory
from mindflay.data.epochs import Epochs
from mindflay.data.names import STREAM_SUFFIX, first_distinct
from mindflay.data.results import command_line, with_account
from mindflay.data.study import Study
from mindflay.errors import UsageError, about, listing, unknown
from mindflay.io.files import one_result
from mindflay.io.inputs.opening import Source, open_inputs, paths_in
from mindflay.io.safety import check_output, writing_file
from mindflay.options import Reading, Running, Selection, takes_options
from mindflay.trials.averages import checked_selection, condition_means, conditions
from mindflay.viz.figures import main_variable, panels_for, require_drawn
from mindflay.viz.labels import point_words
from mindflay.viz.options import Content, FigureFile
from mindflay.viz.page import Panel, compose, has_pixels, render


def _quota_counts(epochs: Epochs) -> xr.Dataset:
    from mindflay.trials.flooring import count_trials

    assert epochs.quota is not None
    counts = count_trials(epochs, epochs.quota.label, epochs.quota.classes, None).drop_vars("limit")
    counts["n_trials"] = xr.full_like(counts["available"], epochs.quota.trials)
    return counts.assign_attrs(analysis="floor", main_variable="n_trials")


def _erps(epochs: Epochs, selection: Selection) -> xr.Dataset:
    epochs = checked_selection(epochs, selection)
    means = condition_means(epochs, *conditions(epochs, selection))
    return means.to_dataset().assign_attrs(analysis="averages", main_variable="amplitude")


def _describe_subject(selection: Selection, wants_counts: bool, epochs: Epochs) -> xr.Dataset:
    if epochs.quota is None:
        return _erps(epochs, selection)
    if wants_counts:
        return _quota_counts(epochs)
    classes = selection.classes or (() if selection.label else epochs.quota.classes)
    return _erps(epochs, replace(selection, label=selection.label or epochs.quota.label, classes=classes))


def _describe_study(study: Study, content: Content, selection: Selection, running: Running) -> xr.Dataset:
    """The trial counts of a floored study, and otherwise its ERPs."""
    from mindflay.analyses.running.subjects import analyse_subjects

    wants_counts = content.var != "amplitude" and selection == Selection()
    if study.summary is not None and wants_counts:
        return study.summary
    result = analyse_subjects(partial(_describe_subject, selection, wants_counts), study, running, "Reading")
    result = with_account(result)
    return result.assign_attrs(history="\n".join(study.history), averaged_by=command_line("plot", [], [selection]))


def _default_names(results: Sequence[xr.Dataset]) -> list[str]:
    """File names, with as much of their paths as tells them apart."""
    paths = [Path(result.encoding.get("source", f"input {i}")) for i, result in enumerate(results, 1)]
    namings = [path.stem for path in paths], [path.parent.name for path in paths], list(map(str, paths))
    return first_distinct(namings) or [f"input {i}" for i in range(1, len(paths) + 1)]


def _are_one_study(results: Sequence[xr.Dataset]) -> bool:
    """Whether these are single subjects' results of the same analysis, as a job array writes them."""
    if not all(
        r.sizes.get("subject") == 1 and r.attrs.get("analysis") not in ("cluster-test", "fuse") for r in results
    ):
        return False
    kinds = {(result.attrs.get("analysis"), result.attrs.get("options")) for result in results}
    return len(kinds) == 1 and len({result["subject"].item() for result in results}) == len(results)


def _selected(result: xr.Dataset, content: Content, selection: Selection, reading: Reading) -> xr.Dataset:
    name = content.var or main_variable(result)
    drawable = [str(key) for key, values in result.data_vars.items() if values.dtype.kind in "fiu" and values.size]
    if name not in drawable:
        raise UsageError(unknown("variable to draw", name, drawable))
    return select_from_result(result, name, selection, reading)


def _picked(result: xr.Dataset, content: Content) -> tuple[xr.Dataset, str]:
    """The part that --pick chooses, and its labels in words."""
    points = []
    for wanted, label in (content.pick or {}).items():
        dim, index = picked_place(result, list(map(str, result.dims)), wanted, label)
        points.append(result[dim][index])
        result = result.isel({dim: index})
    return result, point_words(points)


def results_and_panels(
    source: Source, content: Content, selection: Selection, reading: Reading, running: Running
) -> tuple[dict[str, xr.Dataset], list[Panel], str]:
    """Whatever `plot` or `report` is given as whole, named results; the panels asked for; and --pick in words."""
    names = list(content.names)
    if isinstance(source, Mapping) and source and all(isinstance(item, xr.Dataset) for item in source.values()):
        names, source = names or list(map(str, source)), list(source.values())
    if running.seed != Running.seed:
        raise UsageError("--seed cannot act, since nothing in a figure is random. Leave it out.")
    opened = open_inputs(source, reading)
    if isinstance(opened, Study):
        opened = [_describe_study(opened, content, selection, running)]
        selection, reading = Selection(), Reading()  # Both have acted on the recordings.
        if len(paths := paths_in(source)) == 1 and paths[0].endswith(STREAM_SUFFIX):
            opened[0].encoding["source"] = paths[0]
    if len(opened) > 1 and len(names) <= 1 and _are_one_study(opened):
        opened = [one_result(opened)]
    names = names or (_default_names(opened) if len(opened) > 1 else [""])
    if len(set(names)) != len(opened) or len(names) != len(opened):
        raise UsageError(f"--names gives {listing(names)} for {len(opened)} results. Give each its own name.")
    results, shown, picks = {}, {}, []
    for name, result in zip(names, opened, strict=True):
        with about(source_of(result)):
            results[name] = _selected(result, content, Selection(), reading)
            shown[name], words = _picked(_selected(results[name], content, selection, Reading()), content)
            picks.append(words)
    panels, picked = panels_for(shown, content), " and ".join(dict.fromkeys(picks))
    if picked:
        panels[0] = replace(panels[0], caption=f"Part shown: {picked}. {panels[0].caption}")
    return results, panels, picked


def output_path(given: Path | None) -> Path | None:
    """Checked before the work starts."""
    if given is None:
        return None
    check_output(path := Path(given).expanduser())
    return path


@takes_options
def plot(
    source: Source, *, content: Content, selection: Selection, reading: Reading, running: Running, file: FigureFile
) -> Figure:
    """Draw the figure for any results, or the ERPs of recordings, and save it if ``output`` is given.

    Several results overlay, and a dictionary names them. ``figure.get_label()`` is the caption. The figure is
    not known to pyplot.
    """
    path = output_path(file.output)
    _, panels, picked = results_and_panels(source, content, selection, reading, running)
    figure = compose(panels, picked if content.title is None else content.title, file.width, file.height)
    require_drawn(content, figure)
    if file.dpi != FigureFile.dpi and not (path and (path.suffix.lower() == ".png" or has_pixels(figure))):
        raise UsageError("--dpi sets the resolution of a PNG or of maps in a file, and there is none. Leave it out.")
    if path:
        require_memory(12 * figure.get_size_inches().prod() * file.dpi**2, "The image", "Use a lower --dpi.")
        with writing_file(path) as temporary:
            temporary.write_bytes(render(figure, path.suffix.lower()[1:], file.dpi))
    return figure
