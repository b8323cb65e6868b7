"""A fit on partitions, and its holdout."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.checks import may_be_table_of_counts
from logitkit.data.columns import Column, Factor, factorise
from logitkit.data.observations import complete_rows
from logitkit.data.outcome import refuse_typos, require_classes, totals_error
from logitkit.dataset import Dataset, Grouping, PartitionedDataset
from logitkit.dataset.partitioned import sample_rate
from logitkit.errors import DataError, OptionError
from logitkit.evaluation import ThresholdRule
from logitkit.evaluation.pooling import Pooled
from logitkit.fitting.assessment import judge, predict_known
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import (
    ReadingNotes,
    classes_of,
    dropping_notes,
    inspected,
    no_rows_left,
    read_cases,
)
from logitkit.fitting.refitting import Pipeline
from logitkit.fitting.roles import settle_weights
from logitkit.fitting.spec import FitSpec, refuse_on_partitions
from logitkit.formula.design import Design, KnownStatistics
from logitkit.formula.expressions import Variable
from logitkit.formula.functions import Standardiser, function_of
from logitkit.formula.inputs import Inputs
from logitkit.formula.syntax import Call, spelled
from logitkit.formula.terms import Target
from logitkit.inference.result import IN_PARTITIONS, FitResult
from logitkit.notes import ReadInPartitions, TestShare
from logitkit.optimize import Coefficients
from logitkit.options import require_folds
from logitkit.partitions import Partitions
from logitkit.prediction import Means
from logitkit.report import Evaluation
from logitkit.streaming.merged_schema import MergedSchema, column_request, standardisers
from logitkit.streaming.pieces import CLUSTER, ColumnRequest, Piece, TableScan
from logitkit.streaming.row_statistics import RowStatistics, Selection, Split, row_statistics
from logitkit.streaming.sources import Stream

_FEWEST_COUNTED_ROWS = 10_000  # from which holding out whole rows is as good as dealing them


@dataclass(frozen=True)
class _Encoder:
    """From a piece to what the solvers read. It goes to the workers."""

    selection: Selection
    encoding: Encoder
    design: Design
    classes: tuple[Any, ...]
    mean_weight: float

    def cases(self, piece: Piece, held: bool = False) -> ModelFrame | None:
        rows = self.selection.rows(piece, held)
        return self.selection.cases(rows, self.classes, self.mean_weight) if rows.n_rows else None

    def dataset(self, cases: ModelFrame) -> Dataset:
        source = self.design.encode(cases.columns, len(cases), cases.place)
        return self.encoding.dataset(replace(cases, index=None), self.design, source, {})

    def __call__(self, piece: Piece) -> Dataset | None:
        return None if (cases := self.cases(piece)) is None else self.dataset(cases)


@dataclass
class PartitionedRefitter:
    """What a model keeps to go back to its partitions."""

    stream: Stream
    wanted: ColumnRequest
    method: Pipeline
    encoder: _Encoder
    statistics: RowStatistics
    some: tuple[ModelFrame, Floats]
    """The sample, and how many rows each of it stands for."""
    holdout: Split
    fitted: FitResult = field(init=False)

    @property
    def cases(self) -> NoReturn:
        raise OptionError(IN_PARTITIONS)

    def optimism(self, samples: int, seed: int) -> NoReturn:
        refuse_on_partitions("The bootstrap")

    def fit(
        self, parts: Partitions, without: Floats | None = None, start: Coefficients | None = None
    ) -> FitResult:
        """`without` has each class's rows and weight, if the holdout is left out of this fit."""
        encoder, (cases, shares), encoding = self.encoder, self.some, self.method.encoding
        sums = np.array([self.statistics.classes[label][:2] for label in encoder.classes])
        method = self.method
        if without is not None:
            encoder, sums = (
                replace(encoder, selection=replace(encoder.selection, split=self.holdout)),
                without,
            )
            method = method.with_options(needs_errors=False)
        if not sums[:, 0].all():
            raise DataError("Some class has too few rows to hold any out.")
        sample, grouping = encoder.dataset(cases), None
        sample = replace(sample, columns=Inputs(encoder.design, sample.rows.source, cases.columns))
        if cases.trials is not None:
            grouping = Grouping(self.statistics.n_rows, *self.statistics.grouping[1:].tolist())
        sums = sums / [1, encoder.mean_weight]
        dataset = PartitionedDataset.of(parts.map(encoder), sample, shares, sums, grouping)
        training = encoding.training(replace(dataset, start=start), encoder.design, encoder.classes)
        return method.fit_encoded(training, cases).kept()

    @contextmanager
    def _parts(self) -> Iterator[Partitions]:
        with self.stream.opened(self.wanted) as (parts, _):
            yield parts

    def _judged(self, parts: Partitions, tester: FitResult, split: Split | None) -> Evaluation:
        """One pass scores the model's own rows, and the held-out ones by a model without them."""
        encoder, notes = self.encoder, self.method.notes
        ratios = self.method.ratios(encoder.classes, np.array(self.fitted.totals))
        other = replace(encoder, selection=replace(encoder.selection, split=split))
        # They go to the workers, which have no use for the sample or its means.
        models = [
            replace(each.without_rows(), means=Means(np.empty(0))) for each in (self.fitted, tester)
        ]

        def pool(piece: Piece) -> list[Pooled | None]:
            sides = encoder.cases(piece), None if split is None else other.cases(piece, held=True)
            return [
                None if cases is None else Pooled.of(predict_known(model, cases, ratios=ratios)[0])
                for model, cases in zip(models, sides, strict=True)
            ]

        def add(left: list[Pooled | None], right: list[Pooled | None]) -> list[Pooled | None]:
            return [
                a if b is None else b if a is None else a + b
                for a, b in zip(left, right, strict=True)
            ]

        inside, outside = parts.map_reduce(pool, add)
        assert inside is not None
        training = judge(self.fitted, inside, "training", "Performance on the training rows", notes)
        if split is None:
            return training
        if outside is None:
            raise DataError("The rows are too few to hold any out.")
        kind = "test" if tester is self.fitted else "holdout"
        title = f"Performance on a random {split.share:.0%} of the rows, by a fit without them"
        return replace(judge(self.fitted, outside, kind, title, notes), training=training)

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
        require_folds("folds", folds)
        if Split(1 / folds, seed) != self.holdout or self.encoder.selection.split is not None:
            refuse_on_partitions(
                "A second way to split the rows", "Give fit the folds and the seed"
            )
        sums = np.array([self.statistics.classes[label][2:] for label in self.encoder.classes])
        with self._parts() as parts:
            refit = self.fit(parts, sums, self.fitted.scorer.predictor.coefficients)
            return self._judged(parts, refit, self.holdout)


