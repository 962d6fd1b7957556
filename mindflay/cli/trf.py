"""``mindflay trf``."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from mindflay.analyses.trf.options import Attention, Fields, Regression, Saving, Training, Validation
from mindflay.analyses.trf.telluride_options import Telluride, plain_switches
from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import ResultOutput
from mindflay.errors import UsageError
from mindflay.io.safety import reading_file
from mindflay.options import Computing, Distributing, Reading

if TYPE_CHECKING:
    import xarray as xr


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


def _subject_row(one: "xr.Dataset") -> dict[str, str]:
    import numpy as np

    row, score = {"Subject": str(one["subject"].item())}, one["score"].dropna("output")
    row["r"] = f"{float(score.mean()):.3f}" if score.size else "none"
    if score.size > 1:
        row["Best output"] = f"{score.idxmax().item()} ({float(score.max()):.3f})"
    if "linear_score" in one:
        row["Ridge's r"] = f"{float(one['linear_score'].mean()):.3f}"
    if "null" in one:
        null = one["null"].mean("output").values
        row["Null"] = f"{null.mean():.3f} ± {null.std():.3f}"
        row["p"] = f"{(1 + np.sum(null >= float(score.mean()))) / (1 + len(null)):.3g}"
    if "penalty" in one:
        row[one["penalty"].attrs["long_name"]] = ", ".join(f"{x:.3g}" for x in one["penalty"].values.ravel())
    if "weights" in one:
        name, lags = "pattern" if "pattern" in one else "weights", one["lag"]
        size = np.sqrt(np.nanmean(one[name].values ** 2, axis=(1, 2)))
        heading = f"{name.capitalize()}, {lags.values[0]:.3g} to {lags.values[-1]:.3g} {lags.attrs['units']}"
        row[heading] = f"{terminal.sparkline(size, low=0, width=28)} peak {lags.values[size.argmax()]:.3g}"
    return row


def _show_attention(result: "xr.Dataset") -> None:
    rows = [
        [f"{window:g}", *(f"{value:.1%}" for value in at["accuracy"].mean("subject").values), f"{d_prime:.2f}", count]
        for window in result["window"].values
        for at in [result.sel(window=window)]
        for d_prime, count in [(float(at["d_prime"].mean()), int(at["n_windows"].sum()))]
        if count
    ]
    columns = [f"Window ({result['window'].attrs['units']})", *result["rule"].values, "d′", "Windows"]
    terminal.show_table(columns, rows, "Attention, mean over subjects (state-space is a hidden Markov filter)")


def summarise(result: "xr.Dataset") -> None:
    if "frames" in result:
        rows = zip(result["file"].values, result["frames"].values, strict=True)
        terminal.show_table(("File", "Frames"), rows, "These files are intact")
        return
    subjects = [_subject_row(result.isel(subject=index)) for index in range(result.sizes["subject"])]
    columns = list(dict.fromkeys(column for row in subjects for column in row))
    title = f"{result.attrs['direction'].capitalize()} {result.attrs['model']} model"
    terminal.show_table(columns, ([row.get(column, "") for column in columns] for row in subjects), title)
    if "accuracy" in result:
        _show_attention(result)


def run(
    inputs: Inputs = None,
    *,
    fields: Fields,
    regression: Regression,
    validation: Validation,
    training: Training,
    attention: Attention,
    saving: Saving,
    flags: Telluride,
    reading: Reading,
    computing: Computing,
    running: Distributing,
    output: ResultOutput,
) -> None:
    """Fit forward and backward stimulus-response models, and decode attention.

    Scores come from nested cross-validation, and no stimulus is on both sides of a split. The weights of all subjects
    have one penalty.

    Example: `mindflay trf recordings/ --stimulus envelope --response eeg --direction backward --sfreq 64 --tmax 0.25`
    """
    from mindflay.analyses.trf.trf import trf

    if output.output and saving.save_model and output.output.resolve() == saving.save_model.resolve():
        raise UsageError("--save-model and --output name the same file. Give each its own.")
    groups = (fields, regression, validation, training, attention, saving, flags, reading, computing, running)
    output.deliver(trf(inputs, *groups), summarise)
