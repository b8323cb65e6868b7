"""The group lasso: its optimum, and the ways to name its groups."""

import numpy as np
import pandas as pd
import pytest
from generated import outcome
from numpy.testing import assert_allclose
from optimality import estimator
from scipy import sparse

import logitkit as lk
from logitkit.families import FAMILIES
from logitkit.matrices import Dense, Sparse
from logitkit.optimize import PenaltyPath, Problem, solve
from logitkit.optimize.proximal.working_set import WorkingSet
from logitkit.penalties.elastic_net import PenaltyFactors


def grouped_fit(family, X, y, groups, C, l1_ratio=1.0, store=Dense, factors=None):
    likelihood = FAMILIES[family].likelihood(y.max() + 1, "logit")
    problem = Problem(store(X), y, np.bincount(y), likelihood)
    path = PenaltyPath(problem, None, PenaltyFactors(factors, None, groups))
    return solve(path.at(C or path.span(1.0)[0], l1_ratio))


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
@pytest.mark.parametrize("shape", [(300, 12), (200, 900), (30_000, 24)])
@pytest.mark.parametrize("store", [Dense, lambda X: Sparse.of(sparse.csr_array(X))])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.6])
def test_a_group_lasso_meets_its_optimality_conditions(family, shape, store, l1_ratio):
    rng = np.random.default_rng(1)
    groups = np.arange(shape[1]) // 4 * 2 + (np.arange(shape[1]) % 4 == 3)  # threes and ones
    X = rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], groups.max() + 1))[:, groups]
    X *= rng.random(shape) < (0.05 if shape[1] > 100 and store is not Dense else 1)
    y, C = outcome(rng, family, "logit", X[:, :4], 1.5, 3), 4 / shape[0] ** 0.5 / X.std() ** 1.5 / 3
    solution = grouped_fit(family, X, y, groups, C, l1_ratio, store)
    intercepts, slopes, cuts = solution.coefficients
    likelihood = solution.workspace.problem.likelihood
    terms = likelihood.terms(slopes @ X.T + intercepts[:, None], cuts, likelihood.encode(y), None)
    gradient = C * terms.residual @ X + (1 - l1_ratio) * slopes
    used = [slopes[:, groups == group].any() for group in np.unique(groups)]
    assert solution.converged
    assert 0 < sum(used) < len(used)
    for group, is_used in enumerate(used):
        members = groups == group
        weight, values = l1_ratio * members.sum() ** 0.5, slopes[:, members]
        if is_used:
            assert values[:, X[:, members].any(0)].all()
            pull = -weight * values / np.linalg.norm(values)
            assert_allclose(gradient[:, members], pull, atol=1e-5)
        else:
            assert np.linalg.norm(gradient[:, members]) <= weight * (1 + 1e-9)


@pytest.mark.parametrize("far", [1.0, 50.0, 1e6])
def test_the_rounded_copy_of_large_dense_columns_changes_no_optimum(far, monkeypatch):
    rng = np.random.default_rng(3)
    X, groups = rng.normal(size=(401, 1500)), np.arange(1500) // 3
    y = outcome(rng, "binary", "logit", X[:, :6])
    X[y.argmax(), :6] *= far
    X[:, 4] = 7.0
    with monkeypatch.context() as patch:
        patch.delattr(WorkingSet, "_search")
        rounded = grouped_fit("binary", X, y, groups, 0.1)
    monkeypatch.setattr(WorkingSet, "by_active_set", lambda *_: None)
    exact = grouped_fit("binary", X, y, groups, 0.1)
    assert rounded.converged
    assert_allclose(rounded.coefficients.slopes, exact.coefficients.slopes, atol=1e-8)


