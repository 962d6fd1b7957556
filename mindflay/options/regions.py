"""Regions of the brain that are given as objects, and not as files."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

from mindflay.errors import UsageError, listing
from mindflay.options.base import Names


def label_members(label: Any) -> Names:
    """The channel names of the vertices in MNE's ``Label`` or ``BiHemiLabel``."""
    halves = [label.lh, label.rh] if label.hemi == "both" else [label]
    return tuple(f"{half.hemi}.{number}" for half in halves for number in half.vertices.tolist())


def _members(region: Any) -> Names:
    if hasattr(region, "hemi"):
        return label_members(region)
    if isinstance(region, str) or not isinstance(region, Iterable):
        raise UsageError(f"A region is an MNE Label or a list of channel names, not {region!r}.")
    return tuple(map(str, region))


def _by_name(labels: list[Any]) -> dict[str, Any]:
    if not all(hasattr(label, "hemi") for label in labels):
        raise UsageError("regions takes paths, MNE Labels, or a dictionary of Labels or of lists of channel names.")
    names = [label.name or f"region {number}" for number, label in enumerate(labels, 1)]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise UsageError(f"Several labels are named {listing(repeated)}. Name them in a dictionary.")
    return dict(zip(names, labels, strict=True))


class RegionsInMemory(str):
    """The ``members`` of each region. Its text names its content, for history and cache keys."""

    members: dict[str, Names]

    @classmethod
    def of(cls, regions: Mapping[Any, Any]) -> Self:
        members = {str(name): _members(region) for name, region in regions.items()}
        digest = hashlib.sha256(repr(members).encode()).hexdigest()
        described = cls(f"<regions {digest[:16]}>")
        described.members = members
        return described


def as_regions(given: Any) -> str | None:
    """What ``regions=`` may be in Python, as the text of the option."""
    if given is None or isinstance(given, str):
        return given
    is_one = isinstance(given, os.PathLike) or not isinstance(given, Iterable)
    items = [given] if is_one else list(given)
    if not items:
        raise UsageError("regions is empty. Give at least one, or leave it out.")
    if isinstance(given, Mapping):
        return RegionsInMemory.of(given)
    if all(isinstance(item, str | os.PathLike) for item in items):
        paths = map(os.fspath, items)
        return ",".join(f'"{path}"' if "," in path else path for path in paths)
    return RegionsInMemory.of(_by_name(items))