def _known(
    statistics: RowStatistics, columns: dict[str, Column], calls: list[Call]
) -> tuple[dict[str, Column], KnownStatistics]:
    """The sample's columns with the levels that the used rows have, and what those rows teach."""
    totals, learned = {}, {}
    for name, weights in statistics.levels.items():
        column = columns[name]
        assert isinstance(column, Factor)
        columns[name] = column.reordered(np.flatnonzero(weights))
        totals[name] = dict(zip(column.levels, weights.tolist(), strict=True))
    for call in calls:
        function = function_of(call)
        assert isinstance(function, Standardiser)
        learned[spelled(call)] = function.state_from(*statistics.moments[call].tolist())
    return columns, KnownStatistics(learned, totals)


def _outcome_values(statistics: RowStatistics, schema: MergedSchema) -> Column:
    """Each class once."""
    outcome = schema.formula.outcome
    if (outcome.tree is None or outcome.labels) and outcome.columns[0] in schema.factors:
        shared = schema.factors[outcome.columns[0]][0]
        return shared._replace(
            codes=np.array([shared.levels.index(label) for label in statistics.classes])
        )
    return np.array(list(statistics.classes))


def _settled(spec: FitSpec, outcome: Variable, scan: TableScan) -> FitSpec:
    """What `weights` means. An outcome that is a ratio is taken to hold shares."""
    values = scan.columns[outcome.columns[0]].facts
    shares = values is not None and not values.whole and 0 <= values.low <= values.high <= 1
    if outcome.tree is not None:
        shares = not outcome.stepwise and spec.weights in outcome.columns
    weights = None if spec.weights is None else scan.columns[spec.weights].facts
    return settle_weights(spec, shares, weights is not None and not weights.whole)


