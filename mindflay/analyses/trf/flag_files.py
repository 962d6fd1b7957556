"""Telluride's spellings of the command line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mindflay.analyses.trf.telluride_options import plain_switches
from mindflay.errors import UsageError
from mindflay.io.safety import reading_file


def _with_flag_files(words: Iterable[str], within: tuple[Path, ...] = ()) -> Iterator[str]:
    """Replace ``--flagfile FILE`` by that file's lines, each of which is one word."""
    remaining = iter(words)
    for word in remaining:
        flag, _, value = word.partition("=")
        if flag != "--flagfile":
            yield word
            continue
        if not (name := value or next(remaining, "")):
            raise UsageError("--flagfile needs the name of a file, which has one --flag=value on each line.")
        if (path := Path(name).expanduser()).resolve() in within:
            raise UsageError(f"{path} includes itself through --flagfile. Remove that line.")
        with reading_file(path, "a file of flags"):
            lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
        flags = [line for line in lines if line and not line.startswith(("#", "//"))]
        yield from _with_flag_files(flags, (*within, path.resolve()))


def respell(words: list[str]) -> list[str]:
    """Turn the spellings that only Telluride's parser knows into ours."""
    return plain_switches(list(_with_flag_files(words)))
