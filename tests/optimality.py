"""Estimators by family, and a check of their optimality conditions by the oracle."""

import numpy as np
import oracles

import logitkit as lk


def estimator(family, link="logit", **options):
    if family == "ordinal":
        return lk.OrdinalRegression(link=link, **options)
    return lk.LogisticRegression(**options)


def gradient(model, X, y, weights):
    """Of the weighted loss in the slopes and in the intercepts or thresholds, by the oracle."""
    rows = np.arange(len(y))
    if isinstance(model, lk.LogisticRegression):
        chances = model.predict_proba(X)
        errors = (weights[:, None] * (chances - np.eye(chances.shape[1])[y]))[
            :, -len(model.coef_) :
        ]
        return errors.T @ X, errors.sum(0)

    def losses(eta, thresholds):
        return -weights * oracles.log_probabilities("ordinal", model.link, eta, thresholds)[rows, y]

    eta, cuts, h = X @ model.coef_, model.thresholds_, 1e-5
    by_row = (losses(eta + h, cuts) - losses(eta - h, cuts)) / (2 * h)
    by_cut = [(losses(eta, cuts + d) - losses(eta, cuts - d)).sum() for d in h * np.eye(len(cuts))]
    return by_row @ X, np.array(by_cut) / (2 * h)


def assert_optimal(model, X, y, weights=None, tolerance=1e-5):
    """No feasible move of one coefficient lowers the objective."""
    slopes, intercepts = gradient(model, X, y, np.ones(len(y)) if weights is None else weights)
    strength = (1 if model.penalty_factor is None else model.penalty_factor) / model.C
    low, high = model.bounds or (-np.inf, np.inf)
    coef, lasso = model.coef_, strength * model.l1_ratio
    slopes = slopes + strength * (1 - model.l1_ratio) * coef
    assert ((low <= coef) & (coef <= high)).all()
    assert ((slopes + np.where(coef < 0, -lasso, lasso) > -tolerance) | (coef == high)).all()
    assert ((slopes + np.where(coef > 0, lasso, -lasso) < tolerance) | (coef == low)).all()
    assert abs(intercepts).max() < tolerance
