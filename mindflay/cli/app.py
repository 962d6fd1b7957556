"""The ``mindflay`` program: finds subcommands through the plugins, and imports only the one that runs."""

import gc
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from mindflay import __version__
from mindflay.plugins import Command
from mindflay.plugins.loader import registry

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


class PluginCommands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Stand-ins, which are enough for the list of commands and for completion of their names.
        for record in registry().all(Command):
            summary = record.summary.replace("[", "\\[")  # Rich would read markup.
            self.add_command(TyperCommand(record.name, help=summary, rich_help_panel=record.panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, stand_in, rest = super().resolve_command(ctx, args)
        if name is None:
            return name, stand_in, rest
        from mindflay.cli.command import build_command

        return name, build_command(registry().get(Command, name)), rest


app = typer.Typer(
    cls=PluginCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"mindflay {__version__}")
        raise typer.Exit


@app.callback()
def mindflay(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Decode EEG, MEG and ECoG. Commands chain in shell pipelines:

    mindflay floor sub-*_epo.fif | mindflay decode | mindflay cluster-test | mindflay plot -o figure.png
    """


def _stop(signal_number: int, frame: object) -> NoReturn:
    # A second signal must not interrupt the removal of temporary files.
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt(signal_number)


def main() -> NoReturn:
    # Analyses run their own threads; starting BLAS's idle ones costs time, and more so with many cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage.
    gc.set_threshold(2_000_000)
    # Unwinding removes temporary files, which the default handler would leave behind.
    for each in _STOP_SIGNALS:
        signal.signal(each, _stop)
    if sys.stdout is None:  # Closed with >&-. The null device takes its descriptor, which no data file must get.
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
    status = 0
    try:
        app(prog_name="mindflay")
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    try:
        sys.stderr.flush()
        sys.stdout.flush()
    finally:
        # Every file is closed by now. This skips the interpreter's slow teardown and any interrupted threads.
        os._exit(status)
