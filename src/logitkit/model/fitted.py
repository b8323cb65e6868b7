"""What a fit leaves behind, and how it scores and is judged on rows whose outcome is known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from logitkit.arrays import Floats, Integers
from logitkit.errors import DataError, listing
from logitkit.evaluation import Predictions, Tuning, measure
from logitkit.evaluation.pooling import Pooled
from logitkit.inference import Study
from logitkit.matrices import Stored
from logitkit.model.cases import Cases
from logitkit.model.reading import known_cases, role_columns
from logitkit.report import Evaluation
from logitkit.scoring import Scorer
from logitkit.solvers.conditional import Conditional, informative_rows
from logitkit.solvers.objective import Rows
from logitkit.tables.columns import Table
from logitkit.tables.expressions import Variable
from logitkit.tables.faults import Faults
from logitkit.tables.inputs import Population
from logitkit.tables.observations import complete_rows
from logitkit.threads import numerics


@dataclass(frozen=True)
class Fitted:
    """All of a model that a file keeps."""

    study: Study
    scorer: Scorer
    outcome: Variable
    roles: Mapping[str, str] = field(default_factory=dict)
    """The column that each keyword named."""
    threshold: float | None = None
    n_dropped: int = 0
    left_out: Mapping[str, str] = field(default_factory=dict)
    tuning: Tuning | None = None

    def read(self, table: Table) -> tuple[Cases, list[str]]:
        """New rows with their outcomes, and notes on them. Weights count if the table has them."""
        needed = ("offset", "trials", "strata")
        named = {role: own for role, own in self.roles.items() if role in needed or table.has(own)}
        columns, present = role_columns(table, named)
        inputs = self.scorer.read(table, Faults(table.n_rows, table.place, strict=True))
        classes = self.study.findings.classes
        for own in self.outcome.columns:
            plain = self.outcome.tree is None and "trials" not in named
            columns[own] = table.labels(own, classes) if plain else table.column(own)
        optional = set(inputs) - set(columns) if self.scorer.design.imputation else set()
        rows = complete_rows(table, inputs | columns, present, optional=optional)
        if not rows.n_rows:
            raise DataError(f"No rows can be evaluated: each lacks one of {listing(rows.missing)}.")
        cases = known_cases(rows, self.outcome, classes, named, list(self.scorer.design.sources()))
        notes = [f"Rows left out for missing values: {rows.n_dropped:,}."] * bool(rows.n_dropped)
        notes += [
            f"The table has no column {own!r}, so {role} was not used."
            for role, own in self.roles.items()
            if role not in named
        ]
        return cases.normalised(), notes

    def predictions(
        self,
        cases: Cases,
        unseen: str = "average",
        ratios: Floats | None = None,
        numbers: Integers | None = None,
    ) -> tuple[Predictions, int]:
        """Also counts the rows that have an unseen level. See `Cases.beside` for the rest."""
        faults = Faults(len(cases), cases.place, strict=True)
        encoded = replace(self.scorer, offset=None).encode_columns(
            dict(cases.columns), faults, unseen
        )
        rows = encoded.population._replace(offset=cases.offset)
        scored = replace(self, scorer=encoded.scorer).beside(cases, rows, ratios, numbers)
        return scored, encoded.n_unseen

    def beside(
        self, cases: Cases, rows: Population, ratios: Floats | None, numbers: Integers | None = None
    ) -> Predictions:
        """The same for cases that are already encoded."""
        found, predictor = self.study.findings, self.scorer.predictor
        numbers = np.arange(len(cases)) if numbers is None else numbers
        if cases.strata is not None:
            eta = predictor.linear(rows.source, rows.offset)[:, 0]
            return self._within_sets(cases.beside(np.column_stack([eta, eta]), None, None, numbers))
        probabilities = predictor.probabilities(rows.source, rows.offset)
        if found.classes != cases.classes:
            # A class that a fold lacked gets half an observation's probability.
            wider = np.full((len(cases), len(cases.classes)), 0.5 / found.weight)
            wider[:, [cases.classes.index(own) for own in found.classes]] = probabilities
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
        found, notes = self.study.findings, list(notes)
        if n_unseen:
            notes.append(
                f"Rows with a level not seen in training, given its average effect: {n_unseen:,}."
            )
        if found.n_strata is not None:
            notes.append(
                "Probabilities are those of being a case, given the set's number of cases."
            )
        metrics = measure(predictions, found.classes, found.family == "ordinal")
        return Evaluation(metrics, kind, title, tuple(notes))
