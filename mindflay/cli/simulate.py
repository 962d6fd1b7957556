"""``mindflay simulate``."""

from mindflay.analyses.simulation.options import Simulation
from mindflay.cli.output import Output


def run(*, options: Simulation, output: Output) -> None:
    """Make an EEG study with correlated noise, a real montage and a planted effect.

    Example: `mindflay simulate --subjects 8 --trials 200,40 -o 'study/{subject}_epo.fif'`
    """
    from mindflay.analyses.simulation.simulate import simulate

    output.deliver(simulate(options))
