"""How names are compared, ordered and made from values."""

import re
from collections.abc import Iterable

STREAM_SUFFIX = ".mfs"


def is_time(dim: object) -> bool:
    """Whether a dimension holds times or lags, as ``train_time`` does."""
    return str(dim).endswith(("time", "lag"))


def natural_key(name: object) -> tuple[list[tuple[str, int]], str]:
    """Sort key under which ``run-2`` comes before ``run-10``."""
    pieces = re.findall(r"(\D*)(\d{0,18})", str(name).casefold())
    return [(text, int(digits or -1)) for text, digits in pieces], str(name)


def as_name(value: object) -> str:
    """Spell a label as text: 1.0 and 1 are both ``"1"``, and a missing value is empty."""
    if isinstance(value, bytes):
        return value.decode()
    if value is None or type(value).__name__ in ("NAType", "NaTType") or value != value:
        return ""
    text = str(value)
    return text.strip() if isinstance(value, str) else text.removesuffix(".0")


def first_distinct(namings: Iterable[list[str]]) -> list[str] | None:
    """The first way to name some things that gives each a name of its own."""
    return next((names for names in namings if all(names) and len(set(names)) == len(names)), None)


def match_name(wanted: str, names: Iterable[str]) -> str | None:
    """Find a name exactly or, failing that, the only one that differs just in letter case."""
    alike = [name for name in names if name.casefold() == wanted.casefold()]
    if wanted in alike:
        return wanted
    return alike[0] if len(set(alike)) == 1 else None
