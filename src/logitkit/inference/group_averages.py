"""Probabilities of a mixed model that average over its groups, with the delta method's errors.

They depend on the random effects' covariances too, so gradients run through the reported values
and then through the entries of the covariances' roots.
"""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from logitkit.arrays import Floats
from logitkit.data.columns import Column
from logitkit.errors import DataError, OptionError
from logitkit.families.sensitivity import Sensitivity
from logitkit.formula.inputs import Population
from logitkit.inference.averages import Average, Averages
from logitkit.inference.changes import Change, Settings
from logitkit.inference.covariance import Covariance
from logitkit.inference.response import Response
from logitkit.inference.result import FitResult
from logitkit.matrices import Matrix
from logitkit.prediction.group_effects import GroupEffects, RowEffects

_NUDGE = 1e-4  # of a standard error; the error of an average needs few digits


class AveragedSensitivity(Sensitivity):
    """The `Sensitivity` of probabilities that are averaged over new groups."""

    def __init__(self, response: Response, eta: Floats, effects: RowEffects) -> None:
        self._response, self._eta, self._effects = response, eta, effects

    def _mean(self, part: Callable[[Sensitivity], Floats]) -> Floats:
        at, link = self._response.at, self._response.likelihood.link_name
        return self._effects.average(lambda eta: part(at(eta)), self._eta, link)

    @cached_property
    def probabilities(self) -> Floats:
        likelihood, cuts = self._response.likelihood, np.zeros(self._response.likelihood.n_cuts)
        return self._effects.average(
            lambda eta: likelihood.probabilities(eta, cuts), self._eta, likelihood.link_name
        )

    @cached_property
    def jacobian(self) -> Floats:
        return self._mean(lambda at: at.jacobian)

    @cached_property
    def _hessian(self) -> Floats:
        units = np.eye(len(self._eta))[:, :, None]
        return self._mean(lambda at: np.array([at.jacobian_slope(unit) for unit in units]))

    def jacobian_slope(self, direction: Floats) -> Floats:
        return np.asarray((self._hessian * direction[:, None, None]).sum(0))


def _nudged(groups: Sequence[GroupEffects]) -> tuple[list[list[GroupEffects]], Floats]:
    """The groups with their roots moved a little each way that they can, and those ways' roots."""
    changes = np.hstack(
        [group.root_changes.reshape(len(group.root_changes), -1) for group in groups]
    )
    ways, sizes, _ = np.linalg.svd(
        changes / np.maximum(np.linalg.norm(changes, axis=0), 1e-300), full_matrices=False
    )
    ways = ways[:, sizes > 1e-8]
    moved = [
        [replace(g, root=g.root + _NUDGE * np.tensordot(way, g.root_changes, 1)) for g in groups]
        for way in ways.T
    ]
    return moved, ways


