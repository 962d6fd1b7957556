"""Account for all that came in: what is not used is listed, with the reason.

Code that reads or selects calls `leave_out` and `note` where it decides. Whoever loads or analyses a subject opens an
`Account` around that work, and stores it with the epochs or the result.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

log = logging.getLogger("mindflay")

WARNING_PREFIX = "Warning: "
"""Starts a note that casts doubt on the result."""

Kind = Literal["file", "event", "trial", "channel"]


@dataclass(frozen=True)
class LeftOut:
    """Things of one kind that are not used, for one reason. Trials and events are named by their number in the file."""

    kind: Kind
    names: tuple[str, ...]
    reason: str


@dataclass
class Account:
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_open_account: ContextVar[Account | None] = ContextVar("open_account", default=None)


@contextmanager
def accounting() -> Iterator[Account]:
    """Collect what `leave_out` and `note` are told in this thread."""
    account = Account()
    token = _open_account.set(account)
    try:
        yield account
    finally:
        _open_account.reset(token)


def announce(notes: Iterable[str]) -> None:
    """Log notes for the user, warnings as such."""
    for text in notes:
        level = logging.WARNING if text.startswith(WARNING_PREFIX) else logging.INFO
        log.log(level, "%s", text.removeprefix(WARNING_PREFIX))


def note(text: str, *, warning: bool = False) -> None:
    """Keep a remark for the result. Where no account is open, it is logged at once."""
    text = WARNING_PREFIX + text if warning else text
    if (account := _open_account.get()) is None:
        announce([text])
    else:
        account.notes.append(text)


def leave_out(kind: Kind, names: Iterable[object], reason: str) -> None:
    """List things that are not used. ``reason`` is a short phrase, such as ``marked as an artefact``."""
    entry = LeftOut(kind, tuple(map(str, names)), reason)
    account = _open_account.get()
    if entry.names and account is not None:
        account.left_out.append(entry)
