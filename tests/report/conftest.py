from viz.conftest import scores, study, tested

__all__ = ["scores", "study", "tested"]
