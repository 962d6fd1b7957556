"""Read and write files so that failures are named and nothing is lost or half-written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mindflay.errors import DataError, MindflayError, UsageError, about

Identity = tuple[int, int]


@dataclass
class _Ledger:
    inputs: dict[Identity, str] = field(default_factory=dict)
    outputs: set[Identity] = field(default_factory=set)


# Set while a command runs. A Python program may read a file and save it again.
_ledgers: list[_Ledger] = []


def _identity(file: Path | str | int) -> Identity | None:
    with suppress(OSError, ValueError):
        status = os.stat(file)  # noqa: PTH116 - also takes a descriptor
        return status.st_dev, status.st_ino
    return None


def _replaces_input(name: object) -> UsageError:
    return UsageError(f"{name} is an input of this command, so it cannot be the output. Choose another name.")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Inside, no output may replace a file that was passed to `note_input`, under any name."""
    _ledgers.append(_Ledger())
    try:
        yield
    finally:
        _ledgers.pop()


def note_input(file: Path | str | int) -> None:
    """Record a file, or a descriptor, as an input of the running command."""
    if _ledgers and (identity := _identity(file)):
        if identity in _ledgers[-1].outputs:
            raise _replaces_input("The file on standard input" if isinstance(file, int) else file)
        _ledgers[-1].inputs[identity] = "" if isinstance(file, int) else str(Path(file).absolute())


def noted_inputs() -> list[str]:
    """The running command's input files, which the stream passes on so that later commands spare them too."""
    return [path for ledger in _ledgers for path in ledger.inputs.values() if path]


def check_output(path: Path) -> None:
    """Refuse an output that cannot be written or would replace an input. Call it before the work starts."""
    if path.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(f"{path} is a folder or a device. Name a file to write.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise DataError(f"{path}: {folder} is not a folder that you can write to. Choose another place.")
    if _ledgers and (identity := _identity(path)):
        if identity in _ledgers[-1].inputs:
            raise _replaces_input(path)
        _ledgers[-1].outputs.add(identity)


@contextmanager
def reading_file(path: Path, what: str) -> Iterator[None]:
    """Wrap the reading of a file, so that whatever a library raises names the file and its expected format."""
    note_input(path)
    with about(path):
        try:
            if path.is_file() and not path.stat().st_size:
                raise DataError("The file is empty. Copy or export it again.")
            yield
        except (MindflayError, MemoryError):
            raise
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise DataError(f"It cannot be opened ({error}). Check the path and its permissions.") from error
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise DataError(
                f"It cannot be read as {what} ({cause}). If it is cut short or damaged, copy or export it again."
            ) from error


class Staging:
    """Output files that wait in temporary folders beside their destinations."""

    def __init__(self) -> None:
        self.folders: dict[Path, tempfile.TemporaryDirectory[str]] = {}

    def path_for(self, destination: Path) -> Path:
        """Where to write for now. The name is kept, so files that refer to each other stay valid."""
        check_output(destination)
        final = destination.resolve()
        if final.parent not in self.folders:
            existing = next(parent for parent in final.parents if parent.exists())
            self.folders[final.parent] = tempfile.TemporaryDirectory(prefix=".mindflay-", dir=existing)
        return Path(self.folders[final.parent].name) / final.name

    def commit(self) -> None:
        moves = [
            (file, parent / file.name)
            for parent, folder in self.folders.items()
            for file in Path(folder.name).iterdir()
        ]
        for _, final in moves:
            check_output(final)
        for file, final in moves:
            final.parent.mkdir(parents=True, exist_ok=True)
            file.replace(final)


@contextmanager
def staging(name: object) -> Iterator[Staging]:
    """Write several files, all or none. ``name`` stands for them in messages."""
    stage = Staging()
    try:
        yield stage
        stage.commit()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DataError(f"{name} cannot be written ({cause}). Free some space or choose another place.") from error
    finally:
        for folder in stage.folders.values():
            folder.cleanup()


@contextmanager
def writing_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to ``path`` if the block succeeds."""
    with staging(path) as stage:
        yield stage.path_for(path)
