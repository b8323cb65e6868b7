"""The checks that every summary makes: missed curves, and proportional odds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.families import Ordinal

MISSED = "A straight line misses"


def batches(rows, bend=0.0, noise=0.0):
    """Generated counts of events in 200 trials."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows)
    eta = 0.5 * x + bend * x**2 + noise * rng.normal(size=rows)
    return pd.DataFrame({"x": x, "n": 200, "y": rng.binomial(200, 1 / (1 + np.exp(-eta)))})


@pytest.mark.parametrize(("rows", "noise"), [(500, 1.5), (7900, 0.0)])
def test_neither_overdispersion_nor_a_sample_of_the_rows_passes_for_a_curve(rows, noise):
    straight, bent = (
        str(lk.fit("y ~ x", batches(rows, bend, noise), trials="n").summary()) for bend in (0, 1.5)
    )
    assert MISSED not in straight
    assert MISSED in bent


def test_a_scorecard_is_not_sent_to_the_flexible_fit_that_it_refuses():
    data = batches(400, noise=1).assign(y=lambda d: d.y > 100).drop(columns="n")
    data = data.assign(x=data.x.round(), day=pd.date_range("2020-01-01", periods=400))
    assert "flexible=True" in str(lk.fit("y ~ .", data).summary())
    assert "flexible=True" not in str(lk.fit("y ~ .", data, scorecard=True).summary())


@pytest.mark.parametrize("outputs", [1, 3])
def test_ordinal_probabilities_are_the_exponentials_of_their_logarithms(outputs):
    eta = np.random.default_rng(0).normal(size=(outputs, 60)) * np.geomspace(0.1, 300, 60)
    likelihood, cuts = Ordinal(4), np.array([1e-9, 2.0])
    with np.errstate(all="ignore"):
        expected = np.exp(likelihood.log_probabilities(eta, cuts))
        assert_allclose(likelihood.probabilities(eta, cuts), expected, rtol=1e-11, atol=1e-300)
