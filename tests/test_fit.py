"""lk.fit: formulas, outcomes, missing values and the summary."""

import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from known import MODELS, T_COEF, T_SE, expand, three_classes, two_by_two
from numpy.testing import assert_allclose

import logitkit as lk


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=600),
            "z": rng.uniform(1, 9, 600),
            "g": rng.choice(["b", "a", "c"], 600),
            "h": rng.choice(["u", "v"], 600),
            "k": rng.integers(1, 4, 600),
            "flag": rng.random(600) < 0.4,
            "odd name": rng.uniform(1, 2, 600),
        }
    )
    return frame.assign(y=(rng.logistic(size=600) < frame.x + (frame.g == "a")).astype(int))


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x + g + flag",
        "g * h * x",
        "g:h",
        "g:x",
        "h + g:h + x:z",
        "g / x",
        "(x + z + h) ** 2 - x:z",
        "0 + g + h",
        "x + g:h - 1",
        "0 + x",
        "C(k) * x",
        "C(k):g:h",
        "log(z) + np.sqrt(z) + I(x ** 2) + {x * z}",
        "`odd name` + log(`odd name`)",
        "center(z) * scale(x)",
        "poly(z, 3) + g:poly(x, 2)",
        "bs(z, df=5) + h",
        "bs(z, knots=[3, 6], degree=2):bs(x, df=3)",
        "cr(z, df=4, constraints='center') + cc(x, df=3, constraints='center')",
        "C(g, contr.treatment('b')) + C(k, levels=[3, 1, 2])",
    ],
)
def test_formulas_mean_what_they_do_in_formulaic(data, terms):
    design = formulaic.model_matrix(terms, data)
    expected = sm.Logit(data.y, np.asarray(design, float)).fit(disp=0, tol=1e-12)
    model = lk.fit(f"y ~ {terms}", data)
    assert list(model.coef.index) == list(design.columns)
    assert_allclose([model.coef, model.se], [expected.params, expected.bse], rtol=1e-6, atol=1e-9)
    # A few rows have other means, knots and levels than the training rows had.
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.predict_proba(data[5:7])[:, 1], expected.predict()[5:7], rtol=1e-7)


def test_a_caret_is_a_power_and_names_may_have_dots(data):
    dotted = data.rename(columns={"z": "body.mass"})
    model = lk.fit("y ~ I((x + 1)^2) + I(x + body.mass^2) + I(g == 'a')", dotted)
    by_hand = data.assign(p=(data.x + 1) ** 2, q=data.x + data.z**2, r=data.g == "a")
    expected = lk.fit("y ~ p + q + r", by_hand)
    assert_allclose(model.coef, expected.coef)
    rows = data.g != "a"
    assert_allclose(model.predict_proba(dotted[rows]), expected.predict_proba(by_hand[rows]))


def test_the_outcome_can_be_an_expression(data):
    model = lk.fit("I(z > 5) ~ x", data)
    assert model.classes == [False, True]
    assert_allclose(model.coef, lk.fit("high ~ x", data.assign(high=data.z > 5)).coef)


def test_whole_numbers_do_not_overflow(data):
    data["small"] = (20 * data.z).astype(np.uint8)
    formula = "y ~ small:k + I(small * small)"
    assert_allclose(lk.fit(formula, data).coef, lk.fit(formula, data.astype({"small": float})).coef)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ open('made')",
        "y ~ I(__import__('os').mkdir('made'))",
        "y ~ np.save('made', x)",
        "y ~ I(x.tofile('made'))",
        "y ~ I([open('made', 'w') for _ in x])",
        "y ~ bs(x, df=open('made', 'w'))",
        "y ~ bs(x, df=3, _state={})",
        "y ~ I(x[0])",
        "y ~ poly(x, 100000)",
        "y ~ log(g)",
        "y ~ x +",
        "y ~ (x",
        "y ~ x | g",
        "y ~ odd name",
        "y + x ~ z",
        "y ~ x ~ z",
        "y ~ 0",
        "y ~ 2:x",
        "~ x",
        "y",
    ],
)
def test_bad_formulas_are_refused_and_run_nothing(data, formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(lk.FormulaError):
        lk.fit(formula, data)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda d: d.to_dict("list")]
)
def test_every_kind_of_table_gives_one_answer(data, convert):
    data.loc[3, "x"], data.loc[4, "g"] = np.nan, None
    before = data.copy()
    expected = lk.fit("y ~ x + g * flag", data)
    pd.testing.assert_series_equal(lk.fit("y ~ x + g * flag", convert(data)).coef, expected.coef)
    pd.testing.assert_frame_equal(data, before)
    pd.testing.assert_series_equal(
        lk.fit("y ~ x + g * flag", data.convert_dtypes()).coef, expected.coef
    )


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (1, 2), (0.5, 1.5)])
def test_the_event_is_the_last_level_unless_named(labels):
    data = two_by_two().assign(y=lambda d: np.array(labels)[d.y])
    model = lk.fit("y ~ x", data)
    assert_allclose([model.coef, model.se], [T_COEF, T_SE], rtol=1e-10)
    assert (model.method, model.link, model.classes) == ("ml", "logit", list(labels))
    assert f"the event is {labels[1]} " in str(model.summary()).splitlines()[0]
    assert model.predict({"x": [0, 1]}).tolist() == list(labels)
    for flipped in (
        lk.fit("y ~ x", data, positive=labels[0]),
        lk.fit("y ~ x", data, levels=labels[::-1]),
    ):
        assert_allclose(flipped.coef, -T_COEF)
        assert flipped.classes == list(labels[::-1])


