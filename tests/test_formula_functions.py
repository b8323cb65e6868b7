"""Dates, cut(), clip() and is_missing() in a formula, against columns that pandas works out."""

import pandas as pd
import pytest
from messy import messy_table
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.errors import DataError, FormulaError, OptionError

TABLE = messy_table(1500, seed=0).table.query("age < 999")
TIMES = TABLE.seen.dt
SAME = {
    "year(seen)": TIMES.year,
    "month(seen)": TIMES.month_name(),
    "weekday(seen)": TIMES.day_name(),
    "hour(seen)": TIMES.hour.astype("category"),
    "I(hour(seen))": TIMES.hour,
    "I(weekday(seen) >= 6)": TIMES.day_of_week >= 5,
    "seen": (TABLE.seen - TABLE.seen.min()).dt.total_seconds(),
    "cut(age, [30, 50])": pd.cut(TABLE.age, [0, 30, 50, 99]),
    "cut(age, [0, 30, 99], right=False)": pd.cut(TABLE.age, [0, 30, 99], right=False),
    "cut(age, [0, 30, 99], labels=['a', 'b'])": pd.cut(TABLE.age, [0, 30, 99]),
    "cut(noise, 3)": pd.cut(TABLE.noise, 3),
    "clip(age, 30, 60)": TABLE.age.clip(30, 60),
    "clip(age, upper=60)": TABLE.age.clip(upper=60),
    "is_missing(income)": TABLE.income.isna(),
}


@pytest.mark.parametrize("term", SAME)
def test_a_function_fits_as_its_column_does(term, tmp_path):
    column = SAME[term]
    table = TABLE.assign(x=column.astype(str) if column.dtype == "category" else column)
    lk.fit(f"y ~ {term}", TABLE).save(tmp_path / "model.json")
    found = lk.load(tmp_path / "model.json").predict_proba(TABLE)
    assert_allclose(found, lk.fit("y ~ x", table).predict_proba(table), atol=1e-7)


def test_levels_are_named_as_a_person_would():
    names = lk.fit("y ~ weekday(seen) + cut(age, [30, 50])", TABLE).coef.index
    assert {"weekday(seen)[T.Sun]", "cut(age, [30, 50])[T.(30, 50]]"} <= set(names)


def test_new_dates_are_read_in_the_order_that_training_showed(tmp_path):
    TABLE.assign(seen=TIMES.strftime("%d/%m/%Y")).to_csv(tmp_path / "rows.csv", index=False)
    model = lk.fit("y ~ month(seen)", tmp_path / "rows.csv")
    ambiguous, plain = (model.predict_proba({"seen": day}) for day in ("01/02/2023", "2023-02-01"))
    assert_allclose(ambiguous, plain)
    with pytest.raises(DataError, match="must hold dates, but has 'soon'"):
        model.predict_proba({"seen": "soon"})


def test_is_missing_keeps_the_rows_and_the_errors():
    model = lk.fit("y ~ income + is_missing(income)", TABLE)
    filled = TABLE.assign(
        gap=TABLE.income.isna(), income=TABLE.income.fillna(TABLE.income.median())
    )
    assert model.n == len(TABLE) == model.evaluate(TABLE).n
    assert_allclose(model.se, lk.fit("y ~ income + gap", filled).se)


@pytest.mark.parametrize(
    ("term", "error", "message"),
    [
        ("cut(age, [50, 30])", FormulaError, "rising break points"),
        ("cut(age, [30], labels=['a'])", FormulaError, "one different name"),
        ("clip(age, 9, 1)", FormulaError, "a lower limit and a higher one"),
        ("log(is_missing(age))", FormulaError, "stands on its own"),
        ("year(log(age))", FormulaError, "the name of a column of dates"),
        ("year(age)", DataError, "must hold dates"),
    ],
)
def test_a_wrong_call_is_refused(term, error, message):
    with pytest.raises(error, match=message):
        lk.fit(f"y ~ {term}", TABLE)


@pytest.mark.parametrize("term", ["month(seen)", "cut(age, 3)", "is_missing(income)"])
def test_partitions_are_refused_with_a_cure(term):
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(OptionError, match="Add it to the table as a column"):
        lk.fit(f"y ~ {term}", dask.from_pandas(TABLE, npartitions=2))
