"""Turn a plain function into a subcommand, with its option groups, messages and error handling."""

import ctypes
import inspect
import logging
import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field, fields
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from mindflay.cli import terminal
from mindflay.data.accounts import accounted
from mindflay.errors import MindflayError, UsageError
from mindflay.io.safety import protecting_inputs
from mindflay.options.base import Names, OptionInfo, Options, Pairs, flag_of, option_groups, parameters_of, split_names
from mindflay.plugins import Analysis, Command
from mindflay.plugins.loader import registry

Inputs = Annotated[
    list[str] | None,
    typer.Argument(help="Files, folders or globs. With none, or -, the stream on standard input.", show_default=False),
]
"""Annotation of a command's ``inputs`` parameter. The command receives ``["-"]`` when there are none."""

_SWITCHES = {
    "quiet": typer.Option("--quiet", "-q", help="Show only warnings and errors.", rich_help_panel="Output"),
    "debug": typer.Option("--debug", help="Show the traceback of an error.", rich_help_panel="Output"),
}
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
log = logging.getLogger("mindflay")


def _parameter(name: str, kind: Any, declaration: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declaration]
    )


def _option_parameter(spec: Field[Any], panel: str) -> inspect.Parameter:
    info: OptionInfo = spec.metadata["info"]
    kind: Any = spec.type
    default: Any = spec.default
    metavar = info.metavar
    flags = [flag_of(spec), *info.flags[1:]]
    if kind in (Names, Pairs):
        metavar = metavar or ("A,B" if kind == Names else "KEY=VALUE")
        kind = list[str] | None
        default = list(default or ()) or None
    elif kind is bool and default:
        flags[0] += f"/--no-{flags[0][2:]}"
    elif str in get_args(kind):  # Python callers may pass an object where the shell passes text.
        kind = str | None
    choices = f" One of: {', '.join(info.choices)}." if info.choices else ""
    declaration = typer.Option(
        *flags,
        help=info.help + choices,
        metavar=metavar or ("NAME" if choices else None),
        rich_help_panel=panel,
        autocompletion=(lambda: list(info.choices)) if choices else None,
    )
    return _parameter(spec.name, kind, declaration, default)


def _build_group(group: type[Options], values: dict[str, Any]) -> Options:
    own = {spec.name: values.pop(spec.name) for spec in fields(group)}
    for spec in fields(group):
        if spec.type == Names:
            own[spec.name] = [name for text in own[spec.name] or () for name in split_names(text)]
    return group(**own)


@contextmanager
def _errors_reported(command: str, debug: bool) -> Iterator[None]:
    try:
        yield
    except (typer.Exit, typer.Abort):
        raise
    except BrokenPipeError:
        raise typer.Exit(141) from None  # The reader has gone, and has said why if it failed.
    except KeyboardInterrupt as stop:
        terminal.show_error(command, "Interrupted.")
        raise typer.Exit(128 + (stop.args[0] if stop.args else signal.SIGINT)) from None
    except (Exception, SystemExit) as error:  # A plugin that exits must not pass for success.
        if debug:
            raise
        if isinstance(error, MindflayError):
            message = str(error)
        elif isinstance(error, MemoryError):
            message = "Memory ran out. Use fewer --jobs, or less data with --decimate, --tmin, --tmax or --channels."
        elif plugin := registry().culprit(error):
            message = f"Plugin {plugin} failed ({type(error).__name__}: {error}). Update or uninstall it."
        elif isinstance(error, OSError):
            message = f"{error}. Check the free space, the paths and their permissions."
        else:
            message = f"Unexpected {type(error).__name__}: {error}. Run again with --debug, and report it."
        terminal.show_error(command, message)
        raise typer.Exit(getattr(error, "exit_status", 1)) from None


def _spare_dask_import(values: dict[str, Any]) -> None:
    """xarray imports Dask whenever it is installed, which takes 0.3 s and serves only ``--scheduler``."""
    # Once a plugin has imported xarray, it counts on Dask being there.
    if not (values.get("scheduler") or values.get("executor") or "xarray" in sys.modules):
        sys.modules.setdefault("dask", None)  # type: ignore[arg-type]


def _reuse_freed_memory() -> None:
    """glibc hands each large array back to the kernel, and faulting the next one in costs a tenth of a run."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TRIM_THRESHOLD, 2**28)


def _refuse_repeats(given: list[Any], typed: list[str]) -> None:
    """The parser would keep the last of several values without a word.

    Only the words that were ``typed`` count, since they may override those that ``respell`` reads from a file.
    """
    flags = [word.partition("=")[0] for word in typed]
    for parameter, count in Counter(given).items():
        if count == 1 or parameter.multiple:
            continue
        own = [flag for flag in flags if flag in parameter.opts]
        opposites = [flag for flag in flags if flag in parameter.secondary_opts]
        if len(own) > 1 and not parameter.is_flag:
            raise UsageError(f"{own[0]} is given {len(own)} times, but takes one value. Run the command once for each.")
        if own and opposites:
            raise UsageError(f"{own[0]} and {opposites[0]} contradict each other. Give one.")


def _function_of(record: Command) -> tuple[Callable[..., None], Callable[[list[str]], list[str]]]:
    """A command's function, and the one through which the words of its command line pass before they are parsed."""
    function = registry().resolve(record, record.target)
    if not isinstance(record, Analysis):
        return function, getattr(inspect.getmodule(function), "respell", list)
    from mindflay.cli.analysis import as_command

    respell = registry().resolve(record, record.respell) if record.respell else list
    return as_command(record, function), respell


def build_command(record: Command) -> Any:
    """Import a command's function, and spread its option groups into Typer options."""
    with _errors_reported(record.name, debug=False):
        function, respell = _function_of(record)
    groups = option_groups(function)

    def run(*, quiet: bool, debug: bool, **values: Any) -> None:
        with _errors_reported(record.name, debug), terminal.session(quiet), protecting_inputs():
            for plugin, failure in registry().failures.items():
                log.warning("Plugin %s is left out (%s).", plugin, failure)
            _reuse_freed_memory()
            if function.__module__.startswith("mindflay."):
                _spare_dask_import(values)
            if "inputs" in values:
                values["inputs"] = values["inputs"] or ["-"]
            built = {name: _build_group(group, values) for name, group in groups.items()}
            accounted(function)(**values, **built)

    class Respelling(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            with _errors_reported(record.name, debug=False):
                words = respell(args)
            given = self.make_parser(ctx).parse_args(list(words))[2]
            if not ctx.resilient_parsing:
                with _errors_reported(record.name, debug=False):
                    _refuse_repeats(given, args)
            return super().parse_args(ctx, words)

    parameters = [
        *(parameter for parameter in parameters_of(function) if parameter.name not in groups),
        *(_option_parameter(spec, group.panel) for group in groups.values() for spec in fields(group)),
        *(_parameter(name, bool, declaration, False) for name, declaration in _SWITCHES.items()),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    single = typer.Typer(add_completion=False, rich_markup_mode="markdown")
    single.command(record.name, cls=Respelling, help=inspect.getdoc(function) or record.summary)(run)
    return typer.main.get_command(single)