def test_ordinal_text_is_never_sorted():
    levels = ["low", "medium", "high"]
    data = three_classes().assign(y=lambda d: np.array(levels)[d.y])
    for unordered in data, data.astype({"y": "category"}):
        with pytest.raises(lk.DataError, match="levels"):
            lk.fit("y ~ x", unordered, family="ordinal")
    ordered = data.assign(y=pd.Categorical(data.y, ["none", *levels], ordered=True))
    for model in (
        lk.fit("y ~ x", data, family="ordinal", levels=levels),
        lk.fit("y ~ x - 1", ordered),
    ):
        assert_allclose([*model.coef, *model.thresholds], np.log([4, 1, 4]), atol=1e-10)
        assert list(model.thresholds.index) == ["low|medium", "medium|high"]
    assert lk.fit("y ~ x", data, levels=levels).family == "multinomial"


def test_multinomial_coefficients_are_against_the_first_class_unless_penalised():
    model = lk.fit("y ~ x", three_classes(), family="multinomial")
    assert_allclose(model.coef, np.log([[0.6, 0.4], [2.5, 6.25]]))
    assert list(model.coef.columns) == [1, 2]
    assert_allclose(model.odds_ratios().loc[(2, "x"), "odds_ratio"], 6.25)
    ridge = lk.fit("y ~ x", three_classes(), family="multinomial", C=1)
    expected = lk.LogisticRegression().fit(three_classes()[["x"]], three_classes().y)
    assert_allclose(ridge.coef.T, np.column_stack([expected.intercept_, expected.coef_]), atol=1e-7)


@pytest.mark.parametrize("scale", ["standard", "minmax", None])
def test_a_penalty_acts_on_scaled_columns_and_reports_raw_ones(data, scale):
    X = data[["x", "z"]].to_numpy()
    units = {"standard": X.std(0), "minmax": np.ptp(X, axis=0), None: 1}[scale]
    expected = lk.LogisticRegression(C=1 / (0.05 * 600), tol=0).fit(X / units, data.y)
    model = lk.fit("y ~ x + z", data, penalty=0.05, scale=scale)
    assert_allclose(model.coef, [*expected.intercept_, *expected.coef_[0] / units])
    assert model.method == "penalized"
    assert "p-value" not in str(model.summary())
    with pytest.raises(lk.OptionError, match="without a penalty"):
        model.intervals()


@pytest.mark.parametrize(("family", "link"), MODELS)
@pytest.mark.parametrize("penalty", [0, 0.1])
def test_weights_are_counts(family, link, penalty):
    counts = np.array([[20, 12, 8], [8, 12, 20], [5, 9, 3]])[:, : 2 if family == "binary" else 3]
    cells = expand(np.ones_like(counts)).assign(w=counts.ravel())
    absent = pd.DataFrame({"x": [np.nan, 1e9], "y": [0, 7], "w": 0})
    options = {"family": family, "link": link, "penalty": penalty}
    weighted = lk.fit("y ~ .", pd.concat([cells, absent]), weights="w", **options)
    expected = lk.fit("y ~ x", expand(counts), **options)
    pd.testing.assert_frame_equal(weighted.summary().table, expected.summary().table, atol=1e-9)
    for name in "n", "n_dropped", "loglik", "null_loglik", "bic":
        assert_allclose(getattr(weighted, name), getattr(expected, name))
    assert "counts" in str(weighted.summary())


def test_missing_rows_are_dropped_and_counted(data):
    data.loc[[1, 2], "x"], data.loc[[2, 3], "g"], data.loc[9, "z"] = np.nan, " ", np.nan
    data.loc[1, "g"] = "only in a dropped row"
    model = lk.fit("y ~ scale(x) + g", data)
    assert (model.n, model.n_dropped) == (597, 3)
    assert "missing values: 3 (x: 2, g: 2)" in str(model.summary())
    assert_allclose(model.coef, lk.fit("y ~ scale(x) + g", data.drop([1, 2, 3])).coef)
    with pytest.raises(lk.DataError, match=r"'x' has 2 missing.* row 1"):
        lk.fit("y ~ x", data, missing="error")
    with pytest.warns(lk.MissingDataWarning, match="3 row"):
        assert [label is None for label in model.predict(data[:5])] == [0, 1, 1, 1, 0]


