"""A fit on partitions, and its holdout."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.checks import may_be_table_of_counts, names_counts
from logitkit.data.outcome import require_classes, totals_error
from logitkit.dataset import Dataset, Grouping, PartitionedDataset
from logitkit.errors import DataError, OptionError
from logitkit.evaluation import ThresholdRule
from logitkit.evaluation.pooling import Pooled
from logitkit.fitting.assessment import judge, predict_known
from logitkit.fitting.conflicts import refuse_on_partitions
from logitkit.fitting.dropped import compare_dropped
from logitkit.fitting.encoding import Encoder
from logitkit.fitting.model_frame import ModelFrame
from logitkit.fitting.reading import (
    UsedRows,
    ingest,
    no_rows_left,
    read_frame,
    refuse_counts,
)
from logitkit.fitting.refitting import Pipeline
from logitkit.fitting.roles import settle_weights, with_formula_roles
from logitkit.fitting.spec import FitSpec
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.inputs import Inputs
from logitkit.formula.terms import Target
from logitkit.inference.result import IN_PARTITIONS, FitResult
from logitkit.notes import ReadInPartitions, TestShare
from logitkit.notes.evaluation import JudgedOn
from logitkit.optimize import Coefficients
from logitkit.options import require_folds
from logitkit.partitions import Partitions
from logitkit.partitions.sampling import Split, sample_rate
from logitkit.prediction import Means
from logitkit.report import Evaluation
from logitkit.streaming.merged_schema import MergedSchema, column_request, standardisers
from logitkit.streaming.pieces import CLUSTER, ColumnRequest, Piece, TableScan
from logitkit.streaming.row_statistics import RowStatistics, Selection, row_statistics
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

    def with_split(self, split: Split | None) -> "_Encoder":
        return replace(self, selection=replace(self.selection, split=split))

    def frame(self, piece: Piece, held: bool = False) -> ModelFrame | None:
        rows = self.selection.rows(piece, held)
        return self.selection.frame(rows, self.classes, self.mean_weight) if rows.n_rows else None

    def dataset(self, frame: ModelFrame) -> Dataset:
        source = self.design.encode(frame.columns, len(frame), frame.place)
        return self.encoding.dataset(replace(frame, index=None), self.design, source, {})

    def __call__(self, piece: Piece) -> Dataset | None:
        return None if (frame := self.frame(piece)) is None else self.dataset(frame)


@dataclass
class PartitionedRefitter:
    """What a model keeps to go back to its partitions."""

    stream: Stream
    wanted: ColumnRequest
    pipeline: Pipeline
    encoder: _Encoder
    statistics: RowStatistics
    sample: tuple[ModelFrame, Floats]
    """Its rows, and how many each stands for."""
    holdout: Split
    result: FitResult = field(init=False)

    @property
    def frame(self) -> NoReturn:
        raise OptionError(IN_PARTITIONS)

    def optimism(self, samples: int, seed: int) -> NoReturn:
        refuse_on_partitions("The bootstrap")

    def fit(
        self, parts: Partitions, without: Floats | None = None, start: Coefficients | None = None
    ) -> FitResult:
        """`without` has each class's rows and weight, if the holdout is left out of this fit."""
        encoder, (frame, shares), encoding = self.encoder, self.sample, self.pipeline.encoding
        sums = np.array([self.statistics.classes[label][:2] for label in encoder.classes])
        pipeline = self.pipeline
        if without is not None:
            encoder, sums = encoder.with_split(self.holdout), without
            pipeline = pipeline.with_options(needs_errors=False)
        if not sums[:, 0].all():
            raise DataError("Some class has too few rows to hold any out.")
        sample, grouping = encoder.dataset(frame), None
        sample = replace(sample, columns=Inputs(encoder.design, sample.rows.source, frame.columns))
        if frame.trials is not None:
            grouping = Grouping(self.statistics.n_rows, *self.statistics.grouping[1:].tolist())
        sums = sums / [1, encoder.mean_weight]
        dataset = PartitionedDataset.of(parts.map(encoder), sample, shares, sums, grouping)
        training = encoding.training(replace(dataset, start=start), encoder.design, encoder.classes)
        return pipeline.fit_encoded(training, frame).kept()

    @contextmanager
    def _parts(self) -> Iterator[Partitions]:
        with self.stream.opened(self.wanted) as (parts, _):
            yield parts

    def _judged(self, parts: Partitions, tester: FitResult, split: Split | None) -> Evaluation:
        """One pass scores the model's own rows, and the held-out ones by a model without them."""
        encoder, notes = self.encoder, self.pipeline.notes
        ratios = self.pipeline.ratios(encoder.classes, np.array(self.result.totals))
        other = encoder.with_split(split)
        # They go to the workers, which have no use for the sample or its means.
        models = [
            replace(each.without_rows(), means=Means(np.empty(0))) for each in (self.result, tester)
        ]

        def pool(piece: Piece) -> list[Pooled | None]:
            sides = encoder.frame(piece), None if split is None else other.frame(piece, held=True)
            return [
                None if frame is None else Pooled.of(predict_known(model, frame, ratios=ratios)[0])
                for model, frame in zip(models, sides, strict=True)
            ]

        def add(left: list[Pooled | None], right: list[Pooled | None]) -> list[Pooled | None]:
            return [
                a if b is None else b if a is None else a + b
                for a, b in zip(left, right, strict=True)
            ]

        inside, outside = parts.map_reduce(pool, add)
        assert inside is not None
        training = judge(self.result, inside, "training", JudgedOn("training"), notes)
        if split is None:
            return training
        if outside is None:
            raise DataError("The rows are too few to hold any out.")
        kind = "test" if tester is self.result else "holdout"
        title = JudgedOn("random", split.share)
        return replace(judge(self.result, outside, kind, title, notes), training=training)

    @cached_property
    def training(self) -> Evaluation:
        with self._parts() as parts:
            return self._judged(parts, self.result, None)

    def tested(self) -> Evaluation:
        """On the rows that `test_size` set aside."""
        with self._parts() as parts:
            return self._judged(parts, self.result, self.encoder.selection.split)

    def cross_validated(self, folds: int, seed: int) -> Evaluation:
        """One holdout, by a refit that starts from the model and shares its design."""
        require_folds("folds", folds)
        if Split(1 / folds, seed) != self.holdout or self.encoder.selection.split is not None:
            refuse_on_partitions(
                "A second way to split the rows", "Give fit the folds and the seed"
            )
        sums = np.array([self.statistics.classes[label][2:] for label in self.encoder.classes])
        with self._parts() as parts:
            refit = self.fit(parts, sums, self.result.scorer.predictor.coefficients)
            return self._judged(parts, refit, self.holdout)


