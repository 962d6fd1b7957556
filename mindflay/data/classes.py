"""What the entries of ``--classes`` mean: a label, some of its tags, or a pool such as ``face=a+b``."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from mindflay.data.names import match_name
from mindflay.errors import DataError, UsageError, listing, unknown


class TrialClass(NamedTuple):
    name: str
    labels: list[str]


class Labels(NamedTuple):
    """The distinct labels of some trials. An average's whole name does not also mean those that have it as a tag."""

    present: Sequence[str]
    are_averages: bool = False

    def meant_by(self, wanted: str) -> list[str]:
        """The labels that have all the ``/``-separated tags of ``wanted``, in its own letter case if any do."""
        if self.are_averages and (whole := match_name(wanted, self.present)):
            return [whole]
        for spell in (str, str.casefold):
            tags = set(spell(wanted).split("/"))
            if found := [label for label in self.present if tags <= set(spell(label).split("/"))]:
                return found
        return []

    def matching_pattern(self, pattern: str) -> list[str]:
        return [label for label in self.present if fnmatchcase(label.casefold(), pattern.casefold())]


def _pooled(entry: str, labels: Labels, may_lack_members: bool) -> list[str]:
    """The labels behind the ``=`` of an entry. A label may hold ``+``, so neighbouring pieces are tried joined too."""
    members = entry.partition("=")[2]
    if " + " in members:
        pieces = members.split(" + ")
        most_joined = 1
    else:
        pieces = members.split("+")
        most_joined = 1 + max(label.count("+") for label in labels.present)
    pooled = []
    n_readings = [0] * len(pieces)
    for start in range(len(pieces)):
        for stop in range(start + 1, min(start + most_joined, len(pieces)) + 1):
            member = "+".join(pieces[start:stop]).strip()
            if found := labels.meant_by(member) or labels.matching_pattern(member):
                pooled += found
                n_readings[start:stop] = [count + 1 for count in n_readings[start:stop]]
    if max(n_readings) > 1:
        raise UsageError(
            f"'{entry}' can be read in two ways, since labels hold a +. Put spaces around each + that joins two "
            "labels, or give a single label without NAME=."
        )
    if not pooled or (0 in n_readings and not may_lack_members):
        missing = pieces[n_readings.index(0)].strip()
        remedy = "If only some subjects have it, pool by a pattern, such as face=face*."
        raise DataError(f"In '{entry}': {unknown('label', missing, labels.present)} {remedy}")
    return pooled


def read_class(entry: str, labels: Labels, *, may_lack_members: bool = False) -> TrialClass:
    """An entry that matches labels as it stands is never taken for a pool, whatever characters it holds."""
    if found := labels.meant_by(entry):
        return TrialClass(entry, found)
    name, equals, _ = entry.partition("=")
    # Among labels such as load=2, the entry load=5 is a label that these trials lack.
    looks_like_label = any(label.startswith(f"{name}=") for label in labels.present)
    if equals and name.strip() and not looks_like_label:
        return TrialClass(name.strip(), _pooled(entry, labels, may_lack_members))
    hint = f" To pool labels, name the class: NAME={entry.lstrip('=')}." if "+" in entry else ""
    raise DataError(unknown("class", entry, labels.present) + hint)


def class_of_each_label(classes: Sequence[TrialClass]) -> dict[str, int]:
    """The index of each label's class. Classes must differ in their names, and share no label."""
    names = [each.name for each in classes]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"Two classes are named {listing(repeated)}. Name each once, and pool with +.")
    class_of: dict[str, int] = {}
    for index, each in enumerate(classes):
        for label in each.labels:
            if class_of.setdefault(label, index) != index:
                raise UsageError(
                    f"Trials labelled '{label}' belong to both '{names[class_of[label]]}' and '{each.name}'. "
                    "Choose classes that do not overlap."
                )
    return class_of


def with_definitions(names: Sequence[str], entries: Sequence[str]) -> tuple[str, ...]:
    """``names``, with the entry ``face=a+b`` in place of ``face`` where ``entries`` have such a pool."""
    pools = {entry.partition("=")[0].strip(): entry for entry in entries if "=" in entry}
    return tuple(name if name in entries else pools.get(name, name) for name in names)
