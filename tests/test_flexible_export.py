"""Flexible models, dates, cut(), clip() and is_missing() score in exports as they do in Python."""

import numpy as np
import pandas as pd
import pytest
from messy import messy_table
from numpy.testing import assert_allclose
from test_export import in_database, in_onnx, query

import logitkit as lk
from logitkit.errors import ExportError

TRAIN = messy_table(3000, seed=0).table
NEW = messy_table(40, seed=1).table.drop(columns="y").astype({"age": float})
NEW.loc[:3, "age"] = [np.nan, -1e9, 1e9, 500]
NEW.loc[2:5, "city"] = [None, "Atlantis", " c1", "c2"]
NEW.loc[4:7, "note"] = [None, "", "ÄRGER,ärger: it's late_ late", "x"]
NEW.loc[6:9, "level"] = [None, "none", ">12", "1e0"]
NEW.loc[8:10, "seen"] = pd.to_datetime([None, "1960-02-29 23:59", "2090-12-31 00:00"])
DIALECTS = ["duckdb", "sqlite", "postgresql"]


def as_stored(table):
    return table.assign(seen=table.seen.dt.strftime("%Y-%m-%d %H:%M:%S"))


@pytest.fixture(scope="module")
def model():
    return lk.fit("y ~ .", TRAIN, flexible=True)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_scores_every_row_as_python_does(model, dialect):
    found = query(dialect, model, as_stored(NEW))
    assert_allclose(found.probability_1.astype(float), model.predict_proba(NEW)[:, 1], atol=1e-9)
    results = ["linear_predictor", "probability_0", "probability_1", "prediction"]
    assert list(found) == [*NEW, "place", *results]


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_each_family_is_exported(family):
    table = TRAIN.assign(y=TRAIN.y + (TRAIN.age > 60))
    model = lk.fit("y ~ age + income + city + plan", table, family=family, flexible=True)
    for found, _ in (
        in_onnx(model, NEW.drop(4)),
        in_database("sqlite", model, as_stored(NEW.drop(4))),
    ):
        assert_allclose(found, model.predict_proba(NEW.drop(4)), atol=1e-9)


@pytest.mark.parametrize(
    ("column", "message"),
    [("seen", "ONNX has no dates"), ("note", "split note"), ("level", "level")],
)
def test_onnx_refuses_by_name_what_it_cannot_read(column, message):
    with pytest.raises(ExportError, match=message):
        lk.fit(f"y ~ {column}", TRAIN, flexible=True).to_onnx()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_parts_of_dates_are_exported(dialect):
    terms = "seen + year(seen) + month(seen) + weekday(seen) + hour(seen) + I(yearday(seen) ** 2)"
    model, rows = lk.fit(f"y ~ {terms}", TRAIN), NEW.drop(8)
    assert_allclose(
        in_database(dialect, model, as_stored(rows))[0], model.predict_proba(rows), atol=1e-9
    )
    compact = TRAIN.assign(seen=TRAIN.seen.dt.strftime("%Y%m%d").astype(int))
    model = lk.fit("y ~ weekday(seen)", compact)
    assert_allclose(in_database(dialect, model, compact[:20])[0], model.predict_proba(compact[:20]))


@pytest.mark.parametrize("target", [*DIALECTS, "onnx"])
def test_ranges_and_gaps_are_exported(target):
    terms = "cut(age, [30, 50]) + C(cut(noise, 3, right=False)) + clip(age, 20, 70) + income"
    table = TRAIN.assign(plan=TRAIN.plan.mask(TRAIN.index % 9 == 0)).query("age < 999")
    model = lk.fit(f"y ~ {terms} + is_missing(income) + is_missing(plan)", table)
    rows = as_stored(table[:60]).assign(age=np.arange(15, 75))
    found, _ = in_onnx(model, rows) if target == "onnx" else in_database(target, model, rows)
    assert_allclose(found, model.predict_proba(rows), atol=1e-9)
