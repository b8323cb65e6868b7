"""How well a model predicts, for a terminal, a notebook or a program."""

from dataclasses import dataclass
from math import isfinite, isnan
from typing import TYPE_CHECKING, Any

from logitkit.data.labels import find_level
from logitkit.errors import OptionError, suggestion
from logitkit.evaluation import Metrics
from logitkit.evaluation.ranking import Curves
from logitkit.report.document import Document, Grid, Heading, Lines, Part
from logitkit.report.notes import sentences
from logitkit.report.text import count

if TYPE_CHECKING:
    import pandas as pd

NAMES = {
    "accuracy": "Accuracy",
    "baseline_accuracy": "Accuracy of always guessing the commonest",
    "precision": "Precision",
    "recall": "Recall",
    "specificity": "Specificity",
    "f1": "F1",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "auc": "ROC AUC",
    "auc_low": "  95% low",
    "auc_high": "  95% high",
    "average_precision": "Average precision",
    "lift": "Lift in the top tenth",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "mean_absolute_error": "Mean absolute error, in levels",
    "weighted_kappa": "Weighted kappa",
}
_MOST_CLASSES = 20  # in a printed confusion matrix


def _figure(value: float) -> str:
    return "" if isnan(value) else f"{value:z.4f}"


def _finite(values: dict[str, float]) -> dict[str, float | None]:
    return {name: value if isfinite(value) else None for name, value in values.items()}


@dataclass(frozen=True, repr=False)
class Evaluation(Document):
    """How well a model predicts some rows.

    Each of `scores` is also an attribute, such as `auc`. `kind` says which rows were scored.
    """

    metrics: Metrics
    kind: str
    title: str
    notes: tuple[str, ...] = ()
    training: "Evaluation | None" = None
    """The same figures on the rows that the model was fitted to, beside held-out ones."""

    @property
    def scores(self) -> dict[str, float]:
        return dict(self.metrics.scores)

    def __getitem__(self, name: str) -> float:
        return self.metrics.scores[name]

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name == "metrics":
            raise AttributeError(name)
        if name not in self.metrics.scores:
            raise AttributeError(f"There is no score {name!r}. {suggestion(name, self.scores)}")
        return self[name]

    def _sides(self) -> list["Evaluation"]:
        return [self] if self.training is None else [self.training, self]

    @property
    def table(self) -> "pd.DataFrame":
        """The scores, beside the training rows' if these were held out."""
        import pandas as pd

        return pd.DataFrame({side.kind: side.scores for side in self._sides()})

    @property
    def confusion_matrix(self) -> "pd.DataFrame":
        """True classes in rows, predicted ones in columns."""
        import pandas as pd

        axes = (pd.Index(self.metrics.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(self._confusion(), *axes)

    def _confusion(self) -> list[list[float]]:
        cells = self.metrics.confusion
        listed: list[list[float]] = (cells if (cells % 1).any() else cells.astype(int)).tolist()
        return listed

    def _by_class(self) -> list[tuple[Any, dict[str, float]]]:
        classes, columns = self.metrics.classes, self.metrics.by_class
        return [
            (label, {name: float(values[place]) for name, values in columns.items()})
            for place, label in enumerate(classes)
        ] + [(f"{kind} average", scores) for kind, scores in self.metrics.averages.items()]

    @property
    def per_class(self) -> "pd.DataFrame":
        """Each class against the rest, and the averages."""
        import pandas as pd

        labels, rows = zip(*self._by_class(), strict=True)
        return pd.DataFrame(rows, pd.Index(labels, name="class"))

    def _curves(self, label: Any) -> Curves:
        curves = self.metrics.curves
        if label is None and len(curves) > 1:
            raise OptionError("Name the class to set against the rest.")
        place = 0 if label is None else find_level(label, list(curves), "The curves' outcome")
        return list(curves.values())[place]

    def curve(self, label: Any = None) -> "pd.DataFrame":
        """By threshold: recall, false positive rate, precision and lift, at up to 400 points."""
        import pandas as pd

        return pd.DataFrame(self._curves(label).cuts)

    def calibration_curve(self, label: Any = None) -> "pd.DataFrame":
        """Predicted and observed rates in tenths of the rows."""
        import pandas as pd

        return pd.DataFrame(self._curves(label).calibration)

    def decision_curve(self, label: Any = None) -> "pd.DataFrame":
        """The net benefit of acting on the model at each threshold, and of acting on everyone."""
        import pandas as pd

        return pd.DataFrame(self._curves(label).decisions)

    def remarks(self) -> list[str]:
        """What a reader of the figures should know."""
        return [*sentences(self.metrics.notes), *self.notes]

    def score_grid(self) -> Grid:
        """The scores as text cells."""
        sides = self._sides()
        header = ["Measure", *(side.kind.capitalize() for side in sides)]
        rows = [
            [name, *(_figure(side[key]) for side in sides)]
            for key, name in NAMES.items()
            if key in self.metrics.scores
        ]
        return Grid([header, ["Observations", *(count(side["n"]) for side in sides)], *rows])

    def class_grid(self) -> Grid:
        """The figures of each class as text cells."""
        keys = [
            key
            for key in ("precision", "recall", "specificity", "f1", "auc")
            if key in self.metrics.by_class
        ]
        rows = [
            [
                str(label),
                count(scores["n"]) if "n" in scores else "",
                *(_figure(scores[k]) if k in scores else "" for k in keys),
            ]
            for label, scores in self._by_class()
        ]
        return Grid([["Class", "n", *(NAMES[key] for key in keys)], *rows])

    def parts(self) -> list[Part]:
        classes = list(map(str, self.metrics.classes))
        parts: list[Part] = [Heading(self.title), self.score_grid()]
        if len(classes) <= _MOST_CLASSES:
            rows = (
                [label, *map(count, row)]
                for label, row in zip(classes, self._confusion(), strict=True)
            )
            parts += [
                Heading(f"Confusion matrix ({self.kind})"),
                Grid([["True \\ predicted", *classes], *rows]),
            ]
        if len(classes) > 2:
            parts += [Heading(f"Each class against the rest ({self.kind})"), self.class_grid()]
        return [*parts, Lines(self.remarks())] if self.remarks() else parts

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        result = {
            "kind": self.kind,
            **_finite(self.metrics.scores),
            "classes": list(self.metrics.classes),
            "confusion_matrix": self._confusion(),
            "per_class": {str(label): _finite(scores) for label, scores in self._by_class()},
            "notes": self.remarks(),
        }
        return result if self.training is None else result | {"training": self.training.to_dict()}
