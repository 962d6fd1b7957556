"""Match subjects by name: those to leave out, and their groups and covariates in a participants table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mindflay.analyses.group.options import Hypothesis
from mindflay.analyses.group.sample import OBSERVATION, Sample
from mindflay.data.accounts import leave_out
from mindflay.data.names import as_name, label_key, match_name, matching, natural_key
from mindflay.errors import DataError, UsageError, about, listing, unknown

_NO_VALUE = ("", "NA")
"""R writes a missing value as NA."""


def with_common_names(results: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """Spell each subject as the first result that has it does, so that ``sub-07`` and ``7`` are one person."""
    known: list[str] = []
    renamed = []
    for result in results:
        if OBSERVATION not in result.dims:
            renamed.append(result)
            continue
        own = [as_name(name) for name in result[OBSERVATION].values]
        found = [matching(name, known) for name in own]
        common = [known[rows[0]] if len(rows) == 1 else name for name, rows in zip(own, found, strict=True)]
        if common == own or len(set(common)) < len(own):
            common = own
        else:
            result = result.assign_coords({OBSERVATION: np.array(common, dtype=object)})
        renamed.append(result)
        known += [name for name in common if name not in known]
    return renamed


def without_excluded(sets: dict[str, xr.Dataset], exclude: Sequence[str]) -> dict[str, xr.Dataset]:
    names = {label: list(result[OBSERVATION].values) for label, result in sets.items()}
    everyone = list(dict.fromkeys(name for own in names.values() for name in own))
    dropped = set()
    for wanted in exclude:
        qualified = {(label, name) for label, own in names.items() for name in own if wanted == f"{label}: {name}"}
        found = qualified or {(label, everyone[i]) for label in sets for i in matching(wanted, everyone)}
        if not found:
            raise UsageError(unknown("subject", wanted, everyone))
        dropped |= found
    kept = {label: [(label, name) not in dropped for name in own] for label, own in names.items()}
    if not all(map(any, kept.values())):
        raise UsageError("--exclude leaves an input without subjects. Name fewer.")
    for label, own in names.items():
        prefix = f"{label}: " if len(sets) > 1 else ""
        leave_out("subject", [prefix + name for name in own if (label, name) in dropped], "--exclude")
    return {label: result.isel({OBSERVATION: kept[label]}) for label, result in sets.items()} if exclude else sets


def _from_table(hypothesis: Hypothesis, wanted: str, subjects: Sequence[str]) -> list[Any]:
    from mindflay.io.tables.reading import find_column, is_percentages, numbers_in, read_table
    from mindflay.io.tables.scores import SUBJECT_COLUMNS

    table = read_table(hypothesis.participants or "")
    with about(hypothesis.participants):
        if (name := find_column(table, wanted)) is None:
            raise DataError(unknown("column", wanted, table.columns))
        if hypothesis.covariate and is_percentages(table[name]):
            table[name] = numbers_in(table, name)
        listed = [as_name(value) for value in table[find_column(table, *SUBJECT_COLUMNS) or table.columns[0]]]
        rows = {subject: matching(subject, listed) for subject in subjects}
        if absent := [subject for subject, found in rows.items() if not found]:
            raise DataError(
                f"It has no row for {listing(absent)}; its subjects are {listing(listed, 4)}. "
                "Add the rows, or leave those subjects out with --exclude."
            )
        if unclear := [subject for subject, found in rows.items() if table[name].iloc[found].nunique() > 1]:
            raise DataError(f"It gives {listing(unclear)} more than one {name}. Keep one row for each subject.")
    return [table[name].iloc[found[0]] for found in rows.values()]


def _with_covariate(sample: Sample, name: str, values: list[Any]) -> Sample:
    numbers = pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    if odd := [
        f"{who} has '{value}'"
        for who, value, x in zip(sample.names, values, numbers, strict=True)
        if not np.isfinite(x)
    ]:
        raise DataError(f"The covariate '{name}' must be a number, but {listing(odd, 3)}. For categories, use --group.")
    data = sample.data.assign_coords(covariate=(OBSERVATION, numbers, {"long_name": name}))
    return replace(sample, data=data, covariate=name)


def _with_groups(sample: Sample, name: str, values: list[Any], compare: Sequence[str]) -> Sample:
    spellings: dict[str, str] = {}
    labels = np.array([spellings.setdefault(label_key(x), as_name(x)) for x in values], dtype=object)
    present = sorted(spellings.values(), key=natural_key)
    if absent := [wanted for wanted in compare if not matching(wanted, present)]:
        raise UsageError(unknown("group", absent[0], present))
    groups = list(dict.fromkeys(present[matching(wanted, present)[0]] for wanted in compare)) or present
    if len(groups) < 2:
        raise DataError(f"There is only the group '{groups[0]}' in '{name}'. Compare two or more.")
    sample = replace(sample, data=sample.data.assign_coords(group=(OBSERVATION, labels)), groups=tuple(groups))
    kept = np.isin(labels, groups)
    others = [subject for subject, keep in zip(sample.names, kept, strict=True) if not keep]
    leave_out("subject", others, "in other groups")
    return sample.take(kept) if others else sample


def with_second_factor(sample: Sample, hypothesis: Hypothesis) -> Sample:
    """Add the subjects' groups or covariate. Two conditions within subjects become their difference."""
    name = hypothesis.group or hypothesis.covariate
    if not name:
        return sample
    traits = [str(key) for key, coord in sample.data.coords.items() if coord.dims == (OBSERVATION,)]
    if hypothesis.participants:
        values = _from_table(hypothesis, name, sample.names)
    elif trait := match_name(name, traits):
        values = list(sample.data[trait].values)
    else:
        raise UsageError(f"The inputs do not hold '{name}'. Give the table that does with --participants.")
    if blank := [subject for subject, value in zip(sample.names, values, strict=True) if as_name(value) in _NO_VALUE]:
        raise DataError(f"There is no {name} for {listing(blank)}. Fill it in, or leave them out with --exclude.")
    if hypothesis.covariate:
        return _with_covariate(sample.differenced(), name, values)
    return _with_groups(sample.differenced(), name, values, hypothesis.compare)
