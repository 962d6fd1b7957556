"""``--model tangent`` and ``--model mdm``: decode from the covariance of the channels within a window."""

from mindflay.plugins import Model, hookimpl

_SUMMARIES = {
    "tangent": "Logistic regression in the tangent space of window covariances",
    "mdm": "Minimum Riemannian distance to each class's mean covariance",
}


@hookimpl
def mindflay_models() -> list[Model]:
    return [
        Model(
            name=name,
            summary=summary,
            target=f"mindflay_riemann.models:{name}",
            requires=("pyriemann",),
            install="pip install pyriemann",
        )
        for name, summary in _SUMMARIES.items()
    ]
