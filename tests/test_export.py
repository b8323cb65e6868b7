"""SQL on real databases, and ONNX in onnxruntime."""

import os
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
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


def in_database(dialect, model, data, **options):
    types = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN"}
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
    found = found.sort_values("place")
    like = "probability_" if "prediction" in found else "linear_predictor"
    return found.filter(like=like).astype(float).to_numpy(), found.get("prediction")


def in_onnx(model, data, **options):
    content = model.to_onnx(**options)
    onnx.checker.check_model(content, full_check=True)
    session, feed = onnxruntime.InferenceSession(content), {}
    for own in session.get_inputs():
        column = data if own.name == "X" else data[own.name]
        text = own.type == "tensor(string)"
        feed[own.name] = column.fillna("").to_numpy(object) if text else column.to_numpy(float)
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
