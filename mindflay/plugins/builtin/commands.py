"""The built-in subcommands."""

from mindflay.plugins import Command, hookimpl

_SUMMARIES = {
    "Analyses": {
        "floor": "Equate trial counts across classes and subjects.",
        "decode": "Decode each time point, cross-validated.",
        "generalize": "Train at each time and test at every time.",
        "patterns": "Turn a decoder's filters into activation patterns.",
        "trf": "Fit forward and backward stimulus-response models.",
        "fuse": "Find components shared by subjects and modalities.",
        "cluster-test": "Test a result, corrected for multiple comparisons.",
    },
    "Data and figures": {
        "info": "Show what is in files or a stream.",
        "epoch": "Cut continuous recordings into epochs.",
        "convert": "Write epochs or a result in another format.",
        "simulate": "Make a study with a planted effect.",
        "plot": "Draw the figure for any result.",
        "report": "Write results as one self-contained HTML page.",
        "plugins": "List formats, backends, models and commands.",
    },
}


@hookimpl
def mindflay_commands() -> list[Command]:
    return [
        Command(name=name, summary=summary, panel=panel, target=f"mindflay.cli.{name.replace('-', '_')}:run")
        for panel, summaries in _SUMMARIES.items()
        for name, summary in summaries.items()
    ]
