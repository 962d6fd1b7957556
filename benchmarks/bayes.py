"""Bayes factors for a 250 × 250 matrix beside its TFCE test, as whole processes.

python benchmarks/bayes.py
"""

import numpy as np
import xarray as xr
from harness import folder, report, timed
from scipy import integrate, stats
from scipy.ndimage import gaussian_filter

import mindflay

SUBJECTS = 20
TIMES = np.arange(250) / 250


def prepare():
    place = folder("bayes")
    noise = gaussian_filter(np.random.default_rng(0).standard_normal((SUBJECTS, 250, 250)), (0, 2, 2))
    bump = np.exp(-(((TIMES - 0.4) / 0.15) ** 2))
    scores = 0.5 + 0.15 * np.outer(bump, bump) + 0.04 * noise / noise.std()
    coords = {"subject": [f"sub-{index:02d}" for index in range(SUBJECTS)], "train_time": TIMES, "test_time": TIMES}
    mindflay.write(xr.Dataset({"score": (list(coords), scores.astype(np.float32))}, coords), place / "matrix.nc")
    return place


def by_integration(t):
    def joint(effect):
        return stats.nct.pdf(t, SUBJECTS - 1, effect * SUBJECTS**0.5) * stats.cauchy.pdf(effect, scale=2**-0.5)

    total = integrate.quad(joint, 0.5, 4 + abs(t) / 2, epsabs=0)[0]
    return total / stats.cauchy.sf(0.5, scale=2**-0.5) / stats.t.pdf(t, SUBJECTS - 1)


def main():
    place = prepare()
    ours = timed("mindflay bayes matrix.nc --chance 0.5 -o bayes.nc -q", place, repeats=2)
    test = timed("mindflay cluster-test matrix.nc --chance 0.5 -o test.nc -q", place, repeats=2)
    t = mindflay.read(place / "test.nc")["statistic"].values.diagonal()[::10]
    factors = mindflay.read(place / "bayes.nc")["bayes_factor"].values.diagonal()[::10]
    error = np.abs(factors / [by_integration(value) for value in t] - 1).max()
    report(f"{SUBJECTS} × 250 × 250", ours, "TFCE", test, f"within {error:.0e} of SciPy's integral of the test's t")


if __name__ == "__main__":
    main()