def _settled(spec: FitSpec, outcome: Variable, scan: TableScan) -> FitSpec:
    """What `weights` means. An outcome that is a ratio is taken to hold shares."""
    values = scan.columns[outcome.columns[0]].facts
    shares = values is not None and not values.whole and 0 <= values.low <= values.high <= 1
    if outcome.tree is not None:
        shares = not outcome.stepwise and spec.weights in outcome.columns
    weights = None if spec.weights is None else scan.columns[spec.weights].facts
    return settle_weights(spec, shares, weights is not None and not weights.whole)


def _require_sound(statistics: RowStatistics, spec: FitSpec, outcome: str) -> None:
    """The checks that a sample cannot make."""
    if not statistics.n_rows:
        raise no_rows_left(statistics.missing)
    counted_rows = (spec.weights or spec.trials) and not spec.cluster
    if spec.test_size and counted_rows and statistics.n_rows < _FEWEST_COUNTED_ROWS:
        refuse_on_partitions("test_size on a small table of counts")
    require_classes([label for label, sums in statistics.classes.items() if sums[0]], outcome)
    if spec.trials and (where := statistics.totals_row()):
        raise totals_error(outcome, where)


def _refuse_counts(
    formula: str | Target, stream: Stream, names: list[str], used: UsedRows, spec: FitSpec
) -> None:
    """The sample of a small table has all its rows, but not the columns that no term uses."""
    rows, n_rows = used.rows, round(float(np.sum(used.shares)))  # type: ignore[arg-type]
    if spec.grouped or not may_be_table_of_counts(n_rows, len(names)):
        return
    unread = set(names).difference(rows.columns, spec.ignore)
    if spec.test_size or any(map(names_counts, unread)):
        read_frame(formula, stream.whole(), spec)
    else:
        refuse_counts(used.formula, rows.table, rows.columns, spec)


def fit_streamed(
    formula: str | Target, stream: Stream, spec: FitSpec
) -> tuple[PartitionedRefitter, Evaluation | None]:
    """Read the table, count and sample what the model uses, and then fit."""
    spec = with_formula_roles(formula, spec, on_partitions=True)
    spec.require_partitionable()
    if spec.threshold is not None and ThresholdRule.read(spec.threshold).kind != "fixed":
        refuse_on_partitions("Choosing a threshold", "Give it a number")
    split = None if spec.test_size is None else Split(spec.test_size, spec.seed)
    (head, origin), holdout = stream.head(), Split(1 / spec.folds, spec.seed)
    wanted = column_request(formula, head, origin, spec)
    with stream.opened(wanted) as (parts, scan):
        schema = MergedSchema.of(formula, head, spec, scan)
        spec = _settled(spec, schema.formula.outcome, scan)
        roles = spec.columns() | ({"cluster": CLUSTER} if spec.cluster else {})
        selection = Selection(schema, roles, spec.missing == "error", split)

        rate = sample_rate(sum(scan.sizes.values()), len(selection.inputs))
        calls = standardisers(schema.formula)
        count = partial(
            row_statistics, selection=selection, holdout=holdout, standardisers=calls, rate=rate
        )
        statistics = parts.map_reduce(count, RowStatistics.joined)
        _require_sound(statistics, spec, schema.formula.outcome.name)

        rows, shares = statistics.sampled_rows()
        used = UsedRows(
            schema.formula, rows, schema.formats, roles, schema.left_out, schema.notes, shares
        )
        frame, encoding, account = ingest(used, spec)
        _refuse_counts(formula, stream, head.names, used, spec)

        weight = sum(sums[1] for sums in statistics.classes.values())
        mean_weight = weight / statistics.n_rows if spec.sampling_weights else 1.0
        frame = frame.normalised(mean_weight)
        design = encoding.learn(frame, statistics.known(schema))[0]
        encoder = _Encoder(selection, encoding, design, frame.classes, mean_weight)
        statistics = statistics._replace(sample=[])
        refitter = PartitionedRefitter(
            stream, wanted, Pipeline(encoding), encoder, statistics, (frame, shares), holdout
        )

        result = refitter.fit(parts)
        notes = [*account.notes, ReadInPartitions(len(parts), stream.traffic.passes, len(frame))]
        outcome = schema.formula.outcome.name
        notes[1:1] = compare_dropped(statistics.kept, statistics.dropped, frame, outcome)
        if split is not None:
            notes.append(TestShare(split.share))
        refitter.result = account._replace(notes=tuple(notes)).attach(result)
        return refitter, None if split is None else refitter.tested()
