"""The rows of an active-set fit: their loss, and the curvature now and when the factor was formed.

Arrays by output are (outputs, rows). A row's curvature is diag(d) for two classes, and for more it
is diag(d) - d d' / sum(d), where d is the row's weight times the probabilities.
"""

import cython
from cython import Py_ssize_t, double, p_double
from cython.cimports.libc.math import INFINITY, fabs
from cython.cimports.libc.string import memcpy

from logitkit.kernels.elementary import clip
from logitkit.kernels.residuals import BinaryResiduals
from logitkit.kernels.softmax import fill_softmax


@cython.cclass
class ActiveRows:
    """What the kinds of loss share."""

    residual: double[:, ::1]
    dual: double[:, ::1]
    now: double[:, ::1]
    old: double[:, ::1]
    room: double[:, ::1]  # how far a residual may move before the dual point is infeasible
    work: double[:, ::1]

    def __init__(self, by_output: object, work: object) -> None:
        """`by_output` has the first four fields, and `work` three rows of zeros."""
        self.residual, self.dual, self.now, self.old = by_output
        self.work = work

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def evaluate(self, eta: p_double) -> double:
        """The loss. It leaves the residuals, and d in `now`."""
        return 0.0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def old_weights(self, k: Py_ssize_t, m: Py_ssize_t) -> p_double:
        """The factor's curvature between two outputs."""
        return cython.address(self.old[0, 0])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def average(self, d: p_double, move: p_double, out: p_double) -> cython.void:
        """The part of a move that changes no probability, if there is one."""

    @cython.final
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def curve(self, move: p_double, scale: double, out: p_double) -> cython.void:
        """The residuals' change under a move, as `scale` times the old curvature has it."""
        n_rows, mean = self.old.shape[1], cython.address(self.work[1, 0])
        self.average(cython.address(self.old[0, 0]), move, mean)
        for k in range(self.old.shape[0]):
            old, step, change = cython.address(self.old[k, 0]), move + k * n_rows, out + k * n_rows
            for i in range(n_rows):
                change[i] = scale * old[i] * (step[i] - mean[i])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def move_dual(self, move: p_double, scale: double, local: double, sums: p_double) -> double:
        """Move the residuals by `curve`. Returns the gap's cost.

        `sums` gains the curvature along the move: the true one, and the one that was foreseen.
        """
        n_rows, mean = self.now.shape[1], cython.address(self.work[0, 0])
        self.average(cython.address(self.now[0, 0]), move, mean)
        self.curve(move, scale, cython.address(self.dual[0, 0]))
        cost: double = 0
        true: double = 0
        foreseen: double = 0
        far: double = 0
        for k in range(self.now.shape[0]):
            now = cython.address(self.now[k, 0])
            dual, room = cython.address(self.dual[k, 0]), cython.address(self.room[k, 0])
            residual = cython.address(self.residual[k, 0])
            step: p_double = move + k * n_rows
            for i in range(n_rows):
                cost += dual[i] * (dual[i] / clip(now[i], 1e-300, INFINITY) - step[i])
                true += now[i] * step[i] * (step[i] - mean[i])
                foreseen += dual[i] * step[i]
                far += clip(fabs(dual[i]) - local * fabs(room[i]), 0.0, INFINITY)
            for i in range(n_rows):
                dual[i] += residual[i]
        sums[0], sums[1] = sums[0] + true, sums[1] + foreseen
        return cost if far == 0 else INFINITY


@cython.cclass
class BinaryRows(ActiveRows):
    """With any link."""

    rule: BinaryResiduals

    def __init__(self, by_output: object, work: object, rule: BinaryResiduals) -> None:
        """The rule keeps its derivatives."""
        super().__init__(by_output, work)
        self.rule, self.room = rule, self.residual

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def evaluate(self, eta: p_double) -> double:
        n_rows = self.now.shape[1]
        residual, now = cython.address(self.residual[0, 0]), cython.address(self.now[0, 0])
        memcpy(residual, eta, n_rows * 8)
        self.rule.loss = 0
        for i in range(0, n_rows, 256):
            self.rule.replace(i, min(256, n_rows - i), residual + i)
        self.rule.weigh(0, n_rows, now)
        for i in range(n_rows):
            now[i] *= self.rule.kept[1, i]
        return self.rule.loss


@cython.cclass
class SoftmaxRows(ActiveRows):
    """With an output for every class."""

    labels: cython.const[Py_ssize_t][::1]
    weights: cython.const[double][::1]
    scores: cython.const[double][:, ::1]
    chances: double[::1]
    losses: double[::1]

    def __init__(self, by_output: object, work: object, labels: object, weights: object) -> None:
        super().__init__(by_output, work)
        self.labels, self.weights, self.room = labels, weights, self.now
        self.scores, self.chances, self.losses = by_output[2], work[0], work[1]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def evaluate(self, eta: p_double) -> double:
        n_classes, n_rows = self.now.shape[0], self.now.shape[1]
        memcpy(cython.address(self.now[0, 0]), eta, n_classes * n_rows * 8)  # which is `scores`
        fill_softmax(self.scores, self.labels, self.residual, self.chances, self.losses)
        for k in range(n_classes):
            for i in range(n_rows):
                self.now[k, i] = self.residual[k, i] = self.residual[k, i] * self.weights[i]
        loss: double = 0
        for i in range(n_rows):
            self.now[self.labels[i], i] = self.chances[i] * self.weights[i]
            loss += self.losses[i] * self.weights[i]
        return loss

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def old_weights(self, k: Py_ssize_t, m: Py_ssize_t) -> p_double:
        out = cython.address(self.work[2, 0])
        same: double = 1.0 if k == m else 0.0
        for i in range(self.now.shape[1]):
            out[i] = self.old[k, i] * (same - self.old[m, i] / self.weights[i])
        return out

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def average(self, d: p_double, move: p_double, out: p_double) -> cython.void:
        n_rows = self.now.shape[1]
        for i in range(n_rows):
            out[i] = 0.0
        for first in range(self.now.shape[0]):
            for i in range(n_rows):
                out[i] += d[first * n_rows + i] * move[first * n_rows + i]
        for i in range(n_rows):
            out[i] /= self.weights[i]
