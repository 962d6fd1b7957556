"""Global field power, as a whole analysis. Every command imports this module, so NumPy waits inside the functions."""

from functools import partial

import mindflay
from mindflay import plugins
from mindflay.plugins import Analysis, Distributing, Reading, Selection, Source, hookimpl, takes_options


@hookimpl
def mindflay_analyses():
    return [
        Analysis(
            name="gfp",
            summary="Measure the global field power of each condition.",
            target="mindflay_gfp:gfp",
            describe="mindflay_gfp:summary",
            methods="mindflay_gfp:methods",
        )
    ]


def _one_subject(selection, epochs):
    import numpy as np

    epochs = plugins.checked_selection(epochs, selection)
    codes, names = plugins.conditions(epochs, selection)
    counts = np.bincount(codes)
    if len(set(epochs.channels.types)) > 1:
        raise mindflay.DataError("It has several types of channel. Choose one with --channels.")
    if epochs.is_average or counts.min() < 2:
        raise mindflay.DataError("The noise needs two single trials of each condition. Give the epochs.")

    means = plugins.condition_means(epochs, codes, names)  # (condition, channel, time)
    squared = means.astype(float).var("channel")
    # Noise adds its variance over the trial count, so fewer trials would pass for a stronger field.
    residuals = (epochs.data - means.values[codes]).var(axis=1, dtype=float)  # (trial, time)
    noise = [residuals[codes == code].mean(axis=0) / (n - 1) for code, n in enumerate(counts)]
    result = np.sqrt(squared).to_dataset(name="gfp").assign(power=squared - np.array(noise))

    unit = means.attrs["units"]
    result["condition"].attrs = plugins.axis_attributes("condition")
    result["power"].attrs = {"long_name": "squared GFP less noise", "units": f"{unit}²"}
    result["power"].attrs |= plugins.testable(result["power"], chance=0)
    result["gfp"].attrs = {"long_name": "global field power", "units": unit}
    result["gfp"].attrs["untestable"] = "Noise raises global field power. Test --var power, which is free of it."
    return result


@takes_options
def gfp(data: Source, *, selection: Selection, reading: Reading, running: Distributing):
    """Measure global field power: the standard deviation over channels of each condition's average.

    `power` is its square less the share of noise. That is 0 without a response, whatever the number of trials.

    Example: `mindflay gfp sub-*_epo.fif | mindflay cluster-test --contrast face,house`
    """
    groups = [selection, reading, running]
    study = plugins.open_study(data, reading)
    result = plugins.analyse_subjects(partial(_one_subject, selection), study, running, "Field power", groups)
    return plugins.stamp(result, "gfp", "power", groups, inputs=study.inputs, history=study.history)


def summary(result):
    rows = []
    for curve in result["gfp"].mean("subject"):
        peak = f"{curve.max().item():.3g} {result['gfp'].units} at {curve.idxmax().item():g} {curve['time'].units}"
        rows.append([curve["condition"].item(), peak, plugins.sparkline(curve.values, low=0)])
    yield plugins.Table(["condition", "peak", "course"], rows, "Global field power, mean over subjects")


def methods(step, result):
    yield "Global field power (Lehmann & Skrandies, 1980) was computed from each condition's average."
    yield "Its square was corrected for noise by subtracting the between-trial variance over the number of trials."
    yield {
        "Lehmann & Skrandies, 1980": "Lehmann, D., & Skrandies, W. (1980). Reference-free identification of "
        "components of checkerboard-evoked multichannel potential fields. Electroencephalography and Clinical "
        "Neurophysiology, 48(6), 609–621."
    }
