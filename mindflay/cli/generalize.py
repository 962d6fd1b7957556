"""``mindflay generalize``."""

from mindflay.analyses.decoding.options import Modelling, Scoring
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
    selection: Selection,
    reading: Reading,
    computing: Computing,
    running: Distributing,
    output: ResultOutput,
) -> None:
    """Train at each time and test at every time. The diagonal is the curve of `decode`.

    Example: `mindflay generalize sub-*_epo.fif --decimate 2 | mindflay cluster-test`
    """
    from mindflay.analyses.decoding.decode import generalize

    groups = modelling, sampling, validation, scoring, selection, reading, computing, running
    output.deliver(generalize(inputs, *groups), summarise_scores)
