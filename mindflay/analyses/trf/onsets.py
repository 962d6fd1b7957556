"""The events that `event_search` has left among a recording's markers."""

from dataclasses import replace

import pandas as pd

from mindflay.data.epochs import Epochs, marker_table

NUMBER = "event_number"
"""Column of the markers: an event's row in its source. It is NaN for a bad stretch or a break."""


def wanted_events(epochs: Epochs) -> pd.DataFrame:
    """The markers that are events, in the order of recording and time."""
    markers = epochs.markers
    if markers is None or NUMBER not in markers:
        return marker_table([], [], []).assign(**{NUMBER: 0})
    return markers.dropna(subset=NUMBER).sort_values(["recording", "time"], kind="stable").reset_index(drop=True)


def only_marks(epochs: Epochs) -> Epochs:
    """The recordings without their events, one of which could be called ``bad``."""
    markers = epochs.markers
    return (
        epochs if markers is None or NUMBER not in markers else replace(epochs, markers=markers[markers[NUMBER].isna()])
    )
