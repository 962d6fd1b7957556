"""Option groups: each option is declared once, and serves the command line, the Python API and the history.

Nothing in this package imports a numerical library, so help pages stay quick.
"""

from mindflay.options.base import Names, Options, Pairs, option, takes_options
from mindflay.options.common import Computing, Distributing, Running, Selection
from mindflay.options.reading import Reading

__all__ = [
    "Computing",
    "Distributing",
    "Names",
    "Options",
    "Pairs",
    "Reading",
    "Running",
    "Selection",
    "option",
    "takes_options",
]
