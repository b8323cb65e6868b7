"""The textbook pieces."""

import doctest

import numpy as np
import pytest
from known import D_COEF, D_LOGLIK, lattice
from numpy.testing import assert_allclose
from scipy import optimize, special

import logitkit as lk
from logitkit import learn

DATA = lattice()
X, y = np.column_stack([np.ones(200), DATA.x1, DATA.x2]), DATA.y.to_numpy()


def test_the_functions_hold_in_the_tails():
    z = np.array([[-1000, -30, 0], [0.5, 30, 1000]])
    assert_allclose(learn.sigmoid(z), special.expit(z))
    assert_allclose(learn.softmax(z), special.softmax(z, axis=1))
    assert_allclose(learn.softmax(z, axis=0), special.softmax(z, axis=0))
    assert (learn.sigmoid(0), learn.odds(0.75), learn.logit(1)) == (0.5, 3, np.inf)
    assert learn.cost([1000], [[1]], [0]) == 1000


@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 1)])
def test_cost_and_gradient_take_any_shape(shape):
    assert_allclose(learn.cost(np.zeros(shape), X, y[:, None]), np.log(2))
    assert_allclose(learn.gradient(np.zeros(shape), X, DATA[["y"]]), (0.5 - y) @ X / 200)
    assert_allclose(learn.cost(D_COEF.reshape(shape), X, y), -D_LOGLIK / 200)


def test_scipy_and_descent_reach_the_optimum():
    theta = optimize.fmin_tnc(learn.cost, np.zeros(3), learn.gradient, (X, y), disp=0)[0]
    descent = learn.gradient_descent(np.zeros((1, 3)), X, y, learning_rate=2, steps=200)
    assert_allclose([theta, descent.theta], [D_COEF] * 2, atol=1e-4)
    assert len(descent.history) == 201
    assert (np.diff(descent.history) < 1e-15).all()
    assert (
        learn.predict(theta, X, 0.3) == lk.fit("y ~ .", DATA).predict(DATA, threshold=0.3)
    ).all()


def test_mistakes_are_named():
    with pytest.raises(lk.DataError, match="column of ones"):
        learn.cost(np.zeros(3), X[:, 1:], y)
    with pytest.raises(lk.DataError, match="0 or a 1"):
        learn.cost(np.zeros(3), X, y + 1)
    with pytest.raises(lk.DataError, match="no rows"):
        learn.cost(np.zeros(3), X[:0], y[:0])
    with pytest.raises(lk.OptionError, match="whole number"):
        learn.gradient_descent(np.zeros(3), X, y, steps=1e3)


def test_the_examples_print_what_they_show():
    assert doctest.testmod(learn, globs={"learn": learn, "np": np}) == (0, 8)
