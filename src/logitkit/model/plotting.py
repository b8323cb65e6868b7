"""`model.plot`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from logitkit.arrays import Floats
from logitkit.errors import OptionError
from logitkit.files.access import open_table
from logitkit.fitting.assessment import read_known
from logitkit.formula.inputs import Population, spread_rows
from logitkit.inference.changes import holds_dates
from logitkit.inference.subgroups import By
from logitkit.model import views
from logitkit.model.base import ModelBase
from logitkit.model.bin_plots import BinPlots
from logitkit.model.flexible_plots import FlexiblePlots
from logitkit.model.grouped_plots import GroupedPlots
from logitkit.report import Evaluation
from logitkit.report.plots import checks, performance, shapes
from logitkit.report.plots.style import class_name, text

_GRID = 150
_MOST_ROWS = 5000  # that an effect curve averages over
_MOST_POINTS = 2000
_MOST_TERMS = 200


class Plots(GroupedPlots, FlexiblePlots, BinPlots):
    """The pictures of a model.

    Each method draws on `ax`, or on a new figure, and returns the axes.

    Those of performance show cross-validated or test figures, or the figures on `data`: a table,
    or an `Evaluation`.
    """

    def __init__(self, model: ModelBase) -> None:
        self._model, self._result = model, model._fitted

    def _evaluation(self, data: Any) -> Evaluation:
        return data if isinstance(data, Evaluation) else self._model._held_out(data)

    def confusion(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """The confusion matrix as a heat map.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.confusion()
        """
        return performance.confusion(self._evaluation(data), ax)

    def roc(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """The ROC curve; with more classes, each against the rest.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.roc()
        """
        return performance.roc(self._evaluation(data), ax)

    def precision_recall(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """Precision against recall.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.precision_recall()
        """
        return performance.precision_recall(self._evaluation(data), ax)

    def calibration(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """Observed against predicted rates.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.calibration()
        """
        return performance.calibration(self._evaluation(data), ax)

    def lift(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """How much commoner a class is among the rows that score highest.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.lift()
        """
        return performance.lift(self._evaluation(data), ax)

    def decision_curve(self, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """The net benefit of acting at each threshold.

        Args:
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome, or an `Evaluation`; by default the held-out figures.

        Examples:
            >>> model.plot.decision_curve()
        """
        return performance.decision(self._evaluation(data), ax)

    def _rows(self, data: Any) -> Population:
        self._result.require_probabilities()
        return self._model._population(data, roughly=True)[1].thinned(_MOST_ROWS)

    def _probability(self, average: bool) -> str:
        result = self._result
        event = f" of {class_name(result.classes[1], 16)}" if result.family.has_event else ""
        return f"{'Average probability' if average else 'Probability'}{event}"

    def importance(self, ax: Axes | None = None, *, most: int = 15, data: Any = None) -> Axes:
        """Each variable's share of importance, as bars.

        Args:
            ax: The axes to draw on; by default a new figure's.
            most: How many of the leading variables to show.
            data: Rows to judge them on; by default the training rows.

        Examples:
            >>> model.plot.importance()
        """
        shares = dict([*self._model._ranking(data).shares.items()][:most])
        return shapes.importance(
            [*map(self._result.design.label_of, shares)], [*shares.values()], ax
        )

    def effect(
        self, x: str | None = None, ax: Axes | None = None, *, by: By = None, data: Any = None
    ) -> Axes:
        """The average probability as one column varies, over at most 5,000 rows.

        Args:
            x: The column to vary.
            by: A column, for a curve in each of its subgroups.
            ax: The axes to draw on; by default a new figure's.
            data: Rows to average over; by default the training rows.

        Examples:
            >>> model.plot.effect("age")
        """
        result, rows = self._result, self._rows(data)
        (name,) = views.choose_axes(result, rows, [x], numeric=False)
        values, categories = views.axis_values(result, rows, name)
        bands, label = views.bands(result, rows, name, values, by), result.design.label_of(name)
        title = f"By {text(label, 28)}"
        if by is not None:
            subgroups = by if isinstance(by, str) else next(iter(by))
            title += f" and {text(result.design.label_of(subgroups), 16)}"
        if categories and len(values) > views.MANY_LEVELS and len(bands) == 1:
            ((key, band),) = bands.items()
            order = np.argsort(-band[0], kind="stable")
            values, bands = [values[place] for place in order], {key: band[:, order]}
        if holds_dates(result.design, name) and not categories:
            values = list((86_400 * np.array(values)).astype("datetime64[s]"))
        return shapes.curves(label, values, bands, (title, self._probability(True)), ax, categories)

    def curve(self, x: str | None = None, ax: Axes | None = None, *, data: Any = None) -> Axes:
        """The S-curve with its band, the other columns at their median or commonest level.

        Args:
            x: The column to vary.
            ax: The axes to draw on; by default a new figure's.
            data: Rows that give the range and the typical values.

        Examples:
            >>> model.plot.curve("age")
        """
        result, rows, refitter = self._result, self._rows(data), self._model._refitter
        (name,) = views.choose_axes(result, rows, [x], numeric=True)
        column, alone = np.asarray(rows.columns[name], np.float64), len(result.design.inputs) == 1
        values, observed = np.linspace(np.nanmin(column), np.nanmax(column), 100).tolist(), None
        # Observed rates mix all the other columns' values, so they suit only a lone predictor.
        if alone and data is None and refitter and result.dataset and result.family.has_event:
            observed = views.observed_rates(
                refitter, np.asarray(result.rows().columns[name], np.float64)
            )
        bands = views.bands(result, views.typical_rows(result, rows, {}, 1), name, values)
        title = "Fitted curve" if alone else "Fitted curve, for a typical row"
        return shapes.curves(
            result.design.label_of(name),
            values,
            bands,
            (title, self._probability(False)),
            ax,
            False,
            observed,
        )

    def boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        ax: Axes | None = None,
        *,
        data: Any = None,
    ) -> Axes:
        """The rows by two numeric columns, over the regions in which each class is predicted.

        Any other columns are at their median or commonest level.

        Args:
            x: The column across.
            y: The column up.
            ax: The axes to draw on; by default a new figure's.
            data: A table with the outcome; by default the training rows.

        Examples:
            >>> dosed = data.assign(dose=rng.random(300))
            >>> lk.fit("ill ~ age + dose", dosed).plot.boundary("age", "dose")
        """
        result = self._result
        frame = (
            self._model._with_rows().frame
            if data is None
            else read_known(result, open_table(data))[0]
        )
        rows = self._rows(data)
        names = views.choose_axes(result, rows, [x, y], numeric=True)
        shown = spread_rows(len(frame), _MOST_POINTS)
        across, up = (np.asarray(frame.columns[name], np.float64)[shown] for name in names)
        labels = frame.labels if frame.trials is None else 2 * frame.labels > frame.trials
        grid = [self._axis(name, values) for name, values in zip(names, (across, up), strict=True)]
        varied = dict(zip(names, (axis.ravel() for axis in np.meshgrid(*grid)), strict=True))
        typical = views.typical_rows(result, rows, varied, _GRID**2)
        predictor = result.population_scorer.predictor_for(typical)
        margins = predictor.probabilities(typical.source, typical.offset).T
        if result.threshold is not None:
            margins[0] = result.threshold
        points = across, up, labels[shown]
        return shapes.regions(
            names, grid, margins.reshape(-1, _GRID, _GRID), points, frame.classes, ax
        )

    def _axis(self, name: str, values: Floats) -> Floats:
        """With a margin, unless a transform may be undefined there."""
        low, high = np.nanmin(values), np.nanmax(values)
        plain = all(
            variable.tree is None for variable in self._result.design.involving([name])[0].codings
        )
        margin = (0.04 * (high - low) * plain) if high > low else 1.0
        return np.linspace(low - margin, high + margin, _GRID)

    def forest(
        self, ax: Axes | None = None, *, per: Mapping[str, float] | None = None, by: By = None
    ) -> Axes:
        """Odds ratios with their intervals, or under another link the coefficients.

        Numbers get a round step, unless `per` is given. A factor's levels are compared with the
        commonest, unless `reference` named another. At most the 200 clearest terms are shown.

        Args:
            ax: The axes to draw on; by default a new figure's.
            per: Steps by column, as in `{"age": 10}`.
            by: A column, for the odds ratios in each of its subgroups.

        Examples:
            >>> model.plot.forest(per={"age": 10})
        """
        if by is not None:
            table = self._model.odds_ratios(per=per, by=by)
            return shapes.forest(views.subgroup_forest(self._result, table), ax)
        classes = self._result.coef_classes or [None]
        parts = views.forests(self._result, per, max(_MOST_TERMS // len(classes), 1))
        if not parts:
            raise OptionError(
                "The model has no single odds ratio to show. For a curve, use plot.effect()."
            )
        if len(classes) == 1:
            return shapes.forest(parts[0], ax)
        labels = [f"{part.label}: {label}" for part in parts for label in part.labels]
        title = "Against " + parts[0].title.rpartition(" against ")[2]
        return shapes.forest(
            parts[0]._replace(
                labels=labels, values=np.hstack([p.values for p in parts]), title=title
            ),
            ax,
        )

    def influence(self, ax: Axes | None = None, *, name_rows: bool = True) -> Axes:
        """Cook's distance against leverage. With `name_rows`, the top three get their index.

        Args:
            ax: The axes to draw on; by default a new figure's.
            name_rows: Whether to label the most influential rows.

        Examples:
            >>> model.plot.influence()
        """
        self._result.top()
        table = self._model.influence()
        return checks.influence(
            table.index if name_rows else None,
            table.leverage.to_numpy(),
            table.cooks_distance.to_numpy(),
            ax,
        )

    def path(self, ax: Axes | None = None) -> Axes:
        """The coefficients as the penalty varies; after `penalty="cv"`, with the held-out loss.

        Args:
            ax: The axes to draw on; by default a new figure's.

        Examples:
            >>> lk.fit("ill ~ .", data, penalty="cv").plot.path()
        """
        model, held_out = self._model, None
        penalties, slopes, names = views.penalty_path(model._with_rows())
        if (tuning := model._fitted.tuning) is not None:
            ratio = tuning.l1_ratios.index(model.l1_ratio)
            held_out = penalties, tuning.mean[ratio], tuning.error[ratio]
        return checks.path(penalties, slopes, names, model.penalty, held_out, ax)

    def loss(self, ax: Axes | None = None) -> Axes:
        """The objective at the start and after each step of the fit.

        Args:
            ax: The axes to draw on; by default a new figure's.

        Examples:
            >>> model.plot.loss()
        """
        result = self._result
        if result.random is not None or result.method in ("reml", "gee"):
            raise OptionError(
                "A fit with random terms, smooth terms or correlation keeps no steps."
            )
        return checks.loss([value / result.weight for value in result.history], ax)
