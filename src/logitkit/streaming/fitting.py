"""A fit on partitions, and its holdout."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import sqrt
from typing import Any, NoReturn

import numpy as np

from logitkit.arrays import Floats
from logitkit.errors import DataError, OptionError
from logitkit.evaluation import ThresholdRule
from logitkit.evaluation.folds import require_seed, require_share
from logitkit.evaluation.pooling import Pooled
from logitkit.inference import Sample, Study
from logitkit.inference.findings import Grouping
from logitkit.inference.sample import Spread
from logitkit.likelihoods.base import weighted
from logitkit.model.cases import Cases
from logitkit.model.fitted import Fitted
from logitkit.model.procedure import Procedure
from logitkit.model.reading import Account, classes_of, leaks_in
from logitkit.model.refitting import Method
from logitkit.model.roles import Roles
from logitkit.model.training import Recipe, Training, sampling_notes
from logitkit.partitions import Partitions
from logitkit.report import Evaluation
from logitkit.solvers import Coefficients
from logitkit.solvers.partitioned import Partitioned, sample_rate
from logitkit.streaming.agreement import Agreement, refuse, standardisers, wanted_of
from logitkit.streaming.census import Census, Selection, Split, take_census
from logitkit.streaming.pieces import CLUSTER, Piece, Wanted
from logitkit.streaming.sources import Stream
from logitkit.tables.columns import Column, Factor
from logitkit.tables.design import Design, Known
from logitkit.tables.formula import Target
from logitkit.tables.inputs import Inputs
from logitkit.tables.observations import complete_rows
from logitkit.tables.outcome import require_classes

NO_ROWS = (
    "This needs all the training rows in memory, and they were read in partitions. Use Wald tests "
    "and intervals, or fit to a sample."
)


@dataclass(frozen=True)
class _Encoder:
    """From a piece to what the solvers read. It goes to the workers."""

    selection: Selection
    recipe: Recipe
    design: Design
    classes: tuple[Any, ...]
    mean_weight: float

    def cases(self, piece: Piece, held: bool = False) -> Cases | None:
        rows = self.selection.rows(piece, held)
        return self.selection.cases(rows, self.classes, self.mean_weight) if rows.n_rows else None

    def sample(self, cases: Cases) -> Sample:
        source = self.design.encode(cases.columns, len(cases), cases.place)
        return self.recipe.sample(replace(cases, index=None), self.design, source, {})

    def __call__(self, piece: Piece) -> Sample | None:
        return None if (cases := self.cases(piece)) is None else self.sample(cases)


@dataclass
class StreamedTrial:
    """What a model keeps to go back to its partitions."""

    stream: Stream
    wanted: Wanted
    method: Method
    encoder: _Encoder
    census: Census
    some: tuple[Cases, Floats]
    """The sample, and how many rows each of it stands for."""
    holdout: Split
    fitted: Fitted = field(init=False)

    @property
    def cases(self) -> NoReturn:
        raise OptionError(NO_ROWS)

    def optimism(self, samples: int, seed: int) -> NoReturn:
        refuse("The bootstrap")

    def fit(
        self, parts: Partitions, without: Floats | None = None, start: Coefficients | None = None
    ) -> Fitted:
        """`without` has each class's rows and weight, if the holdout is left out of this fit."""
        encoder, (cases, shares), recipe = self.encoder, self.some, self.method.recipe
        sums = np.array([self.census.classes[own][:2] for own in encoder.classes])
        method = self.method
        if without is not None:
            encoder, sums = (
                replace(encoder, selection=replace(encoder.selection, split=self.holdout)),
                without,
            )
            method = replace(method, procedure=replace(method.procedure, inferred=False))
        counts, totals = sums[:, 0].astype(np.intp), sums[:, 1] / encoder.mean_weight
        if not counts.all():
            raise DataError("Some class has too few rows to hold any out.")
        local = encoder.sample(cases)
        shares = (
            shares
            * totals.sum()
            / (shares @ weighted(local.counts(slice(None)).sum(0), local.repeats))
        )
        sample = local.problem._replace(
            weights=weighted(local.per_problem_row(shares), local.problem.weights)
        )
        encoded, rows = parts.map(encoder), local.population()
        columns = Inputs(encoder.design, rows.source, cases.columns)
        spread = Spread(
            Partitioned.problem(encoded, sample, counts, totals),
            {},
            None,
            sampled=cases.sampled,
            clusters=None if cases.clusters is None else cases.clusters[:0],
            prevalence=local.prevalence,
            start=start,
            parts=encoded,
            stand_in=rows._replace(columns=columns, weights=weighted(shares, rows.weights)),
            units=self.census.n_rows if local.repeats is None else totals.sum(),
            grouped=None
            if cases.trials is None
            else Grouping(self.census.n_rows, *self.census.grouping[1:].tolist()),
        )
        notes = sampling_notes(recipe.roles, spread, encoder.classes)
        training = Training(
            spread, encoder.design, recipe.formula.outcome.name, encoder.classes, notes, False
        )
        fitted = method.fit_encoded(training, cases)
        found = fitted.study.findings if without is not None else fitted.study.complete
        return replace(
            fitted, study=Study(found, encoder.design, no_rows=NO_ROWS, stand_in=spread.stand_in)
        )

    @contextmanager
    def _parts(self) -> Iterator[Partitions]:
        with self.stream.opened(self.wanted) as (parts, _):
            yield parts

    def _judged(self, parts: Partitions, tester: Fitted, split: Split | None) -> Evaluation:
        """One pass scores the model's own rows, and the held-out ones by a model without them."""
        encoder, totals = self.encoder, np.array(self.fitted.study.findings.totals)
        shares = self.method.recipe.roles.shares(encoder.classes, self.fitted.outcome.name)
        ratios = None if shares is None else shares * totals.sum() / totals
        other = replace(encoder, selection=replace(encoder.selection, split=split))
        models = [
            replace(own, study=Study(own.study.findings, encoder.design))
            for own in (self.fitted, tester)
        ]

        def pool(piece: Piece) -> list[Pooled | None]:
            sides = encoder.cases(piece), None if split is None else other.cases(piece, held=True)
            return [
                None if cases is None else Pooled.of(model.predictions(cases, ratios=ratios)[0])
                for model, cases in zip(models, sides, strict=True)
            ]

        def add(left: list[Pooled | None], right: list[Pooled | None]) -> list[Pooled | None]:
            return [
                a if b is None else b if a is None else a + b
                for a, b in zip(left, right, strict=True)
            ]

        inside, outside = parts.fold(pool, add)
        assert inside is not None
        notes = ["Classes are reweighted to their prevalence."] * (ratios is not None)
        training = self.fitted.judge(inside, "training", "Performance on the training rows", notes)
        if split is None:
            return training
        if outside is None:
            raise DataError("The rows are too few to hold any out.")
        kind = "test" if tester is self.fitted else "holdout"
        title = f"Performance on a random {split.share:.0%} of the rows, by a fit without them"
        return replace(self.fitted.judge(outside, kind, title, notes), training=training)

    @cached_property
    def training(self) -> Evaluation:
        with self._parts() as parts:
            return self._judged(parts, self.fitted, None)

    def tested(self) -> Evaluation:
        """On the rows that `test_size` set aside."""
        with self._parts() as parts:
            return self._judged(parts, self.fitted, self.encoder.selection.split)

    def cross_validated(self, folds: int, seed: int) -> Evaluation:
        """One holdout, by a refit that starts from the model and shares its design."""
        if Split(1 / folds, seed) != self.holdout or self.encoder.selection.split is not None:
            refuse("A second way to split the rows", "Give fit the folds and the seed")
        sums = np.array([self.census.classes[own][2:] for own in self.encoder.classes])
        with self._parts() as parts:
            refit = self.fit(parts, sums, self.fitted.scorer.predictor.coefficients)
            return self._judged(parts, refit, self.holdout)


