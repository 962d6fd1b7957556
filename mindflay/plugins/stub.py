"""Write the stubs from which editors and type checkers know the public names. Run ``make stub``.

The packages import their names on first use, and the analyses take their groups' fields as keywords. Neither is
visible to a tool that only reads the source.
"""

import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import mindflay
from mindflay.options.base import Names, Pairs, option_groups, parameters_of
from mindflay.plugins.loader import built_ins
from mindflay.plugins.records import Analysis, Model

_NOTICE = "# Written by `make stub`. Change the options and docstrings at their source, and run that again.\n"
_IMPORTS = """
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol

import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
"""
_DEFINITIONS = """
__version__: str

class _Estimator(Protocol):
    def fit(self, x: Any, y: Any, /) -> Any: ...

def __getattr__(name: str) -> Any: ...  # The analyses of plugins.
"""
_IMPORTED = {"xr", "Dataset", "Figure", "ArrayLike", "Study", "Epochs", "None", "str", "int", "float", "bool"}
_ACCEPTED = {
    "NoneType": "None",
    "Path": "str | PathLike[str]",
    "PathLike": "PathLike[str]",
    "EstimatorInMemory": "_Estimator",
}
_WIDTH = 110


def _type_text(kind: Any) -> str:
    """What a caller may pass for an annotation."""
    if isinstance(kind, str):
        return kind if set(re.findall(r"\w+", kind)) <= _IMPORTED else "Any"
    if kind == Names:
        return "str | float | Iterable[str | float] | None"
    if kind == Pairs:
        return "str | Sequence[str] | Mapping[str, Any] | None"
    if get_origin(kind) in (Union, UnionType):
        return " | ".join(dict.fromkeys(map(_type_text, get_args(kind))))
    name = getattr(kind, "__name__", "")
    return _ACCEPTED.get(name) or ("xr.Dataset" if name == "Dataset" else _type_text(name or "Any"))


def _literal(values: Iterable[str]) -> str:
    return f"Literal{list(dict.fromkeys(values))}"


def _option_text(spec: Field[Any], models: list[str]) -> str:
    kind = _type_text(spec.type)
    choices = spec.metadata["info"].choices
    if choices and spec.type != Names:
        kind = _literal(choices) + (" | None" if NoneType in get_args(spec.type) else "")
    elif spec.name == "model":
        kind = f"{_literal(models)} | {kind}"  # Editors offer the built-in names, and plugins add others.
    elif spec.metadata["info"].metavar and re.search(r"[|:,-]", spec.metadata["info"].metavar) and "str" in kind:
        kind = "str | float | Iterable[str | float] | None"  # Such as SECONDS|all or LOW-HIGH.
    return f"{spec.name}: {kind} = {spec.default!r}"


def _docstring(function: Callable[..., Any]) -> str:
    lines = []
    for line in (inspect.getdoc(function) or "").replace("\\", "\\\\").splitlines():
        lines += textwrap.wrap(line, _WIDTH + 6, subsequent_indent="    ") or [""]
    return textwrap.indent('"""' + "\n".join(lines) + '\n"""', "    ")


def _definition(name: str, function: Callable[..., Any]) -> str:
    groups = option_groups(function)
    positional: list[str] = []
    keywords: list[str] = []
    for parameter in parameters_of(function):
        if parameter.name not in groups:
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            place = keywords if parameter.kind == parameter.KEYWORD_ONLY else positional
            place.append(f"{parameter.name}: {_type_text(parameter.annotation)}{default}")
    models = built_ins().all(Model)
    task = name if any(model.task == name for model in models) else Model.task
    names = [model.name for model in models if model.task == task and model.name.islower()]
    keywords += [_option_text(spec, names) for group in groups.values() for spec in fields(group)]
    returned = _type_text(inspect.signature(function).return_annotation)
    return f"def {name}({', '.join([*positional, '*', *keywords])},) -> {returned}:\n{_docstring(function)}\n"


def _re_export(name: str, module: str) -> str:
    return f"from mindflay.{module} import {name} as {name}"


def stubs() -> dict[Path, str]:
    """The text of each stub, before it is formatted."""
    homes: dict[str, str] = vars(mindflay)["_HOMES"]
    names = [*homes, *(record.function_name for record in built_ins().all(Analysis))]
    with_options = [name for name in names if hasattr(getattr(mindflay, name), "__signature__")]
    exports = sorted(_re_export(name, homes[name]) for name in names if name not in with_options)
    functions = [_definition(name, getattr(mindflay, name)) for name in sorted(with_options)]

    plugins = import_module("mindflay.plugins")
    records = {name: "plugins.hooks" if name == "hookimpl" else "plugins.records" for name in plugins.__all__}
    plugin_exports = sorted(_re_export(name, home) for name, home in (plugins._HOMES | records).items())
    folder = Path(__file__).parent
    return {
        folder.parent / "__init__.pyi": "\n".join([_NOTICE + _IMPORTS, *exports, _DEFINITIONS, *functions]),
        folder / "__init__.pyi": "\n".join([_NOTICE, *plugin_exports, ""]),
    }


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text, encoding="utf-8")
        subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", path], check=True)
