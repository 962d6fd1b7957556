"""The public names for plugin authors.

The hook marker, the records and what declares options load no numerical library. All but the first two are imported
on first use.
"""

from pkgutil import resolve_name
from typing import Any

from mindflay.plugins.hooks import hookimpl
from mindflay.plugins.records import Analysis, Backend, Command, Executor, Format, Model

_HOMES = {
    # Declaring options and commands.
    "Options": "options",
    "option": "options",
    "takes_options": "options",
    "Names": "options",
    "Source": "options",
    "Selection": "options",
    "Reading": "options",
    "Running": "options",
    "Distributing": "options",
    "Inputs": "cli.command",
    "Output": "cli.output",
    # Running an analysis.
    "open_study": "io.inputs.opening",
    "analyse_subjects": "analyses.running.subjects",
    "checked_selection": "trials.averages",
    "conditions": "trials.averages",
    "condition_means": "trials.averages",
    "leave_out": "data.accounts",
    "note": "data.accounts",
    # Describing its result.
    "testable": "data.description",
    "axis_attributes": "data.description",
    "plan_coordinate": "data.description",
    "stamp": "data.results",
    "Step": "data.history",
    "history_of": "data.history",
    "Heading": "data.summaries",
    "Table": "data.summaries",
    "sparkline": "data.summaries",
    # Its figure and its part in the report.
    "View": "viz.view",
    "Measure": "viz.measures",
    "Panel": "viz.page",
    "Check": "report.checks",
    "selection_sentences": "report.wording",
    # Models and backends.
    "ArrayBackend": "compute.arrays",
    "Task": "analyses.decoding.models",
    "Stretch": "analyses.trf.learners",
    "TrfTask": "analyses.trf.learners",
}
__all__ = ["Analysis", "Backend", "Command", "Executor", "Format", "Model", "hookimpl"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mindflay.plugins' has no attribute {name!r}")
    return resolve_name(f"mindflay.{_HOMES[name]}:{name}")