def _require_possible(roles: Roles, procedure: Procedure, threshold: ThresholdRule | None) -> None:
    request = procedure.request
    require_seed(request.seed)
    if not isinstance(request.folds, int) or request.folds < 2:
        raise OptionError(f"folds must be a whole number from 2, not {request.folds!r}.")
    if request.tuned:
        refuse("penalty='cv'", "Give the penalty a number")
    if roles.missing == "impute":
        refuse("missing='impute'")
    if roles.strata or roles.nonparallel:
        refuse("strata" if roles.strata else "nonparallel")
    if threshold is not None and threshold.kind != "fixed":
        refuse("Choosing a threshold", "Give it a number")


def _known(
    census: Census, columns: dict[str, Column], calls: list[str]
) -> tuple[dict[str, Column], Known]:
    """The sample's columns with the levels that the used rows have, and what those rows teach."""
    totals, learned = {}, {}
    for name, weights in census.levels.items():
        column = columns[name]
        assert isinstance(column, Factor)
        columns[name] = column.reordered(np.flatnonzero(weights))
        totals[name] = dict(zip(column.levels, weights.tolist(), strict=True))
    for call in calls:
        count, mean, variance = census.moments[call].tolist()
        deviation = sqrt(variance * count / max(count - 1, 1)) if call.startswith("scale") else 1.0
        learned[call] = {"centre": mean, "scale": deviation or 1.0}
    return columns, Known(learned, totals)


