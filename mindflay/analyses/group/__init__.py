"""`cluster-test`: permutation tests across subjects."""

from mindflay.plugins import Analysis, hookimpl


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [
        Analysis(
            name="cluster-test",
            summary="Test a result, corrected for multiple comparisons.",
            panel="Analyses",
            target=f"{__name__}.cluster_test:cluster_test",
            describe=f"{__name__}.summary:summary",
        ),
    ]
