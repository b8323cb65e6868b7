"""SQL on real databases, and ONNX in onnxruntime."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import pandas as pd
import psycopg
import pytest
from kinds import KINDS, fitted, rows, scores, table
from numpy.testing import assert_allclose

import logitkit as lk

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")

TABLE = 'the "order"'


def connect(dialect):
    if dialect != "postgresql":
        return {"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")
    if not (address := os.environ.get("LOGITKIT_POSTGRES")):
        (pytest.fail if os.environ.get("LOGITKIT_REQUIRE_ALL") else pytest.skip)("no PostgreSQL")
    return psycopg.connect(address)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def query(dialect, model, data, **options):
    types = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN"}
    data = data.assign(place=range(len(data)))
    columns = ", ".join(f"{quoted(n)} {types.get(data[n].dtype.kind, 'TEXT')}" for n in data)
    marks = ", ".join(["%s" if dialect == "postgresql" else "?"] * data.shape[1])
    with closing(connect(dialect)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
        cells = data.astype(object).where(data.notna(), None).to_numpy().tolist()
        cursor.executemany(f"INSERT INTO {quoted(TABLE)} VALUES ({marks})", cells)
        found = cursor.execute(model.to_sql(TABLE, dialect, **options)).fetchall()
        found = pd.DataFrame(found, columns=[own[0] for own in cursor.description])
    return found.sort_values("place")


def in_database(dialect, model, data, **options):
    found = query(dialect, model, data, **options)
    like = "probability_" if "prediction" in found else "linear_predictor"
    return found.filter(like=like).astype(float).to_numpy(), found.get("prediction")


def in_onnx(model, data, **options):
    content = model.to_onnx(**options)
    onnx.checker.check_model(content, full_check=True)
    onnxruntime = pytest.importorskip("onnxruntime", reason="no onnxruntime for this Python")
    session, feed = onnxruntime.InferenceSession(content), {}
    for own in session.get_inputs():
        column = data if own.name == "X" else data[own.name]
        text = own.type == "tensor(string)"
        feed[own.name] = (
            np.where(column.isna(), "", column.astype(object)) if text else column.to_numpy(float)
        )
    first, *labels = session.run(None, feed)
    return first.reshape(len(data), -1), pd.Series(labels[0]).replace("", None) if labels else None


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "onnx"])
def exported(request):
    if request.param == "onnx":
        return in_onnx
    return lambda *given, **options: in_database(request.param, *given, **options)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "text"])
def test_every_kind_gives_the_same_probabilities(exported, kind):
    model, data = fitted(kind), rows(kind).copy()
    if isinstance(data, pd.DataFrame):
        data.loc[:3, "x"] = -9, 9, -1e4, 1e4
    frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data).add_prefix("x")
    found, labels = exported(model, frame)
    assert_allclose(found, scores(model, data), rtol=0, atol=1e-11)
    if labels is not None:
        assert [str(own).replace("True", "1").replace("False", "0") for own in labels] == [
            str(int(own)) for own in model.predict(data)
        ]


@pytest.mark.parametrize(
    "term",
    [
        "log(w) + sqrt(w):x + exp(x) + abs(x) + tanh(x) + sin(x):cos(c)",
        "I(x ** 2) + I(w ** x) + I(1 / w) + I(c // 7) + I(-c % 3) + floor(x):ceil(o)",
        "I((x > 0) & (w <= 2)) + I((x < 1) | ~(z == 1)) + I(w != 3) + I(w >= 4) + I(g != 'a')",
        "log1p(w) + log2(c + 1) + log10(o):x + expm1(x) + center(c)",
        "cr(x, df=4, constraints='center') + bs(c, knots=[9], degree=1):g",
        "bs(x, df=5, extrapolation='clip') + poly(c, 3, raw=True) + C(w > 2) + g:C(z)",
        "0 + g + flag",
    ],
)
def test_every_function_is_expressed(exported, term):
    data, new = (table(rows=200, seed=seed).eval("flag = z > 0") for seed in (0, 1))
    model = lk.fit(f"y ~ {term}", data, C=1)
    new["x"] *= 1.5
    assert_allclose(exported(model, new)[0], model.predict_proba(new), rtol=0, atol=1e-11)


def test_quotes_and_reserved_words_stay_text(exported):
    levels = {"a": "it's", "b": "\\'); DROP TABLE x; --", "c": 'NULL "É"'}
    data = table().replace({"g": levels, "y": {0: "select", 1: "o'k \""}})
    data = data.rename(columns={"x": 'a "b" c', "g": "group", "z": "from.t"})
    model = lk.fit('y ~ `a "b" c` + group * `from.t`', data)
    found, labels = exported(model, data, threshold=0.3)
    assert_allclose(found, model.predict_proba(data), rtol=0, atol=1e-11)
    assert labels.tolist() == model.predict(data, threshold=0.3).tolist()


@pytest.mark.parametrize("unseen", ["error", "average", "reference"])
def test_rows_that_cannot_be_scored_get_no_score(exported, unseen):
    model = lk.fit("y ~ I(x > 0) + g + log(w)", table())
    new = pd.DataFrame(
        {"x": [1, 1, np.nan, 1, 1], "g": ["b", "q", "b", None, "b"], "w": [1, 1, 1, 1, -1]}
    )
    found, labels = exported(model, new, unseen=unseen)
    scored = 1 if unseen == "error" else 2
    assert_allclose(found[:scored], model.predict_proba(new[:scored], unseen=unseen))
    assert np.isnan(found[scored:]).all()
    assert labels[scored:].isna().all()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_columns_may_have_been_loaded_as_other_types(dialect):
    data = table().replace({"z": {0: "No", 1: "Yes"}})
    model = lk.fit("y ~ x + z", data)
    loaded = pd.DataFrame({"x": [" ", *map(str, data.x[1:])], "z": data.z == "Yes"})
    found = in_database(dialect, model, loaded)[0]
    assert np.isnan(found[0]).all()
    assert_allclose(found[1:], model.predict_proba(data[1:]), rtol=0, atol=1e-11)


def test_text_is_refused_by_name(run, tmp_path):
    fitted("text").save(path := tmp_path / "model.json")
    for target in "sql", "onnx":
        status, _, err = run("export", path, "--to", target, "-o", tmp_path / "out")
        assert (status, "cannot express text(note)" in err) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
@pytest.mark.parametrize("kind", ["binary", "multinomial", "conditional"])
def test_no_column_of_the_table_captures_a_name(dialect, kind):
    model, data = fitted(kind), rows(kind)
    stale = ["linear_predictor", "linear_predictor_1", "probability_0", "PROBABILITY_1", "s1", "t"]
    expected = scores(model, data)
    found = query(dialect, model, data.assign(prediction=7, **dict.fromkeys(stale, 0.25)))
    if kind == "conditional":
        assert_allclose(found.iloc[:, -1], expected[:, 0])
    else:
        assert_allclose(found.iloc[:, -1 - expected.shape[1] : -1], expected)
        assert found.iloc[:, -1].tolist() == model.predict(data).tolist()


def equal_scores(exported, model, new, **options):
    expected = np.vstack([_score_or_nan(model, new[i : i + 1], options) for i in range(len(new))])
    assert_allclose(exported(model, new, **options)[0], expected, rtol=0, atol=1e-9)


def _score_or_nan(model, row, options):
    try:
        return model.predict_proba(row, **options)
    except lk.DataError:
        return np.full((1, len(model.classes)), np.nan)


EDGES = [0, 0.1, 0.3, 0.7, 1, -1, 2, 3, 8, 10, 1000, 0.001, -0.3, 2.5, 1e5, 2**29]


@pytest.mark.parametrize(
    "term",
    [
        *(
            "floor(log10(abs(a) + z))",
            "ceil(log2(w * 2))",
            "I(a // 0.1)",
            "I(a % 0.1)",
            "I(a // -0.3)",
        ),
        *(
            "I(a // (w / 10))",
            "I(a % (w / 10))",
            "I(w / a > 1)",
            "I(log(abs(a)) < 1)",
            "C(a // 0.7 > 0)",
        ),
        "I(1e9 * log1p(abs(a) / 1e9))",
    ],
)
def test_steps_fall_where_they_do_in_python(exported, term):
    data = table(rows=320).assign(a=np.resize(EDGES, 320))
    model = lk.fit(f"y ~ {term}", data[(data.a != 0) & (data.a < 20)], C=1)
    equal_scores(exported, model, data[:48].assign(a=lambda d: d.a.clip(upper=1e5)))


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["x", "w", "z", "`a b`", "`a b`"])
    left, right = (random_expression(rng, rng.integers(depth)) for _ in "lr")
    constant = rng.choice(["0.1", "2", "0.25", "3"])
    return rng.choice(
        [
            *(f"({left} {sign} {right})" for sign in "+-*"),
            *(f"({left} {sign} {constant})" for sign in ("//", "%", "/", "<=", "==")),
            f"({left} > {constant} {rng.choice(['&', '|'])} !{right} < 1)",
            *(f"{name}({left})" for name in ("floor", "ceil", "abs", "center")),
            f"floor(log10(abs({left}) + 1))",
            f"(g == 'b') * {left}",
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_generated_formulas_are_expressed(exported, seed):
    rng = np.random.default_rng(seed)
    data, new = (
        table(rows=80, seed=s).assign(**{"a b": rng.choice(EDGES[:11], 80)}) for s in (0, 1)
    )
    terms = [f"I({random_expression(rng, 3)}){rng.choice(['', ':g', ':z'])}" for _ in range(3)]
    model = lk.fit(f"y ~ {' + '.join(terms)}", data, penalty=0.01)
    assert_allclose(exported(model, new)[0], model.predict_proba(new), rtol=0, atol=1e-9)


LEVELS = {
    "long": [2**53 + 1, 2**53 + 2, 2**53 + 3],
    "float32": np.float32([0.1, 0.2, 0.7]),
    "intervals": pd.cut([1, 5, 9], [0, 3, 6, 9]),
    "timestamps": pd.to_datetime(["2020-01-01 00:00", "2020-01-01 10:30", "2021-02-03 00:00"]),
    "spaces": ["New  York", "new york", "San   Remo ", "Rome"],
    "codes": ["1.1", "1.10", "008", "8"],
    "genotypes": ["AA", "Aa", "aa"],
    "accents": ["École", "ÉCOLE", "Straße", "NA"],
}


@pytest.mark.parametrize("kind", LEVELS)
def test_any_levels_are_matched(exported, kind):
    data = table().assign(v=pd.Series(LEVELS[kind]).iloc[np.arange(120) % len(LEVELS[kind])].array)
    model = lk.fit("y ~ x + C(v)", data)
    as_text = kind in ("intervals", "timestamps") or (kind == "long" and exported is in_onnx)
    stored = data.assign(v=data.v.map(str)) if as_text else data
    assert_allclose(exported(model, stored[["x", "v"]])[0], model.predict_proba(data), atol=1e-11)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
@pytest.mark.parametrize(
    "cells",
    [
        ["12%", "0.5", "7.25%", "(3%)"],
        ["$1,234.50", "$950", "1,200", "-$3.5"],
        ["1.234,5", "4.500", "70,5", "0,125", "1.000.000"],
    ],
)
def test_sql_reads_cells_as_training_did(dialect, cells, tmp_path):
    data = table()[["y", "w"]].assign(v=np.resize(cells, 120))
    data.to_csv(path := tmp_path / "a.csv", sep=";", index=False)
    model = lk.fit("y ~ v + w", path, na_values={"w": 4})
    for stored in data, data.assign(v=lk.read(path).v):
        assert_allclose(
            in_database(dialect, model, stored)[0], model.predict_proba(path), atol=1e-11
        )


def test_what_sql_cannot_tell_apart_is_refused():
    with pytest.raises(lk.ExportError, match="'x', 'X'"):
        lk.fit("y ~ x + X", table().eval("X = w")).to_sql()
    stamps = pd.to_datetime(["2020-01-01 10:00", "2020-01-02 10:00"] * 60, utc=True)
    with pytest.raises(lk.ExportError, match="time zone"):
        lk.fit("y ~ C(v)", table().assign(v=stamps)).to_sql()
