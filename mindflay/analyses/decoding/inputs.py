"""Open all that a decoding reads, once. Nothing after this looks at a path."""

from dataclasses import dataclass, replace
from functools import partial

from mindflay.analyses.decoding.options import Settings
from mindflay.data.epochs import Epochs
from mindflay.data.study import Study, Subject
from mindflay.data.vertices import are_sources
from mindflay.errors import DataError, listing
from mindflay.io.inputs.metadata import with_metadata
from mindflay.io.inputs.opening import open_study, paths_in
from mindflay.options import Reading, Source


@dataclass(frozen=True)
class Inputs:
    """The subjects, and each one's ``--test`` recordings by name."""

    study: Study
    tests: dict[str, Subject]
    has_tests_in_memory: bool = False


def _positioned(epochs: Epochs, adjacency: str | None) -> Epochs:
    """Searchlights need to know where the sensors are."""
    from mindflay.io.inputs.montages import with_positions

    has_space = are_sources(epochs.channels) and str(adjacency or "none").lower() != "none"
    return replace(epochs, channels=with_positions(epochs.channels, adjacency if has_space else None))


def _matched(study: Study, tested: Study) -> dict[str, Subject]:
    """Each training subject's test recordings, matched by name; a lone subject needs no match."""
    tests = {subject.name: subject for subject in tested.subjects()}
    if len(tests) == len(study) == 1:
        return dict(zip(study.names, tests.values(), strict=True))
    if missing := [name for name in study.names if name not in tests]:
        raise DataError(
            f"--test has no recordings of {listing(missing)}; it has {listing(tests)}. "
            "Give each subject's files the same sub- label."
        )
    return tests


def open_for_decoding(source: Source, settings: Settings, reading: Reading) -> Inputs:
    test = settings.validation.test
    study = open_study(source, reading, shared=test is not None)
    if settings.validation.participants is not None:
        study = with_metadata(study, settings.validation.participants)
    if settings.mapping.searchlight:
        study = study.then(partial(_positioned, adjacency=settings.mapping.adjacency))
    if test is None:
        return Inputs(study, {})
    tests = _matched(study, open_study(test, reading, shared=True))
    return Inputs(study, tests, has_tests_in_memory=not paths_in(test))
