"""One way to find channels, for options, tables, montages and templates."""

import pytest

from mindflay.data.channel_names import channels_meant, find_rows
from mindflay.data.channels import Channels

CHANNELS = Channels.named(["Pz", "P3", "EOG", "VEOG", "M1", "G1"], ["eeg", "eeg", "eog", "eog", "mag", "grad"])


@pytest.mark.parametrize(
    ("entry", "names"),
    [("pz", ["Pz"]), ("eog", ["EOG"]), ("EEG", ["Pz", "P3"]), ("meg", ["M1", "G1"]), ("p*", ["Pz", "P3"]), ("X", [])],
)
def test_a_name_goes_before_a_type_and_a_type_before_a_pattern(entry, names):
    assert channels_meant(entry, CHANNELS) == names


def test_vendors_spellings_find_their_place():
    names = ["EEG FP1-REF", "Fp1-LE", "Cz..", "MLC11-4304", "MEG 0113", "E-002", "Fp1-Cz", "Cz-2"]
    listed = ["Cz", "Fp1", "MLC11", "MEG0113", "E-001"]
    assert find_rows(names, listed, may_share=True) == {0: 1, 1: 1, 2: 0, 3: 2, 4: 3}


def test_a_row_of_the_recordings_own_table_goes_to_the_closest_channel_alone():
    assert find_rows(["C3-REF", "C3", "EOG 1"], ["C3", "EEG 1"]) == {1: 0}
