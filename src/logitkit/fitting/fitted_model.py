"""What a fit leaves behind, and how it scores and is judged on rows whose outcome is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.data.faults import Faults
from logitkit.data.observations import complete_rows
from logitkit.data.table import Table
from logitkit.errors import DataError, listing
from logitkit.evaluation import Predictions, Tuning, measure
from logitkit.evaluation.pooling import Pooled
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import known_cases, role_columns
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Population
from logitkit.inference import FitResult
from logitkit.matrices import Stored
from logitkit.optimize.objective import Rows
from logitkit.optimize.objectives.conditional import Conditional, informative_rows
from logitkit.prediction import Scorer
from logitkit.report import Evaluation
from logitkit.runtime.threads import numerics


@dataclass(frozen=True)
class FittedModel:
    """All of a model that a file keeps."""

    result: FitResult
    scorer: Scorer
    outcome: Variable
    roles: Mapping[str, str] = field(default_factory=dict)
    """The column that each keyword named."""
    threshold: float | None = None
    n_dropped: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)
    tuning: Tuning | None = None

    def read(self, table: Table) -> tuple[ModelFrame, list[str]]:
        """New rows with their outcomes, and notes on them. Weights count if the table has them."""
        table = table.as_trained(self.scorer.design.formats)
        needed = ("offset", "trials", "strata")
        named = {
            role: name for role, name in self.roles.items() if role in needed or table.has(name)
        }
        columns, present = role_columns(table, named)
        inputs = self.scorer.read(table, Faults(table.n_rows, table.place, strict=True))
        classes = self.result.findings.classes
        for name in self.outcome.columns:
            plain = self.outcome.tree is None and "trials" not in named
            as_labels = plain and any(isinstance(label, str) for label in classes)
            columns[name] = table.labels(name, classes) if as_labels else table.column(name)
        optional = set(inputs) - set(columns) if self.scorer.design.imputation else set()
        rows = complete_rows(table, inputs | columns, present, optional=optional)
        if not rows.n_rows:
            raise DataError(f"No rows can be evaluated: each lacks one of {listing(rows.missing)}.")
        cases = known_cases(rows, self.outcome, classes, named, list(self.scorer.design.sources()))
        notes = [f"Rows left out for missing values: {rows.n_dropped:,}."] if rows.n_dropped else []
        notes += [
            f"The table has no column {name!r}, so {role} was not used."
            for role, name in self.roles.items()
            if role not in named
        ]
        return cases.normalised(), notes

    def predictions(
        self,
        cases: ModelFrame,
        unseen: str = "average",
        ratios: Floats | None = None,
        numbers: Integers | None = None,
    ) -> tuple[Predictions, int]:
        """Also counts the rows that have an unseen level. See `ModelFrame.beside` for the rest."""
        faults = Faults(len(cases), cases.place, strict=True)
        encoded = replace(self.scorer, offset=None).encode_columns(
            dict(cases.columns), faults, unseen
        )
        rows = encoded.population._replace(offset=cases.offset)
        scored = replace(self, scorer=encoded.scorer).beside(cases, rows, ratios, numbers)
        return scored, encoded.n_unseen

    def beside(
        self,
        cases: ModelFrame,
        rows: Population,
        ratios: Floats | None,
        numbers: Integers | None = None,
    ) -> Predictions:
        """The same for cases that are already encoded."""
        found, predictor = self.result.findings, self.scorer.predictor
        numbers = np.arange(len(cases)) if numbers is None else numbers
        if cases.strata is not None:
            eta = predictor.linear(rows.source, rows.offset)[:, 0]
            return self._within_sets(cases.beside(np.column_stack([eta, eta]), None, None, numbers))
        probabilities = predictor.probabilities(rows.source, rows.offset)
        if found.classes != cases.classes:
            # A class that a fold lacked gets half an observation's probability.
            wider = np.full((len(cases), len(cases.classes)), 0.5 / found.weight)
            wider[:, [cases.classes.index(label) for label in found.classes]] = probabilities
            probabilities = wider / wider.sum(1, keepdims=True)
        return cases.beside(probabilities, self.threshold, ratios, numbers)

    def _within_sets(self, scores: Predictions) -> Predictions:
        """From linear predictors to each row's chance of being among its set's cases."""
        assert scores.units is not None
        rows, sizes = informative_rows(scores.units, scores.labels)
        labels, weights = scores.labels[rows], scores.weights[rows]
        sets = Rows(Stored(scores.probabilities[None, rows, 0]), labels, weights, None)
        with numerics():
            chances = Conditional(sets, sizes).chances(np.ones(1))
        decided = (chances > 0.5).astype(np.intp)
        both = np.column_stack([1 - chances, chances])
        return Predictions(labels, both, decided, weights, scores.units[rows])

    def judge(
        self,
        predictions: Predictions | Pooled,
        kind: str,
        title: str,
        notes: list[str],
        n_unseen: int = 0,
    ) -> Evaluation:
        """The figures, with what a reader should know of them."""
        found, notes = self.result.findings, list(notes)
        if n_unseen:
            notes.append(
                f"Rows with a level not seen in training, given its average effect: {n_unseen:,}."
            )
        if found.n_strata is not None:
            notes.append(
                "Probabilities are those of being a case, given the set's number of cases."
            )
        if found.family.has_event:
            notes.append(f"Precision, recall and lift are those of the {found.event}.")
        metrics = measure(predictions, found.classes, found.family.ordered)
        return Evaluation(metrics, kind, title, tuple(notes))