def test_groups_of_one_are_the_plain_lasso_and_a_path_starts_where_the_first_group_enters():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(400, 9))
    y = outcome(rng, "binary", "logit", X[:, :3])
    plain = lk.LogisticRegression(C=0.1, l1_ratio=1, tol=0).fit(X, y)
    alone = grouped_fit("binary", X, y, np.arange(9), 0.1)
    assert_allclose(alone.coefficients.slopes, plain.coef_, atol=1e-8)
    groups = np.arange(9) // 3
    first = 3**0.5 / np.linalg.norm((X.T @ (y - y.mean())).reshape(3, 3), axis=1).max()
    strongest = grouped_fit("binary", X, y, groups, None)
    assert not strongest.coefficients.slopes.any()
    assert strongest.workspace.problem.penalty.lasso == pytest.approx(3**0.5 / first, rel=1e-5)
    assert (
        np.count_nonzero(grouped_fit("binary", X, y, groups, 1.01 * first).coefficients.slopes) == 3
    )


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_terms_enter_a_group_lasso_whole(family, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.choice(list("abcde"), 900) for name in "gh"})
    data = data.assign(x=rng.normal(size=900), z=rng.normal(size=900))
    data["y"] = outcome(rng, family, "logit", np.c_[data.x, 3.0 * (data.g == "b")], 3.0, 3)
    options = {"family": family, "penalty": 0.04, "l1_ratio": 1}
    formula = "y ~ g + h + bs(x, df=4) + bs(z, df=4)"
    plain, grouped = (lk.fit(formula, data, penalty_groups=g, **options) for g in (None, "terms"))
    wanted = [name for name in grouped.coef.index if name.startswith(("g[", "bs(x"))]
    assert grouped.selected == wanted != plain.selected
    grouped.save(tmp_path / "model.json")
    assert "group lasso" in str(lk.load(tmp_path / "model.json").summary())
    with pytest.raises(lk.OptionError, match="cannot have bounds"):
        lk.fit(formula, data, penalty_groups="terms", bounds={"g": (0, None)}, **options)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_an_estimator_takes_groups_by_term_by_label_or_by_name(family, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("abcde"), 900) for name in "gh"})
    X = X.assign(x=rng.normal(size=900), z=rng.normal(size=900))
    y = outcome(rng, family, "logit", np.c_[X.x, 3.0 * (X.g == "b")], 3.0, 3)
    model = estimator(family, C=0.08, l1_ratio=1, tol=0, penalty_groups="terms").fit(X, y)
    assert np.atleast_2d(model.coef_).any(0).tolist() == [True] * 5 + [False] * 5 + [True, False]
    for groups in list("ggggghhhhhxz"), np.repeat([7, 1, 2, 3], [5, 5, 1, 1]), {"g": 0, "h": 1}:
        other = estimator(family, C=0.08, l1_ratio=1, tol=0, penalty_groups=groups).fit(X, y)
        assert_allclose(other.coef_, model.coef_, atol=1e-7)
        other.save(tmp_path / "model.json")
        loaded = lk.load(tmp_path / "model.json")
        assert np.array_equal(loaded.penalty_groups, groups)
        assert "group lasso" in str(loaded.summary())
    assert_allclose(model.path(X, y, Cs=[0.01, 0.08]).coefs[1], model.coef_, atol=1e-7)


def test_cross_validation_keeps_groups_whole():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 60))
    y = rng.logistic(size=300) < 2 * X[:, 0] - 2 * X[:, 7]
    options = {"l1_ratios": [1.0], "rule": "1se", "penalty_groups": np.arange(60) // 3}
    used = lk.LogisticRegressionCV(**options).fit(X, y).coef_.reshape(20, 3) != 0
    assert (used.all(1) == used.any(1)).all()
    assert used[[0, 2]].all()
    assert used.mean() < 0.5


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lk.LogisticRegression(penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.OrdinalRegression(l1_ratio=1, penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.LogisticRegressionCV(penalty_groups=[0, 0, 1]), "needs a lasso"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, 1]), "each of the 3 columns"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups="abc"), "takes 'terms'"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=3), "takes 'terms'"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, None, 2]), "a number or text"),
        (lk.LogisticRegression(l1_ratio=1, penalty_groups=[0, np.nan, 1]), "a number or text"),
    ],
)
def test_groups_that_mean_nothing_are_refused(model, message):
    X = np.random.default_rng(0).normal(size=(40, 3))
    with pytest.raises(lk.OptionError, match=message):
        model.fit(X, np.arange(40) % 2)
