import pytest

import mindflay


@pytest.fixture(scope="session")
def study():
    return mindflay.simulate(subjects=8, trials="30,24", effect=8, sfreq=25)


@pytest.fixture(scope="session")
def scores(study):
    return mindflay.decode(study)


@pytest.fixture(scope="session")
def tested(scores):
    return mindflay.cluster_test(scores)
