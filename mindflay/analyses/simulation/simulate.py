"""`simulate`."""

from functools import partial

from mindflay.analyses.simulation.options import Simulation
from mindflay.analyses.simulation.signals import simulate_subject, time_axis
from mindflay.data.epochs import Channels, Epochs
from mindflay.data.history import command_line
from mindflay.data.study import Study, Subject
from mindflay.io.inputs.montages import standard_channels
from mindflay.options import takes_options


def _parts(options: Simulation, channels: Channels, index: int) -> list[Epochs]:
    return [simulate_subject(options, channels, index)]


@takes_options
def simulate(*, options: Simulation) -> Study:
    """Simulate an EEG study with correlated noise, a real montage and a planted effect."""
    channels = standard_channels(options.montage)
    time_axis(options, len(channels))
    subjects = [Subject(f"sub-{i + 1:02d}", partial(_parts, options, channels, i)) for i in range(options.subjects)]
    return Study.of(subjects, history=[command_line("simulate", [], [options])])
