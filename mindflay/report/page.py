"""The report: one HTML page with no scripts, and nothing outside it."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path

import xarray as xr

from mindflay.data.accounts import LeftOut
from mindflay.data.results import QUALITIES, account_of, lines
from mindflay.report import tables
from mindflay.report.checks import Check, checks, checks_between, has_counts
from mindflay.report.history import Step, shell_lines
from mindflay.report.methods import led_to, methods
from mindflay.report.references import cited_in
from mindflay.viz.curves import curve_panel
from mindflay.viz.details import count_panel
from mindflay.viz.figures import main_variable
from mindflay.viz.measures import measure_of
from mindflay.viz.options import Content
from mindflay.viz.page import Panel, compose, render

_MAP_DPI = 200
_QUALITIES = {"noise": "Noise, as the trial-to-trial SD", "signal": "Signal, as the SD of class means"}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; max-width: 58rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: .2rem } h2 { margin-top: 2.4rem; border-bottom: 1px solid #ccc }
nav a { margin-right: 1rem } a { color: #0072b2 }
figure { margin: 1.2rem 0; break-inside: avoid } img { display: block; max-width: 100%; margin: 0 auto .4rem }
figcaption, caption, footer { font-size: .87rem; color: #444; text-align: left }
.scroll { overflow-x: auto; margin: 1rem 0 } table { border-collapse: collapse; font-size: .87rem; min-width: 60% }
th, td { padding: .25rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid #e2e2e2 }
th { border-bottom-color: #777; vertical-align: bottom } td { font-variant-numeric: tabular-nums }
.checks td:nth-child(-n+2) { white-space: nowrap } .checks td:first-child { font-weight: 600 }
tr.ok td:first-child { color: #0072b2 } tr.caution { background: #fdf0e6 } tr.caution td:first-child { color: #a84a00 }
pre { background: #f5f5f5; padding: .7rem; white-space: pre-wrap; font-size: .85rem }
.references p { padding-left: 2rem; text-indent: -2rem; margin: .4rem 0; font-size: .9rem }
footer { margin: 2.4rem 0 }
"""


def _text(tag: str, text: object) -> str:
    """All words of the page pass through here, so that none can be read as markup."""
    return f"<{tag}>{escape(str(text))}</{tag}>"


def _figure(panels: Sequence[Panel]) -> str:
    figure = compose(panels)
    image, caption = b64encode(render(figure, "svg", _MAP_DPI)).decode(), figure.get_label()
    source, width = f"data:image/svg+xml;base64,{image}", round(124 * figure.get_figwidth())
    tag = f'<img src="{source}" width="{width}" alt="{escape(str(caption))}">'
    return f"<figure>{tag}{_text('figcaption', caption)}</figure>"


def _row(cells: Iterable[str], tag: str = "td", style: str = "") -> str:
    return f'<tr class="{style}">{"".join(_text(tag, cell) for cell in cells)}</tr>'


def _table(table: tables.Table) -> str:
    body = "\n".join([_text("caption", table.caption), _row(table.header, "th"), *map(_row, table.rows)])
    return f'<div class="scroll"><table>{body}</table></div>'


def _checks(found: Sequence[Check]) -> str:
    rows = "\n".join(_row([check.verdict, check.topic, check.finding], style=check.verdict) for check in found)
    return f'<div class="scroll"><table class="checks">{rows}</table></div>' if found else ""


def _heading(name: str, result: xr.Dataset) -> str:
    return _text("h3", f"{name} ({result.attrs.get('analysis', 'result')})") if name else ""


def _findings(results: dict[str, xr.Dataset], panels: Sequence[Panel]) -> Iterator[str]:
    yield _figure(panels)
    for name, result in results.items():
        parts = [_text("p", result.attrs["sentence"])] if "sentence" in result.attrs else []
        if parts := parts + [_table(table) for table in tables.tables(result)]:
            yield from (_heading(name, result), *parts)