class GroupAverages(Averages):
    """`Averages` in which every row is of a new group."""

    def __init__(self, result: FitResult, population: Population, gradients: bool = True) -> None:
        super().__init__(result, population, gradients)
        assert result.random is not None
        self._groups, self._slope_inputs = (
            result.random.without_groups().groups,
            result.random.inputs,
        )
        self._neighbours: list[Sequence[GroupEffects]] = []
        if self._with_gradients:
            self._neighbours += _nudged(self._groups)[0]

    def _at_levels(self, wanted: Sequence[Change]) -> dict[Any, Average]:
        """None at once, as each row has a spread of its own."""
        return {}

    def _sensitivity(self, eta: Floats, rows: slice) -> Sensitivity:
        return AveragedSensitivity(self._response, eta, self._effects.take(rows))

    def _extended(
        self, task: Callable[["GroupAverages"], list[Average]], changed: Settings
    ) -> list[Average]:
        """Run a task of `Averages`, and add to its gradients by differences."""
        columns = ChainMap[str, Column](dict(changed), self._population.columns)  # type: ignore[arg-type]
        self._effects = effects = RowEffects.of(self._groups, columns, self._n_rows)
        averages, other = task(self), copy(self)
        other._with_gradients, slopes = False, []
        for groups in self._neighbours:
            other._effects = RowEffects(groups, effects.codes, effects.columns)
            slopes.append(
                [(b.value - a.value) / _NUDGE for a, b in zip(averages, task(other), strict=True)]
            )
        return [
            Average(value, np.column_stack([gradient, *(each[place] for each in slopes)]))
            for place, (value, gradient) in enumerate(averages)
        ]

    def at(self, changed: Settings) -> Average:
        return self._extended(lambda averages: [Averages.at(averages, changed)], changed)[0]

    def slopes(self, names: Sequence[str]) -> dict[str, Average]:
        fixed, found = [name for name in names if name not in self._slope_inputs], list[str]()

        def task(averages: GroupAverages) -> list[Average]:
            slopes = Averages.slopes(averages, fixed)
            found[:] = slopes
            return list(slopes.values())

        averages = self._extended(task, {})
        return dict(zip(found, averages, strict=True)) | dict(self._with_spread(names))

    def _with_spread(self, names: Sequence[str]) -> Iterator[tuple[str, Average]]:
        """A variable with a random slope also moves the variance of a row's effects."""
        for name in filter(self._slope_inputs.__contains__, names):
            values = np.asarray(self._population.columns[name], np.float64)
            step = 1e-4 * (values.std() or 1.0)
            with suppress(DataError):
                above, below = self.at({name: values + step}), self.at({name: values - step})
                yield (
                    name,
                    Average(*((a - b) / (2 * step) for a, b in zip(above, below, strict=True))),
                )


def averages_of(result: FitResult, population: Population, gradients: bool = True) -> Averages:
    """Of the kind that the model needs."""
    return (Averages if result.random is None else GroupAverages)(result, population, gradients)


def covariance_for_averages(result: FitResult) -> Covariance:
    """That of all the parameters in which an average has its gradient."""
    if result.random is None or (root := result.covariance.root) is None:
        return result.covariance
    ways = _nudged(result.random.groups)[1]
    return Covariance(np.hstack([root, ways]), error_df=result.covariance.error_df)


def row_errors(
    response: Response, block: Matrix, eta: Floats, effects: RowEffects
) -> tuple[Floats, Floats, Floats, Floats]:
    """The linear predictor and its error, and the probabilities and theirs.

    A known group's effect is uncertain too. Those of different factors are taken as independent
    given the estimates, which errs on the wide side.
    """
    groups = effects.groups
    if any(
        g.mode_changes is None and (c >= 0).any()
        for g, c in zip(groups, effects.codes, strict=True)
    ):
        raise OptionError(
            "The model has too many groups and coefficients to keep the errors of known groups' "
            "predictions. Use population=True."
        )
    eta = eta + effects.shift()
    whitened = response.whitened(block) + effects.known([group.mode_changes for group in groups])
    own = np.zeros((effects.outputs, effects.outputs, block.n_rows))
    for group, codes, z in zip(groups, effects.codes, effects.columns, strict=True):
        if group.covariances.size:
            each = group.covariances.take(codes, axis=2).reshape(*[effects.outputs, len(z)] * 2, -1)
            own += np.einsum("kilj...,i...,j...->kl...", each, z, z) * (codes >= 0)
    own = np.broadcast_to(own, (len(eta), len(eta), block.n_rows))
    at = AveragedSensitivity(response, eta, effects)
    moves = np.einsum("cki,vki->vci", at.jacobian, whitened)
    neighbours, ways = _nudged(groups)
    for moved, way in zip(neighbours, ways.T, strict=True):
        near = AveragedSensitivity(response, eta, RowEffects(moved, effects.codes, effects.columns))
        moves += way[:, None, None] * (near.probabilities - at.probabilities) / _NUDGE
    variances = np.square(moves).sum(0) + np.einsum(
        "cki,kli,cli->ci", at.jacobian, own, at.jacobian
    )
    spread = np.sqrt(np.square(whitened).sum(0) + np.einsum("kki->ki", own))
    return eta, spread, at.probabilities, np.sqrt(variances)
