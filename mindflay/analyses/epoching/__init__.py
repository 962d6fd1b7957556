"""`epoch`: from continuous recordings to epochs."""

from mindflay.plugins import Analysis, hookimpl


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [
        Analysis(
            name="epoch",
            summary="Cut continuous recordings into epochs.",
            panel="Data and figures",
            target=f"{__name__}.epoch:epoch",
            gives_epochs=True,
            methods=f"{__name__}.methods:methods",
        ),
    ]
