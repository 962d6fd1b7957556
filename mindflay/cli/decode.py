"""``mindflay decode``."""

from mindflay.analyses.decoding.options import Mapping, Modelling, Scoring
from mindflay.cli.command import Inputs
from mindflay.cli.output import ResultOutput
from mindflay.cli.score_summary import summarise_scores
from mindflay.options import Computing, Distributing, Reading, Selection
from mindflay.trials.options import Sampling, Validation


def run(
    inputs: Inputs = None,
    *,
    modelling: Modelling,
    sampling: Sampling,
    validation: Validation,
    scoring: Scoring,
    mapping: Mapping,
    selection: Selection,
    reading: Reading,
    computing: Computing,
    running: Distributing,
    output: ResultOutput,
) -> None:
    """Decode each time point, cross-validated.

    Classes get equal trial counts, folds are parts of the session or whole blocks, and everything is fitted on the
    training fold, which is corrected for drift.

    Example: `mindflay floor sub-*_epo.fif | mindflay decode --model logistic -o scores.nc`
    """
    from mindflay.analyses.decoding.decode import decode

    groups = modelling, sampling, validation, scoring, mapping, selection, reading, computing, running
    output.deliver(decode(inputs, *groups), summarise_scores)
