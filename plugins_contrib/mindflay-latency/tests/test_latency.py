import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from mindflay_latency.measure import latencies

from mindflay.testing import check_command


def test_conformance():
    check_command("latency")


def test_a_triangle_has_its_closed_form_latencies():
    times = np.linspace(0, 1, 101)
    curves = [np.interp(times, [0.2, 0.4, 0.6], [0.5, 0.9, 0.5]), np.full(101, 0.45)]
    scores = xr.Dataset({"score": (("subject", "time"), curves)}, {"time": times}, {"chance": 0.5})
    result = latencies(scores, 0, None, 0.5)
    measured = [result[name][0] for name in ("peak_latency", "onset_latency", "area_latency", "peak")]
    np.testing.assert_allclose(measured, [0.4, 0.3, 0.4, 0.9])
    assert np.isnan(result["onset_latency"][1])


def test_in_a_pipeline():
    program = f"'{sys.executable}' -m mindflay"
    line = f"{program} simulate --subjects 1 --effect 8 | {program} decode | {program} latency --format csv"
    header, row = subprocess.run(line, shell=True, capture_output=True, text=True, check=True).stdout.splitlines()
    assert header.startswith("subject,onset_latency")
    assert float(row.split(",")[1]) == pytest.approx(0.22, abs=0.03)
