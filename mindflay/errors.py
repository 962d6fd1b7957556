"""The errors that users see. A message names the input, the cause and the remedy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class MindflayError(Exception):
    """A failure that the user can act on, shown without a traceback."""

    exit_status = 1


class DataError(MindflayError, ValueError):
    """The data cannot be read, analysed or written."""


class UsageError(MindflayError, ValueError):
    """The options are wrong, whatever the data."""

    exit_status = 2


class PluginError(MindflayError):
    """A plugin broke its contract."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return (", ".join(texts[:limit]) or "none") + more


def unknown(what: str, given: object, choices: Iterable[object]) -> str:
    """Word the refusal of a name: what was given, the nearest match and the valid choices."""
    valid = [str(choice) for choice in choices]
    by_lower = {choice.lower(): choice for choice in valid}
    near = get_close_matches(str(given).lower(), by_lower, n=1, cutoff=0.75)
    hint = f" Did you mean '{by_lower[near[0]]}'?" if near else ""
    return f"There is no {what} '{given}'.{hint} Choose from: {listing(valid, 20)}."


@contextmanager
def about(source: object) -> Iterator[None]:
    """Put the file or subject in front of any user-facing error raised inside."""
    try:
        yield
    except MindflayError as error:
        if not str(error).startswith(f"{source}: "):
            error.args = (f"{source}: {error}",)
        raise
