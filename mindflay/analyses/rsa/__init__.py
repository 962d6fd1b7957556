"""`rsa`: representational similarity analysis."""

from mindflay.plugins import Analysis, hookimpl


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [
        Analysis(
            name="rsa",
            summary="Measure dissimilarities between classes, and compare them with models.",
            panel="Analyses",
            target=f"{__name__}.rsa:rsa",
            describe=f"{__name__}.summary:summary",
            figure=f"{__name__}.figure:figure",
            methods=f"{__name__}.methods:methods",
            tables=f"{__name__}.summary:tables",
        )
    ]
