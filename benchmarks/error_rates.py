"""Family-wise error of every design, method and tail, on data without any effect.

python benchmarks/error_rates.py [DATA_SETS [DESIGN ...]]
python benchmarks/error_rates.py pipelines [STUDIES [PART ...]]    (see pipelines.py)

The data are correlated in time and across channels, and have heavy tails. In the designs named unequal, one
group or condition, or one end of the covariate, has three times the SD. Exits with 1 if a rate is too high.
"""

import sys
import zlib

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.stats import binom

from mindflay.analyses.group import designs
from mindflay.analyses.group.inference import infer
from mindflay.analyses.group.lattice import Lattice
from mindflay.analyses.group.options import Correction
from mindflay.analyses.group.prevalence import infer_prevalence
from mindflay.analyses.group.unequal_variances import allowing_unequal_variances

SHAPE = (6, 40)
LATTICE = Lattice(SHAPE, [np.roll(np.eye(SHAPE[0], dtype=bool), 1, axis=0), "ordered"])
METHODS = {
    "tfce": {},
    "stepped": {"tfce_step": 0.2},
    "mass": {"method": "mass"},
    "step-down": {"method": "mass", "step_down": 0.05},
    "max": {"method": "max"},
    "fdr": {"method": "fdr"},
}
TAILS = ("greater", "less", "two-sided")
DESIGNS = {
    "one-sample": lambda draw, tail: designs.one_sample(0.5 + draw(16), 0.5, tail),
    "enumerated": lambda draw, tail: designs.one_sample(draw(7), 0.0, tail),
    "paired": lambda draw, tail: designs.one_sample((own := draw(14)) + draw(14), own + draw(14), tail),
    "independent": lambda draw, tail: designs.between_groups(3 + draw(20), np.arange(20) // 13, tail, as_f=False),
    "correlation": lambda draw, tail: designs.correlation(3 + draw(18), np.exp(draw(18)[:, 0]), tail),
    "stored-null": lambda draw, tail: designs.StoredNull(draw(1)[0], draw(99)),
    "between": lambda draw, tail: designs.between_groups(3 + draw(21), np.arange(21) // 8, tail, as_f=True),
    "within": lambda draw, tail: designs.within_subjects(draw(10)[:, None] + draw(30).reshape(10, 3, -1)),
    "unequal-independent": lambda draw, tail: noisy_first_group(draw, (6, 24), tail),
    "unequal-between": lambda draw, tail: noisy_first_group(draw, (6, 12, 20), tail),
    "unequal-within": lambda draw, tail: designs.within_subjects(draw(48).reshape(12, 4, -1) * [[3], [1], [1], [1]]),
    "unequal-correlation": lambda draw, tail: designs.correlation(
        draw(24) * (1 + 2 * (covariate := np.linspace(0, 1, 24) ** 3)[:, None]), covariate, tail
    ),
}


def noisy_first_group(draw, sizes, tail):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return designs.between_groups(draw(len(groups)) * np.where(groups, 1, 3)[:, None], groups, tail, len(sizes) > 2)


def cases():
    for design in DESIGNS:
        for method in METHODS:
            for tail in TAILS[:1] if design.endswith(("between", "within")) else TAILS:
                yield design, method, tail
    yield "prevalence", "global", "greater"


def error_rate(design, method, tail, n_sets, permutations=1000, alpha=0.05):
    """The share of null data sets in which anything is significant."""
    rng = np.random.default_rng(zlib.crc32(f"{design} {method} {tail}".encode()))
    options = Correction(permutations=permutations, alpha=alpha, **METHODS.get(method, {}))

    def draw(n):
        smooth = gaussian_filter(rng.standard_normal((n, *SHAPE)), (0, 0.7, 2), mode="wrap").reshape(n, -1)
        return 4 * smooth * rng.lognormal(0, 0.4, (n, 1))

    def smallest_p(seed):
        if design == "prevalence":
            maps, everywhere = [draw(12) for _ in range(8)], np.ones(LATTICE.size, bool)
            return infer_prevalence(maps, everywhere, LATTICE, options, seed, 1).extras["p_global"].min()
        built = DESIGNS[design](draw, tail)
        built = built if design == "stored-null" else allowing_unequal_variances(built, tail)
        return infer(built, LATTICE, tail, options, seed, 1).p_values.min()

    return np.mean([smallest_p(seed) <= alpha for seed in range(n_sets)])


def upper_limit(n_sets, n_cases, alpha=0.05):
    """The rate that valid tests exceed in any of the cases with a probability of at most 5%."""
    return binom.isf(0.05 / n_cases, n_sets, alpha) / n_sets


def main(n_sets="1000", *wanted):
    from concurrent.futures import ProcessPoolExecutor

    chosen = [case for case in cases() if not wanted or case[0] in wanted]
    limit, rates = upper_limit(int(n_sets), len(chosen)), []
    print("| Design | Method | Tail | Family-wise error |\n|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for case, run in [(case, pool.submit(error_rate, *case, int(n_sets))) for case in chosen]:
            rates.append(run.result())
            print(f"| {' | '.join(case)} | {rates[-1]:.3f}{' (too high)' * int(rates[-1] > limit)} |", flush=True)
    print(f"\nMean {np.mean(rates):.4f}, highest {max(rates):.3f}; binomial error allows {limit:.3f}.")
    return int(max(rates) > limit)


if __name__ == "__main__":
    if sys.argv[1:2] == ["pipelines"]:
        import pipelines

        sys.exit(pipelines.main(*sys.argv[2:]))
    sys.exit(main(*sys.argv[1:]))