def _refuse_foreign_rows(
    outcome: Column,
    variable: Variable,
    spec: FitSpec,
    statistics: RowStatistics,
    sample: dict[str, Column],
    place: Callable[[int], str],
) -> None:
    """A mistyped class, or a row of totals. The sample has rows of every class."""
    weights = np.array([sums[1] for sums in statistics.classes.values()])
    if spec.trials is not None:
        trials, events, where = statistics.largest
        if statistics.n_rows >= 4 and (2 * trials, 2 * events) == (weights.sum(), weights[1]):
            raise totals_error(variable.name, where)
    elif isinstance(outcome, Factor) and spec.levels is None and variable.tree is None:
        sampled = factorise(sample[variable.columns[0]]).reordered(outcome.codes)
        refuse_typos(sampled, weights, variable.name, place)


def fit_streamed(
    formula: str | Target, stream: Stream, spec: FitSpec
) -> tuple[PartitionedRefitter, Evaluation | None]:
    """Read the table, count what the model uses, and then fit."""
    spec.require_partitionable()
    if spec.threshold is not None and ThresholdRule.read(spec.threshold).kind != "fixed":
        refuse_on_partitions("Choosing a threshold", "Give it a number")
    head, origin = stream.head()
    split = None if spec.test_size is None else Split(spec.test_size, spec.seed)
    wanted, holdout = (
        column_request(formula, head, origin, spec),
        Split(1 / spec.folds, spec.seed),
    )
    with stream.opened(wanted) as (parts, scan):
        schema = MergedSchema.of(formula, head, spec, scan)
        spec = _settled(spec, schema.formula.outcome, scan)
        named = spec.columns() | ({"cluster": CLUSTER} if spec.cluster else {})
        selection = Selection(schema, named, spec.missing == "error", split)
        calls, name = standardisers(schema.formula), schema.formula.outcome.name
        rate = sample_rate(sum(scan.sizes.values()), len(selection.inputs))
        count = partial(
            row_statistics, selection=selection, holdout=holdout, standardisers=calls, rate=rate
        )
        statistics = parts.map_reduce(count, RowStatistics.joined)
        if not statistics.n_rows:
            raise no_rows_left(statistics.missing)
        has_counts = spec.weights or spec.trials
        if split and has_counts and not spec.cluster and statistics.n_rows < _FEWEST_COUNTED_ROWS:
            refuse_on_partitions("test_size on a small table of counts")
        require_classes([label for label, sums in statistics.classes.items() if sums[0]], name)
        outcome, (columns, shares, place) = (
            _outcome_values(statistics, schema),
            statistics.sampled_rows(),
        )
        _refuse_foreign_rows(outcome, schema.formula.outcome, spec, statistics, columns, place)
        n_numeric = len(schema.numbers.intersection(schema.formula.dotted))
        if not spec.grouped and may_be_table_of_counts(statistics.n_rows, head.names, n_numeric):
            read_cases(formula, stream.whole(), spec)  # which refuses one
        _, classes, family = classes_of(outcome, name, spec)
        encoding = Encoder(schema.formula, family, spec, schema.formats)
        method = Pipeline(encoding)

        columns, known = _known(statistics, columns, list(calls))
        weight = sum(sums[1] for sums in statistics.classes.values())
        mean_weight = weight / statistics.n_rows if spec.sampling_weights else 1.0
        rows = complete_rows(Piece(columns, len(shares), (0, 0), "a sample", None), columns)
        cases = replace(selection.cases(rows, classes, mean_weight), place=place)
        encoder = _Encoder(
            selection, method.encoding, method.encoding.learn(cases, known)[0], classes, mean_weight
        )
        refitter = PartitionedRefitter(
            stream,
            wanted,
            method,
            encoder,
            statistics._replace(sample=[]),
            (cases, shares),
            holdout,
        )
        result = refitter.fit(parts)
        notes = [*dropping_notes(statistics.n_dropped, statistics.missing), *schema.notes]
        notes.append(ReadInPartitions(len(parts), stream.traffic.passes, len(cases)))
        if split is not None:
            notes.append(TestShare(split.share))
        account = ReadingNotes(statistics.n_dropped, schema.left_out, tuple(notes))
        refitter.fitted = inspected(account, cases, schema.formula, shares).attach(result)
        return refitter, None if split is None else refitter.tested()
