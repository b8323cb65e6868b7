"""Any formula gives a model that can be saved and exported, or a clear refusal."""

from contextlib import suppress

import pytest
from formula_texts import formula, small_table
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from kinds import scores
from numpy.testing import assert_allclose

import logitkit as lk

DATA = small_table()
PIECES = [
    *"x g w y z 1 0 2.5 + - * / : ^ ** ~ ( ) ( ) , . ` ' \" [ ] { } = == | % \\ ; lambda".split(),  # noqa: SIM905
    *"I( C( log( bs( poly( Q( text( df= np. x. __import__( open( eval( __class__ 'a' :=".split(),  # noqa: SIM905
    *"s( te( by= || bins( cut( clip( is_missing( year( ns( rcs( c( cbind( offset( strata(".split(),  # noqa: SIM905
]

pytestmark = pytest.mark.filterwarnings(
    *(f"ignore::logitkit.{kind}Warning" for kind in ("Separation", "Approximation", "Leakage"))
)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_run_of_tokens_fits_or_is_refused(pieces):
    try:
        model = lk.fit("y ~ " + "".join(pieces), DATA[["x", "g", "w", "y", "z"]])
    except lk.LogitkitError:
        return
    assert not any(word in name for name in model.coef.index for word in ("open(", "eval(", "__"))


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.randoms(use_true_random=True))
def test_any_formula_is_refused_or_gives_a_model_that_loads(tmp_path, random):
    text, rows = formula(random), DATA.dropna()
    assume("|" not in text or "(1 |" in text)  # many random slopes take seconds
    try:
        model = lk.fit(text, DATA)
    except lk.LogitkitError:
        return
    model.save(path := tmp_path / "model.json")
    assert_allclose(scores(loaded := lk.load(path), rows), scores(model, rows), atol=1e-12)
    with suppress(lk.ExportError):
        assert "SELECT" in loaded.to_sql()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bs(x, df=4, df=5)", "an option twice"),
        ("clip(x, 0, lower=1)", "given lower twice"),
        ("factor(g, ref='a')", "no option 'ref'. It takes 'reference', 'levels'"),
        ("C(g, levels=3)", "levels must be a list of levels"),
        ("cr(x, 4, extrapolation=3)", "extrapolation must be one of 'extend'"),
        ("bs(x, degree=0)", "makes no columns"),
        ("relevel(poly(x), 2)", "is not one column"),
        ("I(x / 1e308)", "so small that its slope overflows"),
        ("ns(x / 0)", "needs finite numbers"),
        ("cr(x, df=2)", "a straight line"),
        ("ns(x, Boundary.knots=1)", "a list of two numbers"),
        ("poly(x, 1.5)", "degree must be a whole number"),
        ("poly(x, 2, TRUE, 1)", "takes a column and the options"),
        (f"cut(x, [{10**20}, {10**20 + 1}])", "rising break points"),
    ],
)
def test_a_bad_term_is_refused_with_its_cause(term, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(f"y ~ {term}", DATA)
