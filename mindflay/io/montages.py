"""MNE's standard electrode montages."""

import mne

from mindflay.epochs import Channels
from mindflay.errors import UsageError, unknown
from mindflay.io.mne_objects import channels_from_info, quiet_mne


def standard_channels(name: str) -> Channels:
    """The electrodes of a standard montage, in head coordinates."""
    with quiet_mne():
        try:
            montage = mne.channels.make_standard_montage(name)
        except ValueError as error:
            raise UsageError(unknown("montage", name, mne.channels.get_builtin_montages())) from error
        return channels_from_info(mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage))
