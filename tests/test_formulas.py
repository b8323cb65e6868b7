"""The formula language: names, operators, splines and the naming of terms."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from formulaic import Formula
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from surveys import survey

import logitkit as lk
from logitkit.formula.syntax import parse_expression, spelled

DATA = survey(rows=400).assign(h=lambda d: np.where(d.c % 3, "p", "q"))
AWKWARD = [
    *("1", "0", "2.5", "class", "lambda", "Fee", "Monthly Fee", "Intercept", "a:b", "a", "b"),
    *("log(a)", "a[T.b]", "TRUE", "None", "T", "pi", ".", "a`b", "it's", 'a "b"', "a\\b", "x^2"),
    *("a ~ b", " a", "I", "C", "größe", "ﬁ", "आयु", "a\nb", "missing(a)", "(1 | g)", "%"),
]
names = st.one_of(
    st.sampled_from(AWKWARD),
    st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=5),
)


def quoted(name):
    return "`" + name.replace("`", "``") + "`"


@cache
def plainly_named(pattern):
    return lk.fit(pattern.replace("{", "").replace("}", ""), DATA[[*"yxwgc"]])


@settings(max_examples=80)
@given(st.lists(names, min_size=5, max_size=5, unique=True))
def test_any_name_works_anywhere(tmp_path_factory, chosen):
    plain = dict(zip(["y", "x", "w", "g", "c"], chosen, strict=True))
    renamed = DATA[list(plain)].rename(columns=plain)
    for pattern in "{y} ~ .", "{y} ~ {x} * C({g}) + log({w}) + I({x} / {w}) + {c} + {x}:{c}":
        expected = plainly_named(pattern)
        model = lk.fit(pattern.format(**{k: quoted(v) for k, v in plain.items()}), renamed)
        if model.left_out:  # such as a column that happens to be named ID
            continue
        assert_allclose(model.coef, expected.coef, rtol=1e-9)
        assert model.coef.index.is_unique
    model.save(path := tmp_path_factory.mktemp("names") / "model.json")
    assert_allclose(lk.load(path).predict_proba(renamed), expected.predict_proba(DATA))


def test_the_columns_of_a_frame_made_from_an_array_are_all_used():
    frame = pd.DataFrame(DATA[["x", "w", "c"]].to_numpy()).assign(y=DATA.y)
    assert list(lk.fit("y ~ .", frame).coef.index) == ["Intercept", "0", "1", "2"]


def test_a_column_named_like_a_term_is_another_term():
    data = DATA.assign(**{"x:w": DATA.c, "log(w)": DATA.z, "Intercept": DATA.c % 7})
    model = lk.fit("y ~ `x:w` + x:w + `log(w)` + log(w) + Intercept", data)
    assert list(model.coef.index[1:]) == ["`x:w`", "`log(w)`", "log(w)", "`Intercept`", "x:w"]
    assert len(model.term_tests()) == len(model.marginal_effects()) == 5


@pytest.mark.parametrize(
    "right",
    [
        *("x * z * w", "(x + z + w)^2", "(x + z + w + c)**3 - x:z", "x / z", "(x + z) / w"),
        *("x:z + z:x + w", "x * (z + w) - 1", "0 + x + z", "x + z %in% w", "x + -1", "-1 + x"),
        *("x:z:w + c", "x / (z + w) + c", "x + 0 + 1", "(x + z):(w + c)", "x * z:w", "1"),
    ],
)
def test_terms_are_those_of_formulaic(right):
    expected = [str(term).replace("1", "Intercept") for term in Formula(right)]
    assert list(lk.fit(f"y ~ {right}", DATA).coef.index) == expected


x, z, w = DATA.x, DATA.z, DATA.w


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("w > 2 | z", (w > 2) | (z == 1)),
        ("w > 2 & z | x < -1", ((w > 2) & (z == 1)) | (x < -1)),
        ("z | w > 2 && x > 0", (z == 1) | ((w > 2) & (x > 0))),
        ("!w > 2", w <= 2),
        ("!z & x > 0", (z == 0) & (x > 0)),
        ("z == TRUE", z == 1),
        ("z != F", z == 1),
        ("'b' == g", DATA.g == "b"),
        ("-x^2 + 2^-w", -(x**2) + 2.0**-w),
        ("2 * w %% 3", 2 * (w % 3)),
        ("2 * w % 3", 2 * w % 3),
        ("w %/% 2 - x / 2 / w", w // 2 - x / 2 / w),
        ("sin(2 * pi * x)", np.sin(2 * np.pi * x)),
    ],
)
def test_operators_and_constants_are_rs(expression, values, tmp_path):
    model = lk.fit(f"y ~ I({expression})", DATA)
    expected = lk.fit("y ~ v", DATA.assign(v=values.astype(float)))
    assert_allclose(model.coef, expected.coef, rtol=1e-9)
    model.save(tmp_path / "model.json")
    assert_allclose(
        lk.load(tmp_path / "model.json").predict_linear(DATA), model.predict_linear(DATA)
    )


def test_a_column_comes_before_a_constant_of_its_name():
    assert_allclose(
        lk.fit("y ~ I(2 * T)", DATA.assign(T=x)).coef, lk.fit("y ~ I(2 * x)", DATA).coef
    )


SIGNS = ["+", "-", "*", "/", "^", "%%", "//", "<", "==", "&", "|"]
expressions = st.recursive(
    st.sampled_from(["a", "`b c`", "2", "'t'", "TRUE"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(SIGNS), inner),
        st.builds("({}{})".format, st.sampled_from("-!~"), inner),
        st.builds("f({}, k=[1, -2])".format, inner),
    ),
)


@settings(max_examples=300)
@given(expressions)
def test_an_expressions_spelling_reads_back_as_it(text):
    tree = parse_expression(text)
    assert parse_expression(spelled(tree)) == tree
    assert parse_expression(spelled(tree), logic_first=True) == tree


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + x^2", r"I\(x\^2\)"),
        ("x + log(w)**3", r"I\(log\(w\)\^3\)"),
        ("x + (x)^2", r"I\(x\^2\)"),
        ("x * x", r"I\(x\^2\)"),
        ("x / 10", r"I\(x / 10\)"),
        ("x - w", r"I\(a - b\)"),
        (". - ww", "no column 'ww'"),
        ("I(0 < x < 1)", "chain"),
        ("I(log(x) > 0)", "not a number"),
    ],
)
def test_what_would_silently_mean_something_else_is_refused(right, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(f"y ~ {right}", DATA)


def test_a_term_is_subtracted_whatever_the_case_of_a_files_header(tmp_path):
    DATA.rename(columns=str.upper).to_csv(path := tmp_path / "a.csv", index=False)
    assert list(lk.fit("y ~ . - c - h - g + x", path).coef.index) == ["Intercept", "x", "Z", "W"]


@pytest.mark.parametrize("tie", ["least", "greatest", "middle"])
def test_ties_leave_a_splines_knots_distinct(tie):
    tied = {"least": x.clip(lower=0.3), "greatest": x.clip(upper=-0.3)}.get(tie)
    data = DATA.assign(t=x.where(abs(x) > 0.7, 0.0) if tied is None else tied)
    model = lk.fit("y ~ bs(t, df=5)", data)
    assert (len(model.coef), model.aliased) == (6, [])
    rise = [model.predict_proba(data.assign(t=data.t + h))[:, 1].mean() for h in (-1e-7, 1e-7)]
    assert model.marginal_effects().estimate.t == pytest.approx(np.diff(rise)[0] / 2e-7, abs=1e-4)


def test_knots_may_come_in_any_order():
    fits = (lk.fit(f"y ~ bs(x, knots={k})", DATA) for k in ([-1, 0, 1], "c(1, -1, 0, 0)"))
    assert_allclose(*(model.coef for model in fits))


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_spline_goes_on_in_a_straight_line(degree):
    model = lk.fit(f"y ~ bs(x, knots=[0], degree={degree})", DATA)
    knots = [x.min()] * (degree + 1) + [0] + [x.max()] * (degree + 1)
    curve = BSpline(knots, np.r_[0, model.coef[1:]] + model.coef.Intercept, degree)
    new = np.array([-30, -5, 0.5, 6, 50])
    inside = new.clip(x.min(), x.max())
    found = model.predict_linear({"x": new})
    assert_allclose(found, curve(inside) + curve(inside, 1) * (new - inside))


@pytest.mark.parametrize("name", ["g:h", "h:g", "g : `h`"])
def test_a_setting_finds_all_of_a_terms_columns(name):
    plain = lk.fit("y ~ g:h", DATA)
    assert len(plain.intervals(terms=name)) == 5
    assert plain.term_tests(terms=name).df.tolist() == [5]
    assert_allclose(lk.fit("y ~ g:h", DATA, C=1e-3, penalty_factor={name: 0}).coef, plain.coef)


def test_a_word_needs_two_rows():
    notes = np.where(DATA.y, "good day", "bad day").astype(object)
    notes[0] += " zanzibar"
    data = DATA.assign(note=notes)
    assert "zanzibar" not in str(lk.fit("y ~ text(note)", data, C=1).coef.index)
    assert "zanzibar" in str(lk.fit("y ~ text(note, min_df=1)", data, C=1).coef.index)


@pytest.mark.parametrize(
    ("option", "setting"), [("penalty_factor", {"z": 0, "x": 9}), ("bounds", {"x": (0, 0.1)})]
)
def test_a_series_of_settings_is_taken_by_name(option, setting):
    by_series, by_dict = (
        lk.fit("y ~ x + z", survey(), C=0.1, **{option: each}).coef
        for each in (pd.Series(setting), setting)
    )
    assert by_series.equals(by_dict)


def test_levels_that_are_no_list_are_refused():
    with pytest.raises(lk.OptionError, match="levels must list"):
        lk.OrdinalRegression(levels=3).fit(survey()[["x"]], survey().w)


@pytest.mark.parametrize("outcome", ["I(center(x) > 0)", "(scale(x) > 1)", "cut(x, 2)"])
def test_an_outcome_cannot_depend_on_the_other_rows(outcome):
    with pytest.raises(lk.FormulaError, match="something else on other rows"):
        lk.fit(f"{outcome} ~ z", DATA)
    assert lk.fit("cut(x, [0]) ~ z", DATA).classes == ["<=0", ">0"]
