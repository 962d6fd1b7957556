"""Find channels: those that an option names, and those that a table, a montage or a template lists."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from mindflay.data.channels import Channels
from mindflay.data.names import match_name

_TYPE_PREFIX = re.compile(r"^(eeg|seeg|ecog|dbs|eog|ecg|emg|bio|resp|temp|misc|sao2|stim) +", re.IGNORECASE)
_SITE_AFFIXES = re.compile(r"^eeg[ _-]*(?=[a-z])|[ _-](ref|le|avg)$|(?<=\d)-\d{3,}$")


def channels_of_type(entry: str, channels: Channels) -> list[str]:
    """The channels of a type, in any letter case. ``meg`` stands for both kinds of MEG sensor."""
    if kind := match_name(entry, channels.types):
        return channels.of_type(kind)
    return channels.of_type("mag", "grad") if entry.lower() == "meg" else []


def channels_meant(entry: str, channels: Channels) -> list[str]:
    """The channel with this name, else those of this type, else those that fit it as a pattern such as ``P*``."""
    if name := match_name(entry, channels.names):
        return [name]
    if typed := channels_of_type(entry, channels):
        return typed
    return [name for name in channels.names if fnmatchcase(name.lower(), entry.lower())]


def _plain(name: str) -> str:
    return re.sub(r"\s", "", name).casefold()


def _without_type(name: str) -> str:
    """MNE takes the type off an EDF label such as ``EEG F3``."""
    return _plain(_TYPE_PREFIX.sub("", name))


def _site(name: str) -> str:
    """The clinical ``EEG FP1-REF`` and ``Fp1.`` are ``fp1``, and CTF's ``MLC11-4304`` is ``mlc11``."""
    return _plain(_SITE_AFFIXES.sub("", name.casefold().strip(" .")))


def _without_number(name: str) -> str:
    """MNE numbers names that repeat."""
    return _plain(re.sub(r"-\d+$", "", name))


# How a channel's name and a listed one are spelled for comparison, the strictest first.
_Spellings = tuple[Callable[[str], str], Callable[[str], str]]
_SPELLINGS: list[_Spellings] = [(str, str), (_plain, _plain), (_plain, _without_type), (_without_type, _plain)]
_REPEATED: _Spellings = (_without_number, _without_type)


def find_rows(names: Sequence[str], listed: Sequence[str], *, may_share: bool = False) -> dict[int, int]:
    """The index in ``listed`` for the index of each channel's name that is there. The closest spelling wins.

    A recording's own table has one row for each channel. Channels ``may_share`` a row of a montage or a template,
    as ``C3-REF`` and ``C3-LE`` share a place.
    """
    row_of: dict[int, int] = {}
    spellings = _SPELLINGS if may_share else [*_SPELLINGS, _REPEATED]
    for spell_name, spell_listed in (*spellings, (_site, _site)):
        taken = set() if may_share else set(row_of.values())
        free = defaultdict(list)
        for row, name in enumerate(listed):
            if row not in taken:
                free[spell_listed(name)].append(row)
        for index, name in enumerate(names):
            if index not in row_of and (rows := free[spell_name(name)]):
                row_of[index] = rows[0] if may_share else rows.pop(0)
    return dict(sorted(row_of.items()))
