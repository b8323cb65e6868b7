"""Proximal Newton: lasso, elastic-net and bounded fits on a fixed set of columns."""

from math import inf
from typing import NamedTuple

import numpy as np

from logitkit.arrays import Floats
from logitkit.optimize.line_search import line_search
from logitkit.optimize.objective import Objective, Point
from logitkit.optimize.problem import Stop
from logitkit.optimize.proximal.certificate import FINEST_GAIN, FINEST_PROOF, Certificate
from logitkit.optimize.proximal.curvature import Curvature
from logitkit.optimize.proximal.hessians import Hessian
from logitkit.optimize.proximal.quadratic import Quadratic, Siblings
from logitkit.penalties.l1_box import L1Box

_FAR = 1e-2  # the share of the value that a gradient promises, from which steps are confined
_ATTEMPTS = 5
_MOST_PROOFS = 60  # they fail while a far row fades out, by a factor of e a step


class ProximalRun(NamedTuple):
    """Where iteration ended. `theta` may be one small, safe step beyond `point`."""

    theta: Floats
    point: Point
    stop: Stop
    dual: tuple[Hessian, Floats] | None = None
    """The Hessian and the step from `point` whose residuals proved the optimum."""


class ProximalNewton:
    """The proximal Newton method. Each step minimises a `Quadratic`, and searches the line."""

    def __init__(self, objective: Objective, box: L1Box, curvature: Curvature) -> None:
        self._objective, self._box, self._curvature = objective, box, curvature
        self._thorough = False
        """Whether sweeps have been seen to miss some gain."""
        self._ridge = np.zeros(objective.size)
        if objective.ridge is not None:
            objective.split(self._ridge)[0][...] = objective.ridge

    def run(
        self, point: Point, accuracy: float, max_iter: int, values: list[float], prove: bool
    ) -> ProximalRun:
        """`point` is the smooth part at the start. The values recorded include the lasso.

        Unless it is to `prove` the optimum, it stops once a step promises little.
        """
        box, curvature = self._box, self._curvature
        value, previous = point.value + box.value(point.theta), inf
        failed_proofs = slow_steps = 0
        while True:
            hessian = curvature.at(point, box)
            # Where steps are this cheap, two more digits cost half of one.
            finer = 100 if prove and hessian.is_quick and hessian.stride == 1 else 1
            allowed = max(accuracy / finer, FINEST_GAIN) * value
            model, gain = self._rough_model(point, hessian, value)
            stale = hessian.point is not point
            slow_steps = slow_steps + 1 if 0.5 * previous < gain < 0.03 * value else 0
            stuck = slow_steps and gain <= 1e-3 * FINEST_PROOF * value
            if not prove and (gain <= allowed or stuck):
                return ProximalRun(self._target(point, model), point, Stop.CONVERGED)
            if gain * hessian.stride * (1 + stale) <= 0.3 * allowed or stuck:
                if proved := self._prove(point, model, value, max(accuracy, FINEST_PROOF) * value):
                    curvature.count_run(hessian)
                    return proved
                failed_proofs += 1
            if failed_proofs > _MOST_PROOFS:
                return ProximalRun(point.theta, point, Stop.STALLED)
            if len(values) >= max_iter:
                return ProximalRun(point.theta, point, Stop.OUT_OF_STEPS)

            curvature.count_work(hessian)
            after = self._search(point, value, target := self._target(point, model))
            if (
                after is None
                or hessian.too_rough
                or failed_proofs > 2
                or slow_steps >= (1 if stale else 2 if hessian.single else inf)
                or (hessian.stride > 1 and (slow_steps or after.theta is not target))
            ):
                if not curvature.refine(hessian, point) and after is None:
                    return ProximalRun(point.theta, point, Stop.STALLED)
            else:
                curvature.after_step(point, after, gain / allowed)
            if after is not None:
                point, previous, value = after, gain, after.value + box.value(after.theta)
                values.append(value)

    def _rough_model(self, point: Point, hessian: Hessian, value: float) -> tuple[Quadratic, float]:
        """The quadratic model, minimised no more finely than its own accuracy deserves.

        With it comes its gain, which is taken as infinite if a trust region held it back.
        """
        theta, gradient, box, places = point.theta, point.gradient, self._box, hessian.places
        if len(places) < len(theta):
            theta, gradient, box = theta[places], gradient[places], box.take(places)
        scaled = abs(box.steepest(theta, gradient)) / hessian.roots
        far = scaled.dot(scaled) > _FAR * value and not box.curved
        radius = self._curvature.trust_radius() if far else None
        if radius is None:
            model = Quadratic(theta, gradient, box, hessian, self._siblings(hessian))
        else:
            model = Quadratic(theta, gradient, box.around(theta, radius[places]), hessian, None)
        forcing = min(hessian.forcing, max((scaled.dot(scaled) / value) ** 0.25, 1e-3))
        model.solve(max(forcing * scaled.max(), 1e-15 * value**0.5) * hessian.roots, self._thorough)
        return model, model.gain() if radius is None else inf

    def _target(self, point: Point, model: Quadratic) -> Floats:
        target = point.theta.copy()
        target[model.hessian.places] = model.x
        return target

    def _prove(
        self, point: Point, model: Quadratic, value: float, allowed: float
    ) -> ProximalRun | None:
        """Minimise the model finely, and end the run if the duality gap is within `allowed`."""
        hessian, places = model.hessian, model.hessian.places
        certificate = Certificate(model.box, self._ridge[places], hessian.roots, value)
        budget = max(0.9 * allowed - 4 * hessian.stride * model.gain(), 0.3 * allowed)
        tolerance = certificate.tolerance(0.7 * budget)
        extra, solved = np.zeros(len(places)), model.solve(tolerance, hessian.is_quick)
        for attempt in range(_ATTEMPTS):
            if not model.gain() <= allowed:
                self._thorough = True
                return None
            target = self._target(point, model)
            step = target - point.theta
            step[places] += extra
            turn = hessian.exact_product(step)
            model.correct((point.gradient + turn)[places], extra)
            gap = certificate.gap(model.x, model.slope, hessian.block)
            if gap < budget or not solved:
                break
            # A rough Hessian's error is corrected, as in iterative refinement.
            tolerance = certificate.tolerance(0.2 * budget)
            if attempt < 2:
                solved = model.solve(tolerance)
            else:
                extra = model.polish(tolerance, extra)
        else:
            self._thorough = hessian.too_rough = True
            return None
        if len(places) < len(step):
            left_out = np.delete(self._box.steepest(target, point.gradient + turn), places)
            gap = inf if left_out.any() else gap
        gap += model.gain() + (hessian.slack(point, step) - 0.5) * max(float(step.dot(turn)), 0)
        if not gap <= allowed:
            return None
        # Only the exact Hessian's step is sure to be a gain. A pass over sampled rows is too dear.
        gains = hessian.stride == 1 and (
            hessian.point is point
            or self._objective.evaluate(target).value + self._box.value(target) < value
        )
        return ProximalRun(target if gains else point.theta, point, Stop.CONVERGED, (hessian, step))

    def _siblings(self, hessian: Hessian) -> Siblings | None:
        """The softmax columns under a plain lasso that have every class among the places."""
        objective, box = self._objective, self._box
        if objective.shape[0] == 1 or box.curved:
            return None
        positions = np.full(objective.size, -1)
        positions[hessian.places] = np.arange(len(hessian.places))
        positions[(box.lasso == 0) | np.isfinite(box.lower) | np.isfinite(box.upper)] = -1
        grid = positions.reshape(objective.shape)
        whole = (grid >= 0).all(0)
        return grid[:, whole], self._ridge[: grid.shape[1]][whole]

    def _search(self, point: Point, value: float, target: Floats) -> Point | None:
        """Search the segment to `target`, which is reached exactly so that its zeros are."""
        box, start, step = self._box, point.theta, target - point.theta
        smooth: dict[int, Point] = {}

        def evaluate(theta: Floats) -> Point:
            reached = self._objective.evaluate(theta if smooth else target)
            theta, value, gradient, *_ = smooth[id(reached.theta)] = reached
            # At a zero, the slope that counts is the one on the way in.
            gradient = gradient + box.gradient(np.where(box.norms(theta) == 0, start, theta))
            return Point(theta, value + box.value(theta), gradient, reached.loss, {})

        promise = -float(point.gradient.dot(step)) - box.change(start, target)
        whole = Point(start, value, point.gradient, point.loss, {})
        found = line_search(evaluate, whole, step, promise, bold=False, longest=1.0)
        return None if found is None else smooth[id(found.theta)]
