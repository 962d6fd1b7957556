"""Options of `rsa`."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

from mindflay.errors import UsageError
from mindflay.options.base import Names, Options, option


class ModelInMemory(str):
    """What an array or a DataFrame becomes as a model: its name, which holds on to the ``values``."""

    values: Any

    @classmethod
    def of(cls, name: object, values: Any) -> Self:
        model = cls(name)
        model.values = values
        return model

    def __str__(self) -> Self:
        return self


@dataclass(frozen=True, kw_only=True)
class Measuring(Options):
    panel = "Dissimilarities"

    metric: str = option(
        "crossnobis",
        "Dissimilarity of two classes. Each is cross-validated.",
        choices=("crossnobis", "accuracy", "correlation", "euclidean"),
    )
    folds: int | None = option(None, "Number of folds (default 5, or the trials of a class if fewer).", minimum=2)
    groups: str | None = option(
        None,
        "Hold out the values of this column whole, such as block (default: parts of the session, or whole runs "
        "where runs differ in their classes); 'none' turns off the correction for drift.",
        metavar="COLUMN",
    )
    repeats: int | None = option(
        None, "Draws of the trials (default: one or, with --models, enough to use them all).", minimum=1, maximum=1000
    )
    searchlight: bool = option(False, "Measure in each channel and its neighbours.")
    category: str | None = option(
        None,
        "Column by which figures order and colour the classes (default: the first that sorts them into a few kinds).",
        metavar="COLUMN",
    )


@dataclass(frozen=True, kw_only=True)
class Comparing(Options):
    panel = "Models"

    models: Names = option((), "Metadata columns, or files of matrices or features. FILE:NAME picks one from a file.")
    compare: str = option(
        "rho-a", "How a model is compared with the data.", choices=("rho-a", "spearman", "pearson", "cosine")
    )
    partial: bool = option(False, "Give each model's partial correlation, with the others held constant.")
    unique: bool = option(False, "Give the variance that each model alone explains, and the common part.")
    permutations: int = option(
        0, "Also store the scores of N permutations of the classes, to test one subject.", metavar="N", minimum=0
    )
    ceiling: bool = option(True, "Give the noise ceiling of two or more subjects.")
    allow_unequal_noise: bool = option(False, "Give the scores even if the classes' noise alone fits a model.")

    def __post_init__(self) -> None:
        given: Any = self.models
        if hasattr(given, "shape") or isinstance(given, PathLike):
            given = [given] if isinstance(given, PathLike) else {"model": given}
        if isinstance(given, Mapping):
            given = [ModelInMemory.of(name, values) for name, values in given.items()]
        object.__setattr__(self, "models", given)
        super().__post_init__()
        if self.partial and self.unique:
            raise UsageError("--partial and --unique each replace the score. Give one of them.")
        if self.is_joint and self.compare == "cosine":
            raise UsageError("--partial and --unique need a correlation. Use --compare spearman or pearson.")
        if not self.models and (flag := next(self.arguments(), None)):
            raise UsageError(f"{flag} is for a comparison with models. Give --models, or leave it out.")

    @property
    def is_joint(self) -> bool:
        """Whether the models are fitted together."""
        return self.partial or self.unique

    @property
    def method(self) -> str:
        """A regression on ranks is the same for rho-a as for Spearman's rho."""
        return "spearman" if self.is_joint and self.compare == "rho-a" else self.compare
