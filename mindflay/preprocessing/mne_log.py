"""Keep MNE quiet. Its log level is global, so threads take turns."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import mne

MNE_LOCK = threading.RLock()


@contextmanager
def quiet_mne() -> Iterator[None]:
    with MNE_LOCK, mne.use_log_level("critical"), warnings.catch_warnings(action="ignore"):
        yield
