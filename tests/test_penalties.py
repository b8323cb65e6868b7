"""Which coefficients a penalty or a bound acts on, and which it leaves free."""

import numpy as np
import pytest
from known import D_COEF, expand, lattice, two_by_two
from numpy.testing import assert_allclose
from storage import FORMATS

import logitkit as lk


@pytest.mark.parametrize("store", FORMATS.values())
def test_a_strong_lasso_leaves_the_intercept_free(store):
    data = two_by_two()
    model = lk.LogisticRegression(C=1e-3, penalty="l1").fit(store(data[["x"]].to_numpy()), data.y)
    assert model.coef_[0, 0] == 0
    assert model.intercept_[0] == pytest.approx(np.log(35 / 45), abs=1e-12)


def test_settings_by_name():
    data = lattice().assign(g=np.array(list("abcd"))[np.arange(200) % 4])
    model = lk.fit(
        "y ~ x1 + x2 + g", data, penalty=10, l1_ratio=1, penalty_factor={"x1": 0, "x2": 0}
    )
    assert_allclose(model.coef, [*D_COEF, 0, 0, 0], rtol=1e-7)
    assert model.selected == ["x1", "x2"]
    text = str(model.summary())
    assert "lasso" in text
    assert "Selected: 2 of 5" in text
    assert "g[T.b]" not in text
    assert "p-value" not in text
    held = lk.fit("y ~ x1 + x2 + g", data, bounds={"x2": (0, None), "g": (0, 0)})
    assert_allclose(held.coef[:2], lk.fit("y ~ x1", data).coef)
    assert (held.coef[2:] == 0).all()
    assert held.se.isna().all()
    table = lk.LogisticRegression(
        C=1e-4, l1_ratio=1, penalty_factor={"g[b]": 0}, bounds={"x1": (0.1, 2)}
    )
    assert (table.fit(data.drop(columns="y"), data.y).coef_[0] != 0).tolist() == [1, 0, 0, 1, 0, 0]
    with pytest.raises(lk.OptionError, match="Did you mean 'x1'"):
        lk.fit("y ~ x1", data, penalty=1, penalty_factor={"x11": 0})


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_free_columns_can_still_be_redundant_or_separate(l1_ratio):
    data = lattice().assign(copy=lambda d: 2 * d.x1, flag=lambda d: (d.y == 1) & (d.index < 20))
    options = {"penalty": 0.1, "l1_ratio": l1_ratio}
    model = lk.fit("y ~ x1 + x2 + copy", data, penalty_factor={"x1": 0, "copy": 0}, **options)
    assert model.aliased == ["copy"]
    with pytest.raises(lk.SeparationError, match="'flag'"):
        lk.fit("y ~ x1 + flag", data, penalty_factor={"flag": 0}, **options)
    with pytest.warns(lk.SeparationWarning, match="'flag'"):
        lk.LogisticRegression(C=np.inf, bounds=(0, None)).fit(data[["x1", "flag"]], data.y)


def test_multinomial_bounds_need_a_penalty():
    with pytest.raises(lk.OptionError, match="needs a penalty"):
        lk.fit("y ~ x", expand([[5, 4, 3], [3, 4, 5]]), family="multinomial", bounds={"x": (0, 9)})