def _outcome_values(census: Census, agreement: Agreement) -> Column:
    """Each class once."""
    outcome = agreement.formula.outcome
    if (outcome.tree is None or outcome.labels) and outcome.columns[0] in agreement.factors:
        shared = agreement.factors[outcome.columns[0]][0]
        return shared._replace(codes=np.array([shared.levels.index(own) for own in census.classes]))
    return np.array(list(census.classes))


def fit_streamed(
    formula: str | Target,
    stream: Stream,
    roles: Roles,
    procedure: Procedure,
    threshold: ThresholdRule | None,
    test_size: float | None,
) -> tuple[StreamedTrial, Account, Evaluation | None]:
    """Read the table, count what the model uses, and then fit."""
    _require_possible(roles, procedure, threshold)
    request, (head, origin) = procedure.request, stream.head()
    split = None if test_size is None else Split(require_share(test_size), request.seed)
    wanted, holdout = (
        wanted_of(formula, head, origin, roles),
        Split(1 / request.folds, request.seed),
    )
    with stream.opened(wanted) as (parts, survey):
        agreement = Agreement.of(formula, head, roles, wanted, survey)
        named = roles.named() | ({"cluster": CLUSTER} if roles.cluster else {})
        selection = Selection(agreement, named, roles.missing == "error", split)
        calls, name = standardisers(agreement.formula), agreement.formula.outcome.name
        rate = sample_rate(sum(survey.sizes.values()), len(selection.inputs))
        count = partial(
            take_census, selection=selection, holdout=holdout, standardisers=calls, rate=rate
        )
        census = parts.fold(count, Census.joined)
        gaps = ", ".join(f"{own}: {n:,}" for own, n in census.missing.items())
        if not census.n_rows:
            raise DataError(f"No rows are left: every one has a missing value ({gaps}).")
        require_classes([own for own, sums in census.classes.items() if sums[0]], name)
        _, classes, family = classes_of(_outcome_values(census, agreement), name, roles)
        method = Method(Recipe(agreement.formula, family, roles), procedure, threshold)

        columns, shares, place = census.sampled_rows()
        columns, known = _known(census, columns, list(calls))
        weight = sum(own[1] for own in census.classes.values())
        mean_weight = weight / census.n_rows if roles.sampling_weights else 1.0
        rows = complete_rows(Piece(columns, len(shares), (0, 0), "a sample", None), columns)
        cases = replace(selection.cases(rows, classes, mean_weight), place=place)
        encoder = _Encoder(
            selection, method.recipe, method.recipe.learn(cases, known)[0], classes, mean_weight
        )
        trial = StreamedTrial(
            stream, wanted, method, encoder, census._replace(sample=[]), (cases, shares), holdout
        )
        trial.fitted = trial.fit(parts)
        notes = [f"Rows dropped for missing values: {census.n_dropped:,} ({gaps})"] * bool(gaps)
        notes += [
            *agreement.notes,
            f"Read in {len(parts):,} partitions and {stream.traffic.passes} passes. Sentences and "
            f"plots average over {len(cases):,} sampled rows",
        ]
        notes += [f"About {split.share:.0%} of the rows are set aside for testing"] if split else []
        leaks = leaks_in({own: columns[own] for own in agreement.dotted}, cases, name)
        account = Account(census.n_dropped, agreement.left_out, tuple(notes), leaks)
        return trial, account, None if split is None else trial.tested()
