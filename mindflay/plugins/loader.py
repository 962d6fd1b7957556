"""Load plugins one at a time, and find what they supply."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from itertools import chain
from pkgutil import iter_modules, resolve_name
from typing import Any, TypeVar

import pluggy

from mindflay.errors import PluginError, UsageError, unknown
from mindflay.plugins import hooks
from mindflay.plugins.descriptors import redirected
from mindflay.plugins.records import Analysis, Backend, Command, Executor, Format, Model, Record

Kind = TypeVar("Kind", bound=Record)

BUILT_IN = "mindflay"
DISABLE_VARIABLE = "MINDFLAY_NO_PLUGINS"
_ANALYSES = "mindflay.analyses"
_BUILT_IN_MODULES = ("formats", "backends", "commands")
_HOOKS: dict[str, type[Record]] = {
    "mindflay_formats": Format,
    "mindflay_backends": Backend,
    "mindflay_models": Model,
    "mindflay_analyses": Analysis,
    "mindflay_commands": Command,
    "mindflay_executors": Executor,
}


def why_unavailable(record: Record) -> str | None:
    """The missing packages and their install line, or None."""
    missing = [name for name in record.requires if sys.modules.get(name) is None and find_spec(name) is None]
    return f"needs {', '.join(missing)}. Install it with: {record.install}" if missing else None


@contextmanager
def _output_diverted() -> Iterator[None]:
    """Send what a plugin prints while it loads, from Python or below it, to standard error."""
    with redirected(1, 2), redirect_stdout(sys.stderr):
        yield


@dataclass
class Registry:
    """The records of every plugin that loaded, and the reason for each that did not."""

    owners: dict[Record, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def add(self, name: str, load: Callable[[], object]) -> None:
        """Register one plugin whole, or note its failure and leave all of it out."""
        try:
            with nullcontext() if name == BUILT_IN else _output_diverted():
                records = _records_of(load(), name)
            taken = {_claim(record): owner for record, owner in self.owners.items()}
            for record in records:
                if owner := taken.get(_claim(record)):
                    clash = f"the {_kind(record)} name '{record.key}' is taken by {owner}"
                    raise PluginError(f"{clash}; uninstall or update {name}")
                taken[_claim(record)] = name
            self.owners |= dict.fromkeys(records, name)
        except (Exception, SystemExit) as error:
            self.failures[name] = f"{type(error).__name__}: {error}"

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [record for record in self.owners if isinstance(record, kind)]

    def get(self, kind: type[Kind], name: str) -> Kind:
        records = {record.name: record for record in self.all(kind)}
        if name not in records:
            raise UsageError(unknown(kind.__name__.lower(), name, records))
        return records[name]

    def analysis(self, name: object) -> Analysis | None:
        """The record behind a result's attribute ``analysis``, if it is installed."""
        return next((record for record in self.all(Analysis) if record.name == name), None)

    def culprit(self, error: BaseException) -> str | None:
        """The third-party plugin whose code an error passed through, if any."""
        packages: dict[str, str] = {}
        for record, owner in self.owners.items():
            targets = [value for value in vars(record).values() if isinstance(value, str) and ":" in value]
            if owner != BUILT_IN:
                packages |= dict.fromkeys(map(_package_of, targets), owner)
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if culprit := packages.get(_package_of(frame.f_globals.get("__name__", ""))):
                return culprit
        return None

    def resolve(self, record: Record, target: str) -> Any:
        """Import one of a record's implementations."""
        if reason := why_unavailable(record):
            raise UsageError(f"The {_kind(record)} '{record.name}' {reason}")
        if self.owners[record] == BUILT_IN:
            return resolve_name(target)
        try:
            with _output_diverted():
                return resolve_name(target)
        except (Exception, SystemExit) as error:
            raise PluginError(
                f"Plugin {self.owners[record]} cannot load its {_kind(record)} '{record.name}' "
                f"({type(error).__name__}: {error}). Update or uninstall the plugin."
            ) from error


def _package_of(target: str) -> str:
    module = target.partition(":")[0]
    return module.partition(".")[0]


def _kind(record: Record) -> str:
    return type(record).__name__.lower()


def _claim(record: Record) -> tuple[type, str]:
    """What no other record may have. Analyses and commands share the names of subcommands."""
    kind = Command if isinstance(record, Command) else type(record)
    return kind, record.key


def _records_of(plugin: object, name: str) -> list[Record]:
    manager = pluggy.PluginManager("mindflay")
    manager.add_hookspecs(hooks)
    manager.register(plugin, name)
    manager.check_pending()
    if not manager.get_hookcallers(plugin):
        raise PluginError("it has no hook; mark each one with @hookimpl")
    records = []
    for hook, kind in _HOOKS.items():
        for record in chain.from_iterable(getattr(manager.hook, hook)()):
            if not isinstance(record, kind):
                raise PluginError(f"{hook} returned a {type(record).__name__}, not a {kind.__name__}")
            records.append(record)
    return records


@cache
def built_ins() -> Registry:
    """The hooks of each folder in ``analyses/``, and the built-in formats, backends and commands."""
    loaded = Registry()
    for folder in iter_modules(import_module(_ANALYSES).__path__, f"{_ANALYSES}."):
        if folder.ispkg and hasattr(import_module(folder.name), "mindflay_analyses"):
            loaded.add(BUILT_IN, partial(import_module, folder.name))
    for module in _BUILT_IN_MODULES:
        loaded.add(BUILT_IN, partial(import_module, f"mindflay.plugins.builtin.{module}"))
    return loaded


@cache
def registry() -> Registry:
    """The built-ins, then the installed plugins in order of name."""
    loaded = Registry(dict(built_ins().owners), dict(built_ins().failures))
    if not os.environ.get(DISABLE_VARIABLE):
        for entry in sorted(entry_points(group="mindflay"), key=lambda entry: entry.name):
            loaded.add(entry.name, entry.load)
    return loaded
