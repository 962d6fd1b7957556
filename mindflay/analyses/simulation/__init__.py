"""`simulate`: studies with a planted effect."""

from mindflay.plugins import Analysis, hookimpl


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [
        Analysis(
            name="simulate",
            summary="Make a study with a planted effect.",
            panel="Data and figures",
            target=f"{__name__}.simulate:simulate",
            gives_epochs=True,
            methods=f"{__name__}.methods:methods",
        ),
    ]
