"""Say of each variable of a decomposition how it may be tested."""

import json
import zlib
from typing import Any

import numpy as np
import xarray as xr

from mindflay.analyses.fusion.contrast import HELD_OUT
from mindflay.data.description import PLAN, testable

_TRIALS = "trials per average"
_COMPONENTS = "components"
_CIRCULAR = "A component is built from the samples that it describes, so its mixing is above zero even in pure noise."
_COMPARE_CONDITIONS = "Compare conditions with --contrast A,B, or groups with --compare."
_ONE_CONDITION = "Compare groups with --compare, or test --var topography."
_CANCELLED = "The conditions cancel exactly, so no component is common to them. Test the recordings themselves."
_OF_THE_FIT = "It describes the fit, and has no value that it would take without an effect. Test --var topography."
_SHARED = "All subjects share it, so there is nothing to permute. Run fuse with --mixing subject."


def _plans(result: xr.Dataset) -> list[str]:
    """The noise of an average, which moves its mixing, goes by the harmonic mean of the trial counts.

    Components are numbered and signed within one decomposition, so its generator identifies them.
    """
    trials = 1 / (1 / result["n_trials"]).mean(["modality", "condition"])
    weights = result["generator"].values.astype(np.float32).round(3) + 0.0  # Adding zero turns −0 into 0.
    fingerprint = f"decomposition {zlib.crc32(weights.tobytes()):08x}"
    return [json.dumps({_TRIALS: round(float(count), 1), _COMPONENTS: fingerprint}) for count in trials.values]


def _descriptions(result: xr.Dataset) -> dict[str, dict[str, Any]]:
    signed = testable([], 0, plan=(_TRIALS, _COMPONENTS), noise="noise" if "noise" in result else None)
    circular = signed | {"uncontrasted": f"{_CIRCULAR} {_COMPARE_CONDITIONS}"}
    if "subject" not in result["mixing"].dims:
        mixing = {"untestable": _SHARED}
    elif "contrast_mixing" in result:
        mixing = circular | {"contrast_variable": "contrast_mixing"}
    elif result.sizes["condition"] == 1:
        mixing = signed | {"uncontrasted": f"{_CIRCULAR} {_ONE_CONDITION}"}
    else:
        mixing = {"untestable": _CANCELLED}
    is_held_out = result.attrs.get("contrast_method") == HELD_OUT
    # No model changes when one subject's data change sign, but that subject's topographies do: a sign flip tests them.
    return {
        "mixing": mixing,
        "contrast_mixing": signed if is_held_out else circular,
        "topography": signed,
        "contrast_topography": signed,
    }


def described(result: xr.Dataset) -> xr.Dataset:
    """The result with its subjects' plans, and every variable either testable or not."""
    descriptions = _descriptions(result)
    variables = {
        name: variable.assign_attrs(descriptions.get(str(name), {"untestable": _OF_THE_FIT}))
        for name, variable in result.data_vars.items()
    }
    plans = np.array(_plans(result), dtype=object)
    return result.assign(variables).assign_coords({PLAN: ("subject", plans)})
