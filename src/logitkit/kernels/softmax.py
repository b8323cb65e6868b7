"""The multinomial loss."""

import cython
from cython import Py_ssize_t, double, p_const_double, p_double
from cython.cimports.libc.math import INFINITY

from logitkit.kernels.elementary import exp_less, log_of


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def fill_softmax(
    eta: cython.const[double][:, ::1],
    labels: cython.const[Py_ssize_t][::1],
    errors: double[:, ::1],
    chances: double[::1],
    losses: double[::1],
) -> cython.void:
    """Each class's probability less its indicator, then the label's probability, and its loss.

    If `eta` has a row less than `errors`, the first class's score is zero.
    """
    top = cython.declare(double[256])
    rivals = cython.declare(double[256])
    n_classes, skipped = errors.shape[0], errors.shape[0] - eta.shape[0]
    first: Py_ssize_t
    for first in range(0, labels.shape[0], 256):
        count: Py_ssize_t = min(256, labels.shape[0] - first)
        label: cython.pointer[cython.const[Py_ssize_t]] = cython.address(labels[first])
        chance: p_double = cython.address(chances[first])
        loss: p_double = cython.address(losses[first])
        for i in range(count):
            top[i], rivals[i] = 0.0 if skipped else -INFINITY, 0
            loss[i] = eta[label[i] - skipped, first + i] if label[i] >= skipped else 0.0
        for k in range(eta.shape[0]):
            score: p_const_double = cython.address(eta[k, first])
            for i in range(count):
                top[i] = score[i] if score[i] > top[i] else top[i]
        for k in range(n_classes):
            error: p_double = cython.address(errors[k, first])
            if k < skipped:
                for i in range(count):
                    error[i] = exp_less(-top[i], 0)
            else:
                score = cython.address(eta[k - skipped, first])
                for i in range(count):
                    error[i] = exp_less(score[i] - top[i], 0)
        # Summing the rivals alone keeps 1 - P(label) accurate when it is tiny.
        for i in range(count):
            chance[i], errors[label[i], first + i] = errors[label[i], first + i], 0
        for k in range(n_classes):
            for i in range(count):
                rivals[i] += errors[k, first + i]
        for i in range(count):
            errors[label[i], first + i] = -rivals[i]
            loss[i] = top[i] - loss[i]
        for i in range(count):
            total: double = rivals[i] + chance[i]
            loss[i] += log_of(total, rivals[i] if chance[i] == 1 else total - 1)
            top[i] = 1 / total
            chance[i] *= top[i]
        for k in range(n_classes):
            for i in range(count):
                errors[k, first + i] *= top[i]


def softmax_terms(
    eta: cython.const[double][:, ::1],
    labels: cython.const[Py_ssize_t][::1],
    errors: double[:, ::1],
    chances: double[::1],
    losses: double[::1],
) -> None:
    """As `fill_softmax`."""
    with cython.nogil:
        fill_softmax(eta, labels, errors, chances, losses)
