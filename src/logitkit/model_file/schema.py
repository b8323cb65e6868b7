"""Format 2 of the model file. docs/model-format.md describes it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from logitkit.arrays import Floats
from logitkit.data.formats import Kind
from logitkit.formula.codings import AnyCoding, Label
from logitkit.formula.tables import AnyTable
from logitkit.inference.covariance import AnyCovariance
from logitkit.inference.pooled import Pooled
from logitkit.inference.ranking import Ranking
from logitkit.inference.smooth_terms import CurveFit
from logitkit.inference.tables import AfterSelection
from logitkit.penalties import elastic_net
from logitkit.prediction.baseline import Baseline
from logitkit.prediction.card import Card

Count = Annotated[int, Meta(ge=0, le=2**53)]
Column = Annotated[int, Meta(ge=-1, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A field without a default is required, and no other is allowed."""


class ColumnSource(Section, tag="column"):
    column: str


class ExpressionSource(Section, tag="expression"):
    code: str


Source = ColumnSource | ExpressionSource


class Variable(Section):
    name: str
    source: Source
    coding: AnyCoding | AnyTable


class Block(Section):
    term: Annotated[list[Count], Meta(min_length=1)]
    parts: Annotated[list[tuple[Count, bool]], Meta(min_length=1)]


class Imputation(Section):
    fills: dict[str, float | str]
    indicators: dict[str, str]


class ColumnFormat(Section):
    kind: Kind | None
    na_values: tuple[str, ...] | None
    origin: str
    decimal: Literal[".", ","] | None
    size: Literal["small", "whole"] | None
    punctuated: bool
    spellings: dict[str, str]
    format_1: bool
    label: str | None = None


class Design(Section):
    inputs: list[tuple[str, Literal["numbers", "labels"]]]
    variables: list[Variable]
    blocks: list[Block]
    learned: dict[str, dict[str, Any]]
    imputation: Imputation | None
    formats: dict[str, ColumnFormat]
    flexible: bool = False


class Predictor(Section):
    intercepts: list[float]
    slopes: list[list[float]]
    cuts: list[float]
    means: list[float]


class Family(Section):
    type: str
    """Its name in `FAMILIES`."""
    link: str


class ElasticNet(Section, tag="elastic_net"):
    C: Positive
    l1_ratio: Share
    scale: Literal["standard", "minmax"] | None


Penalty = ElasticNet
SAVED_PENALTIES: dict[type, type] = {elastic_net.ElasticNet: ElasticNet}
"""The section for each kind of penalty, which has the same fields."""


class Estimates(Section):
    columns: list[Column]
    nonparallel_columns: list[Column]
    values: list[float]
    covariance: AnyCovariance | Pooled | AfterSelection
    profile: list[tuple[float | None, float | None, float | None]] | None


class Fit(Section):
    totals: list[Positive]
    loss: Annotated[float, Meta(ge=0)]
    null_loss: Positive
    history: list[float]
    penalty: Penalty | None
    penalized_loglik: float | None
    intercept: bool
    aliased: list[str]
    separating: list[str]
    n_strata: Count | None
    sampled: bool
    grouping: tuple[Annotated[int, Meta(ge=1, le=2**53)], float, float] | None
    null_direction: list[float] | None
    nonproportional: dict[str, Share]
    warnings: list[tuple[str, str]]
    notes: list[tuple[str, str]]
    """Each one's kind and sentence, as with the warnings."""


class Tuning(Section):
    Cs: Annotated[list[Positive], Meta(min_length=1)]
    l1_ratios: Annotated[list[Share], Meta(min_length=1)]
    losses: list[float | None]
    shares: Annotated[list[Share], Meta(min_length=1)]


class Effects(Section):
    design: Design
    intercept: bool
    correlated: bool


class GroupingFactor(Section):
    """Its arrays are flattened to matrices, and null where they are empty."""

    columns: Annotated[
        list[tuple[str, Literal["numbers", "labels"], list[Label]]], Meta(min_length=1)
    ]
    combinations: list[list[Count]]
    effects: Annotated[list[Effects], Meta(min_length=1)]
    n_groups: Count
    root: Floats
    modes: Floats | None
    covariances: Floats | None
    root_changes: Floats
    mode_changes: Floats | None


class RandomPart(Section):
    groups: Annotated[list[GroupingFactor], Meta(min_length=1, max_length=50)]
    points: Count
    edf: list[float]
    profile: list[tuple[float | str, float | str, float | str]] | None
    """What is not finite is spelled out."""


class Model(Section):
    outcome: tuple[str, Source]
    classes: Annotated[list[Label], Meta(min_length=2, max_length=1000)]
    family: Family
    threshold: Share | None
    roles: dict[str, str]
    design: Design
    predictor: Predictor
    estimates: Estimates
    fit: Fit
    tuning: Tuning | None
    n_dropped: Count
    left_out: dict[str, str]
    estimator: dict[str, Any] | None
    random: RandomPart | None = None
    smooths: tuple[CurveFit, ...] = ()
    ranking: Ranking | None = None
    baseline: Baseline | None = None
    card: Card | None = None
