"""A fitted model to the text of its file."""

from typing import Any

import msgspec
import numpy as np

from logitkit.arrays import Floats
from logitkit.data.labels import saved_label
from logitkit.evaluation import Tuning
from logitkit.formula.codings import Coding
from logitkit.formula.design import Design
from logitkit.formula.expressions import Variable
from logitkit.formula.tables import Pooled
from logitkit.inference import Estimates, FitResult
from logitkit.inference.random_effects import RandomPart
from logitkit.model_file import schema
from logitkit.model_file.envelope import wrapped
from logitkit.model_file.plain_data import packed, saved_array
from logitkit.notes import Alert
from logitkit.prediction.group_effects import GroupEffects
from logitkit.report.notes import sentence


def _or_none(values: Floats) -> Any:
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def _source(variable: Variable) -> schema.Source:
    if variable.code is None:
        return schema.ColumnSource(column=variable.columns[0])
    return schema.ExpressionSource(code=variable.code)


def _plain(coding: Coding) -> Any:
    """With levels that JSON can hold."""
    if isinstance(coding, Pooled):
        return msgspec.structs.replace(coding, members=tuple(map(saved_label, coding.members)))
    if coding.levels is None:
        return coding
    return msgspec.structs.replace(coding, levels=tuple(map(saved_label, coding.levels)))


def _design(design: Design) -> schema.Design:
    places = {variable: place for place, variable in enumerate(design.codings)}
    variables = [
        schema.Variable(name=variable.name, source=_source(variable), coding=_plain(coding))
        for variable, coding in design.codings.items()
    ]
    blocks = [
        schema.Block(
            term=[places[variable] for variable in term], parts=[(places[v], r) for v, r in block]
        )
        for block, term in zip(design.blocks, design.terms, strict=True)
    ]
    imputation, inputs = design.imputation, design.inputs.items()
    return schema.Design(
        inputs=[(name, "labels" if kind == "labels" else "numbers") for name, kind in inputs],
        variables=variables,
        blocks=blocks,
        learned={
            call: {
                key: packed(saved_label(value) if key == "level" else value)
                for key, value in state.items()
            }
            for call, state in design.learned.items()
        },
        flexible=design.flexible,
        imputation=None if imputation is None else schema.Imputation(**imputation._asdict()),
        formats={
            name: schema.ColumnFormat(**known._asdict()) for name, known in design.formats.items()
        },
    )


def _flat(values: Floats | None) -> Floats | None:
    return None if values is None or not values.size else values.reshape(len(values), -1)


def _grouping_factor(group: GroupEffects) -> schema.GroupingFactor:
    design = group.design
    return schema.GroupingFactor(
        columns=[
            (name, "labels" if kind == "labels" else "numbers", [*map(saved_label, labels)])
            for (name, kind), labels in zip(design.kinds.items(), design.labels, strict=True)
        ],
        combinations=design.combinations.tolist() if len(design.labels) > 1 else [],
        effects=[
            schema.Effects(design=_design(slopes), intercept=intercept, correlated=correlated)
            for slopes, intercept, correlated in design.effects
        ],
        n_groups=group.n_groups,
        root=group.root,
        modes=_flat(group.modes),
        covariances=_flat(group.covariances),
        root_changes=group.root_changes.reshape(len(group.root_changes), -1),
        mode_changes=_flat(group.mode_changes),
    )


def _random(random: RandomPart) -> schema.RandomPart:
    profile: Any = random.profile
    if profile is not None:
        profile = [[x if np.isfinite(x) else str(x) for x in row] for row in profile.tolist()]
    groups = [*map(_grouping_factor, random.groups)]
    return schema.RandomPart(
        groups=groups, points=random.points, edf=[*random.edf], profile=profile
    )


def _fit(result: FitResult) -> schema.Fit:
    penalty = result.penalty
    made: dict[str, Any] = {
        "penalty": penalty and schema.SAVED_PENALTIES[type(penalty)](**penalty._asdict()),
        "warnings": [],
        "notes": [],
    }
    for note in result.notes:
        made["warnings" if isinstance(note, Alert) else "notes"].append((note.kind, sentence(note)))
    names = (name for name in schema.Fit.__struct_fields__ if name not in made)
    return schema.Fit(**made, **{name: getattr(result, name) for name in names})


def _estimates(estimates: Estimates) -> schema.Estimates:
    return schema.Estimates(
        columns=estimates.columns.tolist(),
        nonparallel_columns=estimates.nonparallel.columns.tolist(),
        values=estimates.values.tolist(),
        covariance=estimates.covariance,
        profile=None if estimates.profile is None else _or_none(estimates.profile.T),
    )


def _tuning(tuning: Tuning) -> schema.Tuning:
    return schema.Tuning(
        Cs=tuning.Cs.tolist(),
        l1_ratios=list(tuning.l1_ratios),
        losses=_or_none(tuning.losses.ravel()),
        shares=tuning.shares.tolist(),
    )


def to_json(fitted: FitResult, estimator: dict[str, Any] | None) -> bytes:
    """A model's file. `estimator` holds an estimator's own settings and attributes."""
    scorer, fitted = fitted.scorer, fitted.described
    intercepts, slopes, cuts = scorer.predictor.coefficients
    model = schema.Model(
        outcome=(fitted.target.name, _source(fitted.target)),
        classes=[*map(saved_label, fitted.classes)],
        family=schema.Family(type=fitted.family.name, link=fitted.link),
        threshold=fitted.threshold,
        roles=dict(fitted.roles),
        design=_design(fitted.design),
        predictor=schema.Predictor(
            intercepts=intercepts.tolist(),
            slopes=slopes.tolist(),
            cuts=cuts.tolist(),
            means=fitted.means().tolist(),
        ),
        estimates=_estimates(fitted.estimates),
        fit=_fit(fitted),
        tuning=None if fitted.tuning is None else _tuning(fitted.tuning),
        n_dropped=fitted.n_dropped,
        left_out=dict(fitted.left_out),
        estimator=estimator,
        random=None if fitted.random is None else _random(fitted.random),
        smooths=fitted.smooths,
        ranking=fitted.ranking,
        baseline=fitted.baseline,
        card=fitted.card,
    )
    return wrapped(msgspec.to_builtins(model, enc_hook=saved_array))
