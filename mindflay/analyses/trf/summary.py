"""The terminal summary of stimulus-response models."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from mindflay.data.summaries import Item, Table, sparkline


def _subject_row(one: xr.Dataset) -> dict[str, str]:
    row = {"Subject": str(one["subject"].item())}
    score = one["score"].dropna("output")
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
        name = "pattern" if "pattern" in one else "weights"
        lags = one["lag"]
        size = np.sqrt(np.nanmean(one[name].values ** 2, axis=(1, 2)))
        heading = f"{name.capitalize()}, {lags.values[0]:.3g} to {lags.values[-1]:.3g} {lags.attrs['units']}"
        row[heading] = f"{sparkline(size, low=0, width=28)} peak {lags.values[size.argmax()]:.3g}"
    return row


def _attention_table(result: xr.Dataset) -> Table:
    rows = []
    for window in result["window"].values:
        at_window = result.sel(window=window)
        if n_windows := int(at_window["n_windows"].sum()):
            accuracies = [f"{value:.1%}" for value in at_window["accuracy"].mean("subject").values]
            d_prime = float(at_window["d_prime"].mean())
            rows.append([f"{window:g}", *accuracies, f"{d_prime:.2f}", n_windows])
    columns = [f"Window ({result['window'].attrs['units']})", *result["rule"].values, "d′", "Windows"]
    return Table(columns, rows, "Attention, mean over subjects (state-space is a hidden Markov filter)")


def summary(result: xr.Dataset) -> Iterator[Item]:
    if "frames" in result:
        files = zip(result["file"].values, result["frames"].values, strict=True)
        yield Table(("File", "Frames"), list(files), "These files are intact")
        return
    subjects = [_subject_row(result.isel(subject=index)) for index in range(result.sizes["subject"])]
    columns = list(dict.fromkeys(column for subject in subjects for column in subject))
    rows = [[subject.get(column, "") for column in columns] for subject in subjects]
    yield Table(columns, rows, f"{result.attrs['direction'].capitalize()} {result.attrs['model']} model")
    if "accuracy" in result:
        yield _attention_table(result)
