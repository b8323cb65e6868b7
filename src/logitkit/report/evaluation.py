"""How well a model predicts, for a terminal, a notebook or a program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.labels import find_level
from logitkit.errors import DataError, OptionError, suggestion
from logitkit.evaluation import Metrics, Predictions
from logitkit.evaluation.calibration import Calibration, log_odds
from logitkit.evaluation.curves import BANDS, Curves
from logitkit.evaluation.gains import cutoff_table, gains_table
from logitkit.evaluation.metrics import ranking_of
from logitkit.evaluation.pooling import Pooled
from logitkit.evaluation.ranking import Ranking
from logitkit.inference.distributions import critical_value
from logitkit.prediction.card import Card
from logitkit.report.document import Document, Grid, Heading, Lines, Part, for_json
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
    "gini": "Gini",
    "ks": "KS",
    "average_precision": "Average precision",
    "lift": "Lift in the top tenth",
    "calibration_slope": "Calibration slope",
    "calibration_slope_low": "  95% low",
    "calibration_slope_high": "  95% high",
    "calibration_intercept": "Calibration intercept",
    "calibration_intercept_low": "  95% low",
    "calibration_intercept_high": "  95% high",
    "mean_absolute_error": "Mean absolute error, in levels",
    "weighted_kappa": "Weighted kappa",
}
ON_AVERAGES = "Precision, recall, F1, AUC, lift and calibration are averages over the classes."
_BY_SET = {
    "accuracy": "Accuracy by set",
    "baseline_accuracy": "Accuracy of guessing within each set",
}
_HEADERS = {
    "points_low": "Points from",
    "points_high": "to",
    "points": "Decline up to points",
    "low": "From",
    "high": "to",
    "events": "Events",
    "predicted": "Predicted",
    "event_rate": "Event rate",
    "lift": "Lift",
    "share_of_rows": "Rows so far",
    "share_of_events": "Events so far",
    "threshold": "Flag from",
    "approval_rate": "Not flagged",
    "event_rate_approved": "Event rate, not flagged",
    "event_rate_declined": "Event rate, flagged",
    "false_positive_rate": "False positive rate",
}
_CARD_HEADERS = _HEADERS | {
    "approval_rate": "Approved",
    "event_rate_approved": "Event rate, approved",
    "event_rate_declined": "Event rate, declined",
}
_COUNTS = ("n", "events", "points", "points_low", "points_high")
_MOST_CLASSES = 20  # in a printed confusion matrix

Columns = dict[str, Floats]


class Period(NamedTuple):
    """Later rows, as a fit to earlier ones has predicted them."""

    first: str
    last: str
    scores: dict[str, float]


def _figure(value: float) -> str:
    return "" if isnan(value) else f"{value:z.4f}"


def _records(columns: Columns) -> list[dict[str, float]]:
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _grid(corner: str, records: Sequence[dict[str, float]], names: Sequence[str] = ()) -> Grid:
    """A row for each record, under its name or else its number."""
    hidden, titles = set[str](), NAMES | _HEADERS
    if {"points", "points_low"} & records[0].keys():
        # A scorecard's points take the place of the probabilities that they stand for.
        hidden, titles = {"low", "high", "threshold"}, NAMES | _CARD_HEADERS
    keys = [key for key in records[0] if key not in hidden]
    header = [corner, *(titles.get(key, key) for key in keys)]
    rows = (
        [names[place] if names else str(place + 1)]
        + [count(row[key]) if key in _COUNTS else _figure(row[key]) for key in keys]
        for place, row in enumerate(records)
    )
    return Grid([header, *rows])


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
    periods: tuple[Period, ...] = ()
    repeats: tuple[dict[str, float], ...] = ()
    """The scores of each cross-validation, where these are the mean of several."""
    df: float = inf
    """The degrees of freedom of its intervals."""
    card: Card | None = None
    """A scorecard's scale, on which the gains and cut-offs are given too."""
    held_out: str | None = None
    """Of a mixed model: "rows" of known groups, or the grouping factor whose groups were new."""
    predictions: Predictions | Pooled | None = None
    """What was judged. A pickle does not keep it."""
    index: Any = None
    """The rows' labels, which show two evaluations to be paired. A pickle does not keep them."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"predictions": None, "index": None}

    @property
    def scores(self) -> dict[str, float]:
        """Every score, by name."""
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

    def _place(self, label: Any) -> int:
        """The place of a class among the curves."""
        curves = self.metrics.curves
        if label is None and len(curves) > 1:
            raise OptionError("Name the class to set against the rest.")
        return 0 if label is None else find_level(label, list(curves), "The curves' outcome")

    def _curves(self, label: Any) -> Curves:
        return list(self.metrics.curves.values())[self._place(label)]

    def _ranking(self, label: Any) -> Ranking:
        if self.predictions is None:
            raise OptionError("This needs each row's prediction, which a pickle does not keep.")
        return ranking_of(self.predictions, self._place(label) + (len(self.metrics.curves) == 1))

    def curve(self, label: Any = None) -> "pd.DataFrame":
        """The ROC, precision-recall and lift curves as one table.

        Args:
            label: With more than two classes, the one to set against the rest.

        Returns:
            Recall, false positive rate, precision and lift, at up to 400 thresholds.

        Examples:
            >>> model.cross_validate().curve()
        """
        import pandas as pd

        return pd.DataFrame(self._curves(label).cuts)

    def calibration_curve(self, label: Any = None) -> "pd.DataFrame":
        """The calibration in tenths of the rows.

        Args:
            label: With more than two classes, the one to set against the rest.

        Returns:
            For each tenth, its size and its predicted and observed rates.

        Examples:
            >>> model.cross_validate().calibration_curve()
        """
        import pandas as pd

        return pd.DataFrame(self._curves(label).calibration)

    def _smooth_calibration(self, label: Any = None, level: float = 0.95) -> Columns | None:
        return Calibration(self._ranking(label)).curve(critical_value(level, self.df))

    def smooth_calibration(self, label: Any = None, level: float = 0.95) -> "pd.DataFrame":
        """The observed rate as a natural spline of the predicted log-odds, with a pointwise band.

        Args:
            label: With more than two classes, the one to set against the rest.
            level: The band's coverage.

        Returns:
            The columns predicted, observed, low and high, at 100 points.

        Examples:
            >>> model.cross_validate().smooth_calibration()
        """
        import pandas as pd

        if (curve := self._smooth_calibration(label, level)) is None:
            raise DataError(
                "No smooth curve fits: the predictions take too few values, or they separate the "
                "classes. Use calibration_curve()."
            )
        return pd.DataFrame(curve)

    def _with_points(self, table: Columns) -> Columns:
        """Led by a scorecard's points, which fall as the probability rises."""
        if (card := self.card) is None:
            return table
        if "threshold" in table:
            exact = card.offset - card.factor * log_odds(table["threshold"])
            return {"points": np.floor(exact + 1e-6)} | table
        low, high = (card.points(log_odds(table[end])) for end in ("high", "low"))
        return {"points_low": low, "points_high": high} | table

    def gains(self, bands: int = BANDS, label: Any = None) -> "pd.DataFrame":
        """The gains table: bands of equal size, the most probable first. Ties stay together.

        Args:
            bands: How many bands.
            label: With more than two classes, the one to set against the rest.

        Returns:
            By band: its low and high probability, n, events, predicted, event_rate and lift; and
            up to that band, share_of_rows, share_of_events and ks. A scorecard adds points_low and
            points_high.

        Examples:
            >>> model.cross_validate().gains(5)
        """
        import pandas as pd

        if not isinstance(bands, Integral) or not 1 <= bands <= 10**6:
            raise OptionError(f"bands must be a whole number from 1 to a million, not {bands!r}.")
        usual = bands == BANDS
        table = self._curves(label).gains if usual else gains_table(self._ranking(label), bands)
        return pd.DataFrame(
            self._with_points(table), pd.RangeIndex(1, len(table["n"]) + 1, name="band")
        )

    def cutoffs(
        self, thresholds: float | Sequence[float] | None = None, label: Any = None
    ) -> "pd.DataFrame":
        """What follows from declining rows from a probability on, and approving the others.

        Args:
            thresholds: The probabilities; by default those that decline each tenth of the rows.
            label: With more than two classes, the one to set against the rest.

        Returns:
            The columns threshold, approval_rate, event_rate_approved, event_rate_declined, recall
            and false_positive_rate. A scorecard adds the most points that are declined.

        Examples:
            >>> model.cross_validate().cutoffs([0.2, 0.5])
        """
        import pandas as pd

        if thresholds is None:
            return pd.DataFrame(self._with_points(self._curves(label).cutoffs))
        given = np.ravel(thresholds)
        if given.dtype.kind not in "iuf" or not ((given >= 0) & (given <= 1)).all():
            raise OptionError(f"thresholds must be probabilities from 0 to 1, not {thresholds!r}.")
        table = cutoff_table(self._ranking(label), given.astype(np.float64))
        return pd.DataFrame(self._with_points(table))

    @property
    def by_period(self) -> "pd.DataFrame":
        """After validation by time, the main scores in each period."""
        import pandas as pd

        if not self.periods:
            raise OptionError("These figures have no periods. Give fit validate_by.")
        return pd.DataFrame([{"first": a, "last": b, **scores} for a, b, scores in self.periods])

    @property
    def by_repeat(self) -> "pd.DataFrame":
        """The scores of each repeat of a cross-validation."""
        import pandas as pd

        return pd.DataFrame(self.repeats or [self.scores]).rename_axis("repeat")

    def decision_curve(self, label: Any = None) -> "pd.DataFrame":
        """The decision curve (Vickers and Elkin 2006).

        Args:
            label: With more than two classes, the one to set against the rest.

        Returns:
            By threshold: net_benefit, of acting on the model, and treat_all, of acting on everyone.

        Examples:
            >>> model.cross_validate().decision_curve()
        """
        import pandas as pd

        return pd.DataFrame(self._curves(label).decisions)

    def remarks(self) -> list[str]:
        """What a reader of the figures should know."""
        averaged = [ON_AVERAGES] if len(self.metrics.classes) > 2 else []
        return [*sentences(self.metrics.notes), *self.notes, *averaged]

    def _cell(self, key: str) -> str:
        """On the training rows the fit itself has set the calibration, so that has no interval."""
        idle = self.kind == "training" and re.fullmatch("calibration_.*_(low|high)", key)
        return "" if idle else _figure(self[key])

    def score_grid(self) -> Grid:
        """The scores as text cells."""
        sides, keys = self._sides(), [key for key in NAMES if key in self.metrics.scores]
        header = ["Measure", *(side.kind.capitalize() for side in sides)]
        names = NAMES | _BY_SET if "n_sets" in self.metrics.scores else NAMES
        rows = [[names[key], *(side._cell(key) for side in sides)] for key in keys]
        sizes = ["Observations", *(count(side["n"]) for side in sides)]
        if self.repeats:
            header, sizes = [*header, "SD over repeats"], [*sizes, ""]
            for key, row in zip(keys, rows, strict=True):
                row.append(_figure(float(np.std([each[key] for each in self.repeats], ddof=1))))
        return Grid([header, sizes, *rows])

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

    def _period_parts(self) -> list[Part]:
        if not self.periods:
            return []
        names = [a if a == b else f"{a} to {b}" for a, b, _ in self.periods]
        return [Heading("By period"), _grid("Period", [p.scores for p in self.periods], names)]

    def _tables(self) -> dict[str, list[dict[str, float]]]:
        """A binary model's gains and cut-offs."""
        if len(self.metrics.classes) > 2:
            return {}
        curves = self._curves(None)
        tables = {"gains": curves.gains, "cutoffs": curves.cutoffs}
        return {name: _records(self._with_points(table)) for name, table in tables.items()}

    def gains_parts(self) -> list[Part]:
        """The gains and cut-off tables as a document."""
        if not (tables := self._tables()):
            raise OptionError("The gains and cut-off tables are for a binary model.")
        parts: list[Part] = [Heading(f"Gains ({self.kind})"), _grid("Band", tables["gains"])]
        if tables["cutoffs"]:
            parts += [Heading(f"Cut-offs ({self.kind})"), _grid("After band", tables["cutoffs"])]
        return parts

    def details(self) -> list[Part]:
        """The tables of periods, gains and cut-offs, where they apply."""
        return [*self._period_parts(), *(self.gains_parts() if self._tables() else ())]

    def parts(self) -> list[Part]:
        classes = list(map(str, self.metrics.classes))
        parts: list[Part] = [Heading(self.title), self.score_grid(), *self._period_parts()]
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
            **for_json(self.metrics.scores),
            "classes": list(self.metrics.classes),
            "confusion_matrix": self._confusion(),
            "per_class": {str(label): for_json(scores) for label, scores in self._by_class()},
            **{name: [*map(for_json, rows)] for name, rows in self._tables().items()},
            "notes": self.remarks(),
        }
        if self.periods:
            result["periods"] = [{"first": a, "last": b, **for_json(s)} for a, b, s in self.periods]
        if self.repeats:
            result["repeats"] = [*map(for_json, self.repeats)]
        return result if self.training is None else result | {"training": self.training.to_dict()}
