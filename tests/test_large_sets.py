"""Matched sets of thousands of rows, in which those that are alike are merged."""

import numpy as np
from numpy.testing import assert_allclose
from surveys import survey

import logitkit as lk
from logitkit.optimize.objectives import conditional


def test_merging_rows_changes_neither_the_fit_nor_each_rows_chance(monkeypatch):
    data = survey(rows=600).eval("s = c % 3").eval("o = 0.5 * (w > 2)")

    def figures():
        model = lk.fit("y ~ z + g", data, strata="s", weights="w", offset="o")
        chances = model.evaluate().predictions.probabilities[:, 1]
        return np.r_[model.coef, model.se, model.loglik, chances]

    merged = figures()
    monkeypatch.setattr(conditional, "_MANY_FREQUENCIES", np.inf)
    assert_allclose(merged, figures(), rtol=1e-8)
