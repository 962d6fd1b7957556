"""`floor`, `decode`, `generalize` and `patterns`."""

from mindflay.plugins import Analysis, Model, hookimpl

_MODELS = {
    "lda": "Linear discriminant with shrinkage",
    "logistic": "Logistic regression",
    "svm": "Linear support vector machine",
    "ridge": "Ridge, for classes or a target",
    "iem": "Inverted encoding model, for a circular target",
}
_FILTERS = {
    "csp": "Common spatial patterns, then lda",
    "spoc": "Source power comodulation with a target, then ridge",
}


@hookimpl
def mindflay_analyses() -> list[Analysis]:
    return [
        Analysis(
            name="floor",
            summary="Equate trial counts across classes and subjects.",
            panel="Analyses",
            target=f"{__name__}.commands:floor",
            describe=f"{__name__}.summary:counts_summary",
            gives_epochs=True,
            methods=f"{__name__}.methods:floor_methods",
        ),
        Analysis(
            name="decode",
            summary="Decode each time point, cross-validated.",
            panel="Analyses",
            target=f"{__name__}.commands:decode",
            describe=f"{__name__}.summary:scores_summary",
            figure=f"{__name__}.figure:figure",
            methods=f"{__name__}.methods:decode_methods",
        ),
        Analysis(
            name="generalize",
            summary="Train at each time and test at every time.",
            panel="Analyses",
            target=f"{__name__}.commands:generalize",
            describe=f"{__name__}.summary:scores_summary",
            figure=f"{__name__}.figure:figure",
            methods=f"{__name__}.methods:generalize_methods",
        ),
        Analysis(
            name="patterns",
            summary="Turn a decoder's filters into activation patterns.",
            panel="Analyses",
            target=f"{__name__}.commands:patterns",
            describe=f"{__name__}.summary:patterns_summary",
            methods=f"{__name__}.methods:patterns_methods",
        ),
    ]


@hookimpl
def mindflay_models() -> list[Model]:
    solvers = [
        Model(name=name, summary=summary, task="decode", kind="solver", target=f"mindflay.compute.solvers.{name}")
        for name, summary in _MODELS.items()
    ]
    filters = [
        Model(name=name, summary=summary, kind="filters", target=f"mindflay.compute.spatial_filters:{name}")
        for name, summary in _FILTERS.items()
    ]
    return solvers + filters