def test_new_rows_are_matched_by_name_and_level(data):
    model = lk.fit("y ~ x + g + k", data, categorical="k", reference={"g": "c", "k": 2})
    assert list(model.coef.index) == ["Intercept", "x", "g[T.a]", "g[T.b]", "k[T.1]", "k[T.3]"]
    assert "Reference levels: g = c, k = 2" in str(model.summary())
    new = data[["k", "g", "x"]].astype({"k": float}).assign(g=pd.Categorical(data.g, list("cbaz")))
    assert_allclose(model.predict_proba(new), model.predict_proba(data))
    with pytest.raises(lk.DataError, match="g has the unseen level 'z' at row 1"):
        model.predict({"x": [0, 0], "g": ["a", "z"], "k": [1, 1]})
    with pytest.raises(lk.DataError, match="'x' must hold numbers, but has 'high'"):
        model.predict({"x": ["high"], "g": ["a"], "k": [1]})


def test_a_dot_leaves_out_and_names_what_cannot_predict(data):
    wide = data[["y", "x"]].assign(
        customerID=np.arange(600),
        name=[f"n{i}" for i in range(600)],
        same=1,
        sparse=data.z.where(data.z > 7),
        day=pd.Timestamp("2020-01-01"),
        dose=np.arange(600) // 2,
    )
    model = lk.fit("y ~ .", wide)
    assert list(model.coef.index) == ["Intercept", "x", "dose"]
    assert list(model.left_out) == ["customerID", "name", "same", "sparse", "day"]
    assert "customerID (identifier)" in str(model.summary())
    assert list(lk.fit("y ~ . - dose", wide).coef.index) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ flagg", {}, "no column 'flagg'. Did you mean 'flag'"),
        ("y ~ x", {"weights": "x"}, "'x' is -0.13.* at row 1"),
        ("y ~ x", {"weights": "g"}, "'g' must hold numbers"),
        ("y ~ x", {"weights": "y"}, "only one class"),
        ("y ~ log(x)", {}, r"log\(x\) is not a number .* at row 1"),
        ("y ~ I(1 / flag)", {}, "infinite at row"),
        ("k ~ x", {}, "family"),
        ("g ~ x", {"family": "binary"}, "2 classes"),
        ("g ~ x", {"link": "probit"}, "only the logit"),
        ("g ~ x", {"positive": "a"}, "binary"),
        ("g ~ x", {"levels": ["a", "b"]}, "leaves out 'c'"),
        ("h ~ x", {"positive": "w"}, "no level 'w'"),
        ("y ~ g", {"reference": {"x": 1}}, "not a factor"),
        ("y ~ x", {"penalty": 1, "C": 1}, "only one"),
        ("y ~ x", {"penalty": -1}, "penalty"),
        ("y ~ x", {"link": "log"}, "link must be one of"),
        ("y ~ x", {"sheet": "A"}, "does not apply to a table"),
    ],
)
def test_mistakes_name_their_cause(data, formula, options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, data, **options)


def test_no_rows(data):
    for empty, message in (data[:0], "no rows"), (data.assign(x=np.nan), "x: 600"):
        with pytest.raises(lk.DataError, match=message):
            lk.fit("y ~ x", empty)


def test_the_summary_states_the_fit():
    summary = lk.fit("y ~ x", two_by_two()).summary()
    row = next(line for line in str(summary).splitlines() if line.startswith("x"))
    assert row.split() == [
        "x",
        "1.609438",
        "0.489898",
        "3.29",
        "0.0010",
        "5.0000",
        "1.9141",
        "13.0609",
    ]
    for word in "maximum likelihood", "logit link", "Log-likelihood", "AIC", "BIC", "McFadden":
        assert word in str(summary)
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["n"] == 80


def test_users_text_stays_text():
    hostile = "<script>\x1b[2J\nx"
    data = two_by_two().assign(
        x=lambda d: np.where(d.x, hostile, "0"), y=lambda d: np.where(d.y, hostile, "0")
    )
    summary = lk.fit("y ~ x", data).summary()
    assert "\x1b" not in str(summary)
    assert "<script>" not in summary._repr_html_()
    assert "&lt;script&gt;" in summary._repr_html_()


def test_a_model_holds_no_rows(data):
    data["note"] = [f"secret {i}" for i in range(600)]
    saved = pickle.dumps(lk.fit("y ~ .", data))
    assert b"secret" not in saved
    assert data.x[:1].to_numpy().tobytes() not in saved


def test_a_column_used_both_as_factor_and_as_number_is_imputed_as_a_number():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"k": rng.integers(3, size=99), "x": rng.normal(size=99)})
    table["y"] = rng.random(99) < 0.5
    fits = [lk.fit("y ~ C(k) + x:k", table, missing=own).coef for own in ("impute", "drop")]
    pd.testing.assert_series_equal(*fits)


def test_a_setting_names_a_term_as_the_formula_spelled_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"my x": rng.normal(size=99), "z": rng.random(99), "y": np.arange(99) % 2})
    free = {"`my x`": 0, "poly(z,2)": 0}
    model = lk.fit("y ~ `my x` + poly(z,2)", table, penalty=9, penalty_factor=free)
    assert_allclose(model.coef, lk.fit("y ~ `my x` + poly(z,2)", table).coef, rtol=1e-6)
