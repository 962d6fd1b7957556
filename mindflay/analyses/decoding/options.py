"""Options of `decode`, `generalize` and `patterns`."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from mindflay.errors import UsageError
from mindflay.options.base import EstimatorInMemory, Options, Pairs, option
from mindflay.options.regions import RegionsInMemory, as_regions
from mindflay.options.spectral import Frequencies, require_window
from mindflay.trials.options import Sampling, Splitting, Validation

if TYPE_CHECKING:
    from mindflay.trials.targets import Target

SOLVERS = ("lda", "logistic", "svm", "ridge")
FILTERS = ("csp", "spoc")
CLASS_METRICS = ("auc", "accuracy", "balanced-accuracy", "f1", "crossnobis")
TARGET_METRICS = ("r", "r2")
ANGLE_METRICS = ("cosine", "raw-cosine")
_BY_BOUNDARY = ("accuracy", "balanced-accuracy", "f1")
_JOINT_NULL = 99
"""Permutations that let a group test follow --leave-subject-out."""


@dataclass(frozen=True, kw_only=True)
class Modelling(Options):
    panel = "Model"

    model: str | EstimatorInMemory | None = option(
        None,
        "lda (default), logistic, svm, ridge (default for --target), csp, spoc, iem (for --circular), a plugin's "
        "model or, with --backend sklearn, an import path such as sklearn.naive_bayes.GaussianNB.",
        metavar="NAME",
    )
    target: str | None = option(None, "Predict this numeric column instead of classes.", metavar="COLUMN")
    circular: float | None = option(
        None,
        "The target is an angle with this period: 360 for directions, 180 for orientations.",
        metavar="PERIOD",
        above=0,
    )
    C: float | None = option(None, "Inverse penalty of logistic and svm (default 1).", above=0)
    alpha: float | None = option(None, "Penalty of ridge (default 1).", above=0)
    coding: str = option("ovr", "Many-class svm: one versus rest, or one versus one.", choices=("ovr", "ovo"))
    param: Pairs = option(None, "Parameter of an imported estimator, a network or a plugin's model.")
    scale: str | None = option(
        None,
        "Standardise each channel at each time (default), each channel over all times, or use µV, fT and fT/cm.",
        choices=("feature", "channel", "none"),
    )
    pca: float | None = option(None, "Keep N components, or a share of the variance if below 1.", metavar="N", above=0)
    window: str | None = option(
        None,
        "Use a sliding stretch as features, or the whole epoch. With --freqs, csp or spoc, average power over it.",
        metavar="SECONDS|all",
    )
    band: str | None = option(None, "Use the power in this band as features.", metavar="LOW-HIGH")
    preset: str | None = option(
        None, "Defaults of ERPLAB: averages, 3 folds, 100 repeats, svm on µV, accuracy.", choices=("erplab",)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pca and self.pca > 1 and self.pca % 1:
            raise UsageError(f"--pca {self.pca:g} is neither a whole number nor a share below 1.")
        require_window(self.window)
        if self.band is not None and not 0 <= self.band_edges[0] < self.band_edges[1]:
            raise UsageError(f"--band {self.band} must give the lower edge first, as in 8-12.")

    @property
    def predicted(self) -> "Target | None":
        from mindflay.trials.targets import Target

        return None if self.target is None else Target(self.target, self.circular)

    @property
    def band_edges(self) -> tuple[float, float]:
        """Hz."""
        text = "-".join(map(str, self.band)) if isinstance(self.band, tuple | list) else str(self.band)
        if not (match := re.fullmatch(r"(\d*\.?\d+) *[-–,] *(\d*\.?\d+)", text)):
            raise UsageError(f"--band takes two frequencies in Hz, as in 8-12, not '{self.band}'.")
        return float(match[1]), float(match[2])


@dataclass(frozen=True, kw_only=True)
class Scoring(Options):
    panel = "Scores"

    metric: str | None = option(
        None,
        "Score (default: auc, r for --target, or cosine for --circular).",
        choices=CLASS_METRICS + TARGET_METRICS + ANGLE_METRICS,
    )
    permutations: int | None = option(
        None,
        "Also store the scores of N label permutations (default: none, or 99 for lda or ridge across subjects).",
        metavar="N",
        minimum=0,
    )
    allow_unequal_noise: bool = option(False, "Give accuracy or F1 even if the classes differ in noise.")
    confusion: bool = option(False, "Also store confusion matrices.")


@dataclass(frozen=True, kw_only=True)
class Mapping(Options):
    panel = "Scores"

    searchlight: bool = option(False, "Decode from each channel and its neighbours.")
    adjacency: str | None = option(
        None,
        "Searchlight: neighbours from a source space FILE-src.fif or a template (default: from positions).",
        metavar="NAME",
    )
    radius: float | None = option(
        None, "Searchlight: take the vertices within this distance, not just the neighbours.", metavar="MM", above=0
    )
    regions: str | RegionsInMemory | None = option(
        None, "Decode from each region of these .label or .annot files, patterns or folders.", metavar="FILES"
    )
    decisions: bool = option(False, "Also store each trial's decision value.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "regions", as_regions(self.regions))
        super().__post_init__()
        if not self.searchlight and (self.adjacency or self.radius):
            raise UsageError("--adjacency and --radius shape a searchlight. Add --searchlight, or leave them out.")
        if self.regions is not None and (self.searchlight or self.decisions):
            raise UsageError("--regions gives a score for each region. Leave out --searchlight and --decisions.")

    @property
    def has_areas(self) -> bool:
        """Whether parts of the channels are decoded one by one."""
        return self.searchlight or self.regions is not None


@dataclass(frozen=True)
class Settings:
    """All that decides how one subject is decoded. `resolved` fills in the defaults that depend on other options."""

    modelling: Modelling
    sampling: Sampling
    validation: Validation
    scoring: Scoring
    mapping: Mapping
    splitting: Splitting = field(default_factory=Splitting)
    spectral: Frequencies = field(default_factory=Frequencies)

    def resolved(self) -> "Settings":
        modelling = self.modelling
        sampling = self.sampling
        validation = self.validation
        scoring = self.scoring
        erplab = modelling.preset == "erplab"
        continuous = modelling.target is not None
        default_model = "ridge" if continuous else "svm" if erplab and scoring.metric != "crossnobis" else "lda"
        averaging = sampling.averaging or (erplab and scoring.metric != "crossnobis")
        model = modelling.model or default_model
        null_is_cheap = validation.leave_subject_out and model in ("lda", "ridge") and sampling.floor
        permutations = _JOINT_NULL * null_is_cheap if scoring.permutations is None else scoring.permutations
        metric = scoring.metric or self._default_metric
        settings = Settings(
            replace(
                modelling,
                model=model,
                window=modelling.window or ("all" if model in FILTERS else None),
                scale=modelling.scale or ("none" if erplab else "feature"),
            ),
            replace(sampling, average=averaging, repeats=sampling.repeats or (100 if erplab else None)),
            validation
            if validation.leave_subject_out
            else replace(validation, folds=validation.folds or (3 if erplab else 5)),
            replace(scoring, metric=metric, permutations=permutations),
            self.mapping,
            self.splitting,
            self.spectral,
        )
        settings._check()
        return settings

    @property
    def _default_metric(self) -> str:
        if self.modelling.circular:
            # Allowing for angles that are not uniform is to angles what equating their counts is to classes.
            return "cosine" if self.sampling.floor else "raw-cosine"
        if self.modelling.target is not None:
            return "r"
        return "accuracy" if self.modelling.preset == "erplab" else "auc"

    @property
    def counts_sides_of_a_boundary(self) -> bool:
        """Whether the score needs classes that are alike in size and in noise."""
        return self.scoring.metric in _BY_BOUNDARY

    @property
    def checks_class_noise(self) -> bool:
        """To band power, and to a model that is not linear, a difference in variance is a real effect."""
        is_linear = self.modelling.model in SOLVERS and self.modelling.band is None and self.spectral.freqs is None
        return self.counts_sides_of_a_boundary and is_linear and not self.scoring.allow_unequal_noise

    def _conflicts_of_targets(self) -> dict[str, object]:
        """Messages, each with whether it applies."""
        modelling = self.modelling
        metric = self.scoring.metric
        continuous = modelling.target is not None
        return {
            "--circular is the period of a --target. Name its column.": modelling.circular and not continuous,
            "--model iem is for angles. Give --target COLUMN and --circular PERIOD.": (
                modelling.model == "iem" and not modelling.circular
            ),
            f"--metric {metric} is for angles. Give --target COLUMN and --circular PERIOD.": (
                metric in ANGLE_METRICS and not modelling.circular
            ),
            f"--metric {metric} is not for angles. Use cosine.": modelling.circular and metric not in ANGLE_METRICS,
            "--test-classes needs classes. With --target, choose the test trials with --test-where.": (
                continuous and self.validation.test_classes
            ),
        }

    def _conflicts_of_power(self) -> dict[str, object]:
        modelling = self.modelling
        model = modelling.model
        spectral = self.spectral
        return {
            "--band and --freqs both choose the frequencies. Give one of them.": modelling.band and spectral.freqs,
            "csp separates classes. For --target, use --model spoc.": model == "csp" and modelling.target,
            "spoc follows a number on a line. Give --target COLUMN without --circular, or use --model csp.": (
                model == "spoc" and (modelling.circular or not modelling.target)
            ),
            f"{model} scales and reduces the channels itself. Leave out --scale and --pca.": (
                model in FILTERS and (modelling.pca or modelling.scale != "feature")
            ),
            f"{model} learns from single trials. Leave out --average and --averages.": (
                model in FILTERS and self.sampling.averaging
            ),
        }

    def _check(self) -> None:
        modelling = self.modelling
        scoring = self.scoring
        mapping = self.mapping
        model = modelling.model
        continuous = modelling.target is not None
        averaging = self.sampling.averaging
        folds = self.validation.folds or 0
        conflicts = (
            self._conflicts_of_targets()
            | self._conflicts_of_power()
            | {
                f"--C is for logistic and svm, not {model}. Other models take --alpha or --param.": (
                    modelling.C is not None and model not in ("logistic", "svm")
                ),
                f"--alpha is for ridge, not {model}. Other models take --C or --param.": (
                    modelling.alpha is not None and model != "ridge"
                ),
                f"--coding is for svm, not {model}. Leave it out.": modelling.coding != "ovr" and model != "svm",
                f"{model} takes no --param. Use --C or --alpha.": modelling.param and model in (*SOLVERS, "iem"),
                f"{model} predicts classes. For --target, use --model ridge.": continuous and model in SOLVERS[:3],
                f"--metric {scoring.metric} needs classes. For --target, use r or r2.": (
                    continuous and scoring.metric in CLASS_METRICS
                ),
                f"--metric {scoring.metric} needs --target COLUMN.": not continuous
                and scoring.metric in TARGET_METRICS,
                "--average, --preset and --confusion need classes. Leave them out with --target.": (
                    continuous and (averaging or scoring.confusion)
                ),
                "--allow-unequal-noise is for accuracy and F1. Leave it out.": (
                    scoring.allow_unequal_noise and not self.counts_sides_of_a_boundary
                ),
                "Crossnobis distances come from lda. Leave out --model.": scoring.metric == "crossnobis"
                and model != "lda",
                f"--averages must be at least the {folds} folds.": (self.sampling.averages or folds) < folds,
                "--decisions needs single trials and all channels. Leave out --average, --preset and --searchlight.": (
                    mapping.decisions and (averaging or mapping.searchlight)
                ),
            }
        )
        for message, conflict in conflicts.items():
            if conflict:
                raise UsageError(message)
