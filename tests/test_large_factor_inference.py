"""Effects and tests of a factor with many levels, which take routes of their own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.inference import averages


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    shop, x = np.arange(4400) % 110, rng.normal(size=4400)
    latent = x + 0.4 * rng.normal(size=110)[shop] + rng.logistic(size=4400)
    data = pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": x, "y": latent > 0})
    return data.assign(grade=np.digitize(latent, [-1, 0, 1]))


@pytest.mark.parametrize(("outcome", "family"), [("y", "binary"), ("grade", "ordinal")])
def test_interpolated_levels_are_those_worked_out_one_by_one(shops, outcome, family, monkeypatch):
    model = lk.fit(f"{outcome} ~ x + shop", shops, family=family)
    with monkeypatch.context() as patch:
        patch.delattr(averages.Averages, "at")
        quick = model.risk_ratios("shop")
    monkeypatch.setattr(averages, "_WIDEST_INTERPOLATED", 0)
    figures = ["risk_before", "risk_after", "low", "high"]
    assert_allclose(quick[figures], model.risk_ratios("shop")[figures], rtol=1e-11)


@pytest.mark.parametrize(("outcome", "family"), [("y", "binary"), ("grade", "ordinal")])
def test_the_likelihood_ratio_is_that_of_the_fit_without_the_factor(shops, outcome, family):
    large, small = (lk.fit(f"{outcome} ~ {x}", shops, family=family) for x in ("x + shop", "x"))
    assert large.term_tests().chi2.shop == pytest.approx(2 * (large.loglik - small.loglik))
