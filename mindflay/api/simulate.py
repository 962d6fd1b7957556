"""`simulate`."""

from functools import partial

from mindflay.epochs import Channels, Epochs
from mindflay.io.montages import standard_channels
from mindflay.options import takes_options
from mindflay.options.simulation import Simulation
from mindflay.results import command_line
from mindflay.simulation import simulate_subject, time_axis
from mindflay.study import Study, Subject


def _parts(options: Simulation, channels: Channels, index: int) -> list[Epochs]:
    return [simulate_subject(options, channels, index)]


@takes_options
def simulate(*, options: Simulation) -> Study:
    """Simulate an EEG study with correlated noise, a real montage and a planted effect."""
    channels = standard_channels(options.montage)
    time_axis(options, len(channels))
    subjects = [Subject(f"sub-{i + 1:02d}", partial(_parts, options, channels, i)) for i in range(options.subjects)]
    return Study.of(subjects, history=[command_line("simulate", [], [options])])
