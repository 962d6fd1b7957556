"""``mindflay epoch``."""

from mindflay.cli import terminal
from mindflay.cli.command import Inputs
from mindflay.cli.output import Output
from mindflay.options import Reading
from mindflay.preprocessing.options import Epoching, Events


def run(inputs: Inputs = None, *, events: Events, options: Epoching, reading: Reading, output: Output) -> None:
    """Cut continuous recordings, or a BIDS folder, into epochs around their events.

    The steps are reference, filters, resampling, cutting, baseline and rejection, in that order.
    Data that are already epochs go through the steps that you name.

    Example: `mindflay epoch bids/ --events face,house --highpass 0.1 --lowpass 30 --reject 150 | mindflay decode`
    """
    from mindflay.analyses.epoching.epoch import epoch

    study = epoch(inputs, events, options, reading)
    if not output.output and terminal.data_output().isatty():
        # Nothing will ask for the epochs, but their counts are what the user wants to see.
        for _ in study:
            pass
    output.deliver(study)
