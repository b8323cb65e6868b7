"""A slice of the generated problems in differential.py, and checks on its judge."""

import differential
import numpy as np
import pytest
from differential import RIGHT, verdict
from precise import Precise


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_fits_reach_the_optimum_or_find_real_separation(first):
    assert {verdict(seed) for seed in range(first, first + 20)} <= set(RIGHT[:2])


@pytest.mark.parametrize("seed", [811, 2034])
def test_separation_that_hides_among_poorly_fitted_rows(seed):
    assert verdict(seed) == "separation"


def test_the_judge_notices_slopes_that_are_a_little_off(monkeypatch):
    honest = differential._by_estimator

    def off(case):
        answer = honest(case)
        return answer and (1.02 * answer[0], *answer[1:])

    monkeypatch.setattr(differential, "_by_estimator", off)
    assert [verdict(seed) for seed in range(20)].count("silent miss") >= 5


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_the_judge_finds_a_known_optimum(link):
    x, nothing = np.array([[0.0], [0], [1], [1]]), np.zeros(1)

    def minimum(y, weights):
        rows = x, np.array(y), np.array(weights), np.zeros(4)
        return Precise("binary", link, *rows, nothing, nothing).minimum(np.zeros(2, np.longdouble))

    counts = np.array([30, 10, 15, 25.0])
    assert minimum([0, 1, 0, 1], counts) == (pytest.approx(-counts @ np.log(counts / 40)), True)
