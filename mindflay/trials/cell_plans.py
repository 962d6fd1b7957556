"""One plan for all cells of a subject: the same trial count, folds and training size."""

from collections.abc import Mapping
from dataclasses import replace

from mindflay.data.epochs import Epochs
from mindflay.trials.blocks import describe_labels, study_training
from mindflay.trials.cells import Cell
from mindflay.trials.design import Design
from mindflay.trials.folds import Scheme, choose_scheme
from mindflay.trials.options import Validation


def equated(designs: Mapping[Cell, Design], validation: Validation) -> dict[Cell, Design]:
    """Cap each cell's trials at the fewest that any cell has, and give block designs one training size.

    `floor --by` has done so for the whole study, and then nothing changes here.
    """
    if len(designs) == 1:
        return dict(designs)
    limits: dict[int, int] = {}
    for design in designs.values():
        for pool, limit in design.usable_by_pool().items():
            limits[pool] = min(limit, limits.get(pool, limit))
    first = next(iter(designs.values()))
    training = first.study_training
    if not (training or validation.has_two_sides) and first.targets is None:
        orders = [describe_labels(design.labels, design.runs) for design in designs.values()]
        n_trials = min(sum(limits.values()), first.quotas[0] or sum(limits.values()))
        training = study_training(orders, [n_trials] * len(orders))
    return {cell: replace(design, pool_limits=limits, study_training=training) for cell, design in designs.items()}


def common_schemes(
    parts: Mapping[Cell, Epochs], designs: Mapping[Cell, Design], validation: Validation
) -> dict[Cell, Scheme]:
    """`choose_scheme` for each cell, with no more folds than every cell allows."""

    def chosen(wanted: Validation) -> dict[Cell, Scheme]:
        schemes = {}
        for cell, design in designs.items():
            with cell.named_in_errors():
                schemes[cell] = choose_scheme(parts[cell], design, wanted)
        return schemes

    schemes = chosen(validation)
    # Where the training size is fixed, the number of folds does not move the score.
    n_folds = {scheme.n_folds for scheme in schemes.values() if scheme.n_folds > 1 and not scheme.training}
    return schemes if len(n_folds) < 2 else chosen(replace(validation, folds=min(n_folds)))
