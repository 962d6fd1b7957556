"""Pair the trials of a stimulus file with the response's: by name, or by order where that cannot be wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mindflay.analyses.trf.files import file_stem
from mindflay.compute.arrays import Indices, Mask
from mindflay.data.accounts import note
from mindflay.data.epochs import Epochs
from mindflay.data.names import label_key
from mindflay.errors import DataError, listing

_FILE = "file name"
_REMEDY = (
    "Name each trial's file, as in --stimulus-file 'sounds/{event}.npz'. If every subject heard the stimuli in "
    "their stored order, give --in-order."
)


def _keys(epochs: Epochs) -> dict[str, pd.Series]:
    stems = epochs.trials["file"].map(file_stem)
    table = epochs.table.drop(columns="subject").assign(**{_FILE: stems})
    return {str(name): values.map(label_key) for name, values in table.items()}


def _by_name(epochs: Epochs, stimuli: Epochs, used: Mask) -> Iterator[tuple[str, pd.Series, Indices]]:
    """For each column that holds names of the stimuli: its name, its values and their stimuli, or −1 for none."""
    for theirs, names in _keys(stimuli).items():
        if not names.is_unique or (names == "").any():
            continue
        # Any two columns of small numbers would match by chance.
        are_numbers = pd.to_numeric(names, errors="coerce").notna().all()
        for ours, values in _keys(epochs).items():
            is_comparable = not are_numbers or ours == theirs or {ours, theirs} == {"event", _FILE}
            partners = pd.Index(names).get_indexer(values)
            if is_comparable and (partners[used] >= 0).any():
                yield ours, values, partners


def _lengths_prove_order(epochs: Epochs, stimuli: Epochs) -> bool:
    """Whether each trial is far nearer in length to the stimulus in its place than to any other."""
    ours, theirs = (each.trials["length"].to_numpy() / (each.sfreq or 1) for each in (epochs, stimuli))
    distances = np.abs(ours[:, None] - theirs)
    others = np.where(np.eye(len(ours), dtype=bool), np.inf, distances)
    return bool((others.min(axis=1) > 2 * distances.diagonal()).all())


def partners_of(epochs: Epochs, stimuli: Epochs, used: Mask, *, in_order: bool, are_own: bool) -> Indices:
    """Each trial's stimulus. Stimuli that ``are_own`` were stored for this subject, and so in its order."""
    if len(stimuli) == 1:
        return np.zeros(len(epochs), np.intp)
    named = [] if in_order else list(_by_name(epochs, stimuli, used))
    if complete := [(column, partners) for column, _, partners in named if (partners[used] >= 0).all()]:
        if len({partners[used].tobytes() for _, partners in complete}) > 1:
            columns = listing(dict.fromkeys(column for column, _ in complete))
            raise DataError(f"The columns {columns} pair stimuli with different trials. {_REMEDY}")
        note(f"Stimuli are paired with trials by their {complete[0][0]}.")
        return np.maximum(complete[0][1], 0)
    if named:
        column, values, partners = named[0]
        lacking = listing(dict.fromkeys(values[used & (partners < 0)].replace("", "none")), 4)
        raise DataError(f"No stimulus has the {column} {lacking}. Add it, or leave those trials out with --where.")
    if len(stimuli) != len(epochs):
        raise DataError(
            f"The stimulus has {len(stimuli)} trials and the response {len(epochs)}. Give one for each, or one for all."
        )
    if not (in_order or are_own or _lengths_prove_order(epochs, stimuli)):
        raise DataError(f"Neither names nor lengths tell which stimulus goes with which trial. {_REMEDY}")
    return np.arange(len(epochs))
