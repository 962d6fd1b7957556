"""Option groups: each option is declared once, and serves the command line, the Python API and the history.

Nothing in this package imports a numerical library, so help pages stay quick.
"""

from mindflay.options.base import Names, OptionInfo, Options, Pairs, Source, option, takes_options
from mindflay.options.common import Computing, Distributing, Running, Selection
from mindflay.options.reading import Reading

__all__ = [
    "Computing",
    "Distributing",
    "Names",
    "OptionInfo",
    "Options",
    "Pairs",
    "Reading",
    "Running",
    "Selection",
    "Source",
    "option",
    "takes_options",
]
