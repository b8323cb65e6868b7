"""Format 1 of the model file. docs/model-format.md describes it; neither may change."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Label = str | bool | int | float
Count = Annotated[int, Meta(ge=0, le=2**53)]
Column = Annotated[int, Meta(ge=-1, le=2**31)]
Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
Role = Literal["weights", "sampling_weights", "offset", "trials", "cluster", "strata"]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """Every field is required, and no other is allowed."""


class Variable(Section):
    name: str
    expression: bool
    levels: Annotated[list[Label], Meta(min_length=1)] | None
    shares: list[Share] | None
    fields: Annotated[list[str], Meta(min_length=1)] | None
    text: bool


class Block(Section):
    term: Annotated[list[Count], Meta(min_length=1)]
    parts: Annotated[list[tuple[Count, bool]], Meta(min_length=1)]


class Imputation(Section):
    fills: dict[str, float | str]
    indicators: dict[str, str]


class Design(Section):
    inputs: list[tuple[str, Literal["numbers", "labels"]]]
    variables: list[Variable]
    blocks: list[Block]
    learned: dict[str, dict[str, Any]]
    imputation: Imputation | None


class Predictor(Section):
    intercepts: list[float]
    slopes: list[list[float]]
    cuts: list[float]
    means: list[float]


class Estimates(Section):
    columns: list[Column]
    nonparallel_columns: list[Column]
    values: list[float]
    root: bytes | None
    profile: list[tuple[float | None, float | None, float | None]] | None


class Fit(Section):
    totals: list[Positive]
    loss: Annotated[float, Meta(ge=0)]
    null_loss: Positive
    history: list[float]
    penalty: tuple[Positive, Share, Literal["standard", "minmax"] | None] | None
    penalized_loglik: float | None
    intercept: bool
    aliased: list[str]
    separating: list[str]
    se: Literal["model", "hc0", "hc1", "hc2", "hc3"]
    n_clusters: Count | None
    n_strata: Count | None
    sampled: bool
    grouping: tuple[Annotated[int, Meta(ge=1, le=2**53)], float, float] | None
    no_errors: Annotated[str, Meta(min_length=1)] | None
    warnings: list[str]
    notes: list[str]


class Tuning(Section):
    Cs: Annotated[list[Positive], Meta(min_length=1)]
    l1_ratios: Annotated[list[Share], Meta(min_length=1)]
    losses: list[float | None]
    shares: Annotated[list[Share], Meta(min_length=1)]


class Model(Section):
    outcome: tuple[str, bool]
    classes: Annotated[list[Label], Meta(min_length=2, max_length=1000)]
    family: Literal["binary", "multinomial", "ordinal"]
    link: Literal["logit", "probit", "cloglog"]
    threshold: Share | None
    roles: dict[Role, str]
    design: Design
    predictor: Predictor
    estimates: Estimates
    fit: Fit
    tuning: Tuning | None
    n_dropped: Count
    left_out: dict[str, str]
    estimator: dict[str, Any] | None
