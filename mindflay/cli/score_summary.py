"""The terminal summary of decoding scores."""

from typing import TYPE_CHECKING, Any

from mindflay.cli import terminal

if TYPE_CHECKING:
    import xarray as xr

_MOST_SUBJECTS = 40


def format_time(times: "xr.DataArray", index: Any) -> str:
    value = float(times[index])
    return f"sample {value:g}" if times.attrs.get("units") == "samples" else f"{1000 * value:.0f} ms"


def summarise_scores(result: "xr.Dataset") -> None:
    """One curve for each subject: a matrix's diagonal, or a searchlight's best channel."""
    import numpy as np

    from mindflay.data.accounts import merge_notes

    score, times, what = result["score"], result["time"], ""
    curves = score.values
    if "channel" in score.dims:
        best = int(score.mean("subject").max("time").argmax("channel"))
        curves, what = curves[:, best], f", around {result['channel'].values[best]}"
    elif "test_time" in score.dims:
        curves, what = np.diagonal(curves, axis1=1, axis2=2), ", on the diagonal"
    chance, top = result.attrs["chance"], np.nanmax(curves)

    def described(curve: Any) -> list[str]:
        if np.isnan(curve).all():
            return ["", ""]
        peak = f"{np.nanmax(curve):.3f} at {format_time(times, np.nanargmax(curve))}"
        return [peak, terminal.sparkline(curve, chance, max(top, chance + 1e-9), 26)]

    def counted(subject: int) -> str:
        sides = (result[name].values[subject] for name in ("n_trials", "n_test_trials") if name in result)
        return ", test ".join("/".join(map(str, counts if len(set(counts)) > 1 else counts[:1])) for counts in sides)

    facts = zip(result["subject"].values, result["n_repeats"].values, curves, strict=True)
    rows = [[name, counted(i), repeats, *described(curve)] for i, (name, repeats, curve) in enumerate(facts)]
    if len(rows) > 1:
        mean = [f"mean of {len(rows)}", "", "", *described(np.nanmean(curves, axis=0))]
        rows = [*rows, mean] if len(rows) <= _MOST_SUBJECTS else [mean]
    task = f"{result.attrs['model']} for {', '.join(result['class'].values)}"
    title = f"{score.attrs['long_name']} of {task}{what}; chance {chance:.3g}"
    span = f"{format_time(times, 0)} to {format_time(times, -1)}"
    terminal.show_table(["subject", "trials", "repeats", "peak", span], rows, title)
    schemes = zip(result["subject"].values, result["validation"].values, strict=True)
    terminal.say("Validation: " + "; ".join(merge_notes({name: [scheme] for name, scheme in schemes})) + ".")
