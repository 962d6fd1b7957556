"""The tables that BIDS keeps beside a continuous recording."""

import re
from dataclasses import replace
from pathlib import Path

from mindflay.channels import standard_type
from mindflay.epochs import Epochs
from mindflay.names import as_name


def _entities(name: str) -> set[str]:
    return set(re.findall(r"[a-z]+-[^\W_]+(?=_)", name))


def sidecar(recording: Path, kind: str) -> Path | None:
    """The ``_<kind>.tsv`` that is named after a recording or, in a BIDS dataset, the nearest that it inherits."""
    stem = Path(recording.name.removesuffix(".gz")).stem
    for base in (stem, re.sub(r"(_split-\d+)?[-_](i?eeg|meg|raw)$", "", stem)):
        if (path := recording.with_name(f"{base}_{kind}.tsv")).is_file():
            return path
    folders = recording.absolute().parents[:4]
    depth = next((i for i, folder in enumerate(folders) if (folder / "dataset_description.json").is_file()), -1)
    for folder in folders[: depth + 1]:
        tables = [path for path in sorted(folder.glob(f"*_{kind}.tsv")) if _entities(path.name)]
        if fitting := [path for path in tables if _entities(path.name) <= _entities(recording.name)]:
            return max(fitting, key=lambda path: len(_entities(path.name)))
    return None


def with_channel_table(epochs: Epochs, path: Path) -> Epochs:
    """Take channel types and bad channels from a ``channels.tsv``."""
    from mindflay.io.tables import find_column, read_table

    table, channels = read_table(path), epochs.channels
    names, kinds, states = (
        list(map(as_name, table[column])) if (column := find_column(table, name)) else [""] * len(table)
        for name in ("name", "type", "status")
    )
    stated = dict(zip(names, map(standard_type, kinds), strict=True))
    bads = {name for name, state in zip(names, states, strict=True) if state.lower() == "bad"} & set(channels.names)
    types = tuple(stated.get(name) or kind for name, kind in zip(channels.names, channels.types, strict=True))
    return replace(epochs, channels=replace(channels, types=types, bads=channels.bads | bads))


def bad_channels(recording: Path) -> frozenset[str]:
    """The names that the recording's ``channels.tsv`` marks as bad. Readers need them before they project."""
    from mindflay.io.tables import find_column, read_table

    if not (path := sidecar(recording, "channels")):
        return frozenset()
    table = read_table(path)
    name, status = find_column(table, "name"), find_column(table, "status")
    if not (name and status):
        return frozenset()
    return frozenset(map(as_name, table[name][table[status].map(as_name).str.lower() == "bad"]))
