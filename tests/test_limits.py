"""Past each stated limit the input is refused, before memory is spent on it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import logitkit as lk
from logitkit.model_file.envelope import MOST_BYTES

NAMES = [f"x{i}" for i in range(40)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(4000, len(NAMES))), columns=NAMES)
    table["a"], table["b"] = (rng.permutation(4000).astype(str) for _ in "ab")
    table["y"] = rng.random(4000) < 0.5
    lk.fit("y ~ bs(x0, df=4)", table)  # so that imports are not counted
    return table


def refusal(action):
    tracemalloc.start()
    try:
        with pytest.raises(lk.LogitkitError) as caught:
            action()
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    assert len(str(caught.value)) < 400
    return str(caught.value)


FORMULAS = {
    "limit is 100,000": "y ~ " + " + ".join(["log(x0)"] * 20_000),
    "more than 50 deep": "y ~ " + "(" * 51 + "x0" + ")" * 51,
    "over 50,000 products": "y ~ " + " * ".join(NAMES),
    "would take over": f"y ~ ({' + '.join(NAMES)})^8",
    "11 variables; the limit is 10": "y ~ " + ":".join(NAMES[:11]),
    "over 600 parts": f"y ~ I({' + '.join(NAMES * 5)})",
    "bs() makes at most 100": f"y ~ bs(x0, knots={np.linspace(-1, 1, 101).round(2).tolist()})",
    "a whole number from 1 to 100": "y ~ poly(x0, 1000000)",
    "limit is 50,000": "y ~ bs(x0, df=40):bs(x1, df=40):bs(x2, df=40)",
    "over the limit of 10,000,000": "y ~ C(a):C(b)",
    "4,000 classes; the limit is 1,000": "C(a) ~ x0",
    "Cannot read": "y ~ x0 + * " + " + ".join(NAMES * 10),
}


@pytest.mark.parametrize("message", FORMULAS)
def test_formulas(table, message):
    assert message in refusal(lambda: lk.fit(FORMULAS[message], table, family="multinomial"))


def test_a_plain_sum_has_no_limit_on_its_length():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(20, 6000))).add_prefix("expression_of_gene_")
    formula, wide["y"] = "y ~ " + " + ".join(wide.columns), np.arange(20) % 2
    assert len(formula) > 100_000
    assert_allclose(lk.fit(formula, wide, C=1).coef, lk.fit("y ~ .", wide, C=1).coef)


@pytest.mark.parametrize("formula", ["y~x1+x0+x1", " y ~ x1 +\n x0 + y "])
def test_a_plain_sum_means_what_the_parser_makes_of_it(table, formula):
    pd.testing.assert_series_equal(lk.fit(formula, table).coef, lk.fit(formula + "+1", table).coef)


def test_standard_errors():
    X = sparse.vstack([sparse.eye_array(12_001)] * 2, format="csr")
    fitted = lk.LogisticRegression(C=np.inf, fit_intercept=False).fit(X, np.repeat([0, 1], 12_001))
    assert "12,000" in refusal(fitted.summary)


def test_model_files(tmp_path):
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    assert "limit of 2 GB" in refusal(lambda: lk.load(path))