def _without_copies(results: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """A test carries the counts and noise of what it tested, which are told once if that is here too."""
    return {
        name: result.drop_vars(QUALITIES, errors="ignore").assign_attrs(tested_analysis="")
        if any(led_to(other, result) and has_counts(other) for other in results.values())
        else result
        for name, result in results.items()
    }


def _confound_panels(results: dict[str, xr.Dataset], content: Content) -> Iterator[Panel]:
    for name, result in results.items():
        if has_counts(result) and result["n_trials"].ndim == 2 and main_variable(result) != "n_trials":
            yield count_panel(result, name)
    for variable, words in _QUALITIES.items():
        measures = [measure_of(result, variable, name) for name, result in results.items() if variable in result]
        curves = [measure for measure in measures if measure.dims == ["time"] and measure.data.sizes["time"] > 1]
        for unit in dict.fromkeys(curve.unit for curve in curves):
            yield curve_panel([curve for curve in curves if curve.unit == unit], replace(content, limits=()), words)


def _confounds(results: dict[str, xr.Dataset], content: Content) -> Iterator[str]:
    yield _checks(list(checks_between(results)))
    for name, result in results.items():
        yield _heading(name, result)
        yield _checks(list(checks(result))) or _text("p", "This result stores nothing to check.")
    if panels := list(_confound_panels(results, content)):
        yield _figure(panels)


def _left_out(results: dict[str, xr.Dataset]) -> Iterator[str]:
    """A list that is part of a longer one, as when one result led to another, is given once."""
    entries = {name: account_of(result).left_out for name, result in results.items()}
    shown: list[set[LeftOut]] = []
    for name in sorted(entries, key=lambda name: -len(entries[name])):
        if entries[name] and not any(set(entries[name]) <= earlier for earlier in shown):
            shown.append(set(entries[name]))
            yield _heading(name, results[name]) if len(results) > 1 else ""
            yield _table(tables.left_out_table(entries[name]))
    if not shown:
        yield _text("p", "No subject, file, event, trial or channel is listed as left out.")


def _methods(results: dict[str, xr.Dataset]) -> Iterator[str]:
    """One paragraph for each pipeline: a result that led to another is told as part of it."""
    paragraphs = {
        name: methods(result, [other for other in results.values() if led_to(other, result)])
        for name, result in results.items()
        if not any(led_to(result, other) for other in results.values())
    }
    for name, paragraph in paragraphs.items():
        yield _heading(name, results[name]) if len(paragraphs) > 1 else ""
        yield _text("p", paragraph or "This result records no history.")
    if references := cited_in(" ".join(paragraphs.values())):
        yield _text("h3", "References")
        yield f'<div class="references">{"".join(_text("p", reference) for reference in references)}</div>'


def _commands(results: dict[str, xr.Dataset], own_command: str) -> Iterator[str]:
    commands = []
    for name, result in results.items():
        steps = [Step.of(line) for line in lines(result, "history")]
        is_result = "format_version" in result.attrs
        output = result.encoding.get("source") or f"{Path(name).name or 'result'}.{'nc' if is_result else 'mfs'}"
        commands += shell_lines(steps, output)
    yield _text("pre", "\n".join(dict.fromkeys([*commands, *filter(None, [own_command])])) or "# None are recorded.")


def page(results: dict[str, xr.Dataset], panels: Sequence[Panel], content: Content, own_command: str) -> str:
    """``results`` are whole, whatever part ``panels`` show. ``own_command`` makes this report, and may be empty."""
    distinct = _without_copies(results)
    sections = {
        "Results": _findings(distinct, panels),
        "Checks": _confounds(distinct, content),
        "Omissions": _left_out(results),
        "Methods": _methods(results),
        "Commands": _commands(results, own_command),
    }
    versions = dict.fromkeys(
        f"{package} {version}"
        for result in results.values()
        for package, version in json.loads(result.attrs.get("versions", "{}")).items()
    )
    title = content.title or "mindflay report"
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">',
        f"{_text('title', title)}<style>{_STYLE}</style></head><body>{_text('h1', title)}",
        "<nav>" + "".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections) + "</nav>",
        *(part for name, body in sections.items() for part in (f'<h2 id="{name.lower()}">{name}</h2>', *body)),
        _text("footer", f"Computed with {', '.join(versions)}.") if versions else "",
        "</body></html>\n",
    ]
    return "\n".join(filter(None, parts))
