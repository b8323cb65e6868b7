"""The checks on a table: identifiers, dates, totals, missing codes, typos and leaks."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal
from saved_tables import DATA, RNG, text

import logitkit as lk

LEFT_OUT = {
    "__index_level_0__": np.arange(400) % 150,
    "Account Number": RNG.integers(10**5, 10**6, 400),
    "uid": RNG.integers(2**32, size=400),
    "customer_no": 5000 + np.arange(400) // 4,
    "patientID": np.arange(400) // 8,
    "visit": np.arange(1, 401),
    "k": RNG.permutation(400),
    "respondent": np.sort(RNG.choice(900, 400, replace=False)) + 10**4,
    "card": RNG.integers(10**11, 10**12, 400),
    "opened": pd.date_range("2023-01-01", periods=400).strftime("%Y%m%d").astype(int),
    "period": np.resize([202311, 202312, 202401], 400),
}


KEPT = {
    "price_index": RNG.integers(900, 4000, 400),
    "revenue_per_day": RNG.integers(21_000, 59_000, 400),
    "salary": RNG.choice(np.arange(100_000, 900_000), 400, replace=False),
    "number_of_visits": RNG.integers(60, size=400),
    "year": RNG.integers(1950, 2020, 400),
    "key_length": np.sort(RNG.integers(300, size=400)),
}


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_a_dot_judges_columns_by_their_values(memory, file):
    model = lk.fit("y ~ .", file(text(DATA.assign(**LEFT_OUT, **KEPT))), memory=memory)
    assert list(model.left_out) == list(LEFT_OUT)


DOSES = pd.DataFrame({"dose": [1, 2, 3, 4, 5], "dead": [2, 4, 7, 11, 15], "n": [20] * 5})


@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize("first", [False, True])
def test_a_row_of_totals_is_refused_by_row(memory, first, file):
    rows = [DOSES.sum().to_frame().T, DOSES][:: 1 if first else -1]
    with pytest.raises(lk.DataError, match=f"row {2 if first else 7} .*totals"):
        lk.fit("dead ~ dose", file(text(pd.concat(rows))), trials="n", memory=memory)


def test_a_row_of_totals_is_no_class():
    numeric = DATA.drop(columns="g")
    with pytest.raises(lk.DataError, match=r"row 400 .*totals"):
        lk.fit("y ~ x", pd.concat([numeric, numeric.sum().to_frame().T]), family="ordinal")
    with pytest.raises(lk.DataError, match="'Total' at row 400"):
        lk.fit("y ~ x", {"y": [*DATA.y.map({0: "no", 1: "yes"}), "Total"], "x": [*DATA.x, 0]})


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (300 + 100 * DATA.x, [9999]),
        (50_000 + 9000 * DATA.x, [-999]),
        (50_000 + 20_000 * DATA.x, [9999]),
        (DATA.w, [8 * 11, 99]),
        (DATA.x, [-99, 997, 999]),
        (DATA.w, [9]),
    ],
)
def test_a_suspected_missing_code_leads_the_summary_and_warns(values, codes):
    data = DATA.assign(income=[*np.resize(codes, 12), *values[12:]])
    with pytest.warns(lk.MissingCodeWarning, match=" or ".join(map(str, codes))):
        model = lk.fit("y ~ income", data)
    assert "'income' is" in str(model.summary()).splitlines()[1]
    cured = lk.fit("y ~ income", data, na_values={"income": codes})
    assert_series_equal(cured.coef, lk.fit("y ~ income", data[12:]).coef)


@pytest.mark.parametrize("values", [np.arange(400) % 100, np.arange(400) % 10, DATA.z * 999])
def test_an_ordinary_nine_is_no_code(values):
    assert not lk.fit("y ~ v", DATA.assign(v=values)).summary().to_dict()["warnings"]


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize("typo", ["godo", "goood", "bda", "g"])
def test_a_mistyped_outcome_is_refused_by_cell(typo, memory, file):
    data = DATA.assign(y=DATA.y.map({0: "bad", 1: "good"}))
    data.loc[20, "y"] = typo
    with pytest.raises(lk.DataError, match=f"'{typo}' at row 22 .* levels"):
        lk.fit("y ~ x", path := file(text(data)), memory=memory)
    assert len(lk.fit("y ~ x", path, levels=["bad", "good", typo], memory=memory).classes) == 3


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
def test_a_rare_grade_is_no_typo():
    stages = np.resize(["Stage I", "Stage II", "Stage IV"], 400).astype(object)
    stages[5] = "Stage III"
    assert len(lk.fit("y ~ x", DATA.assign(y=stages)).classes) == 4


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize("events", [200, 30, 40_000])
def test_a_leak_is_found_at_any_event_rate(events):
    rng = np.random.default_rng(0)
    y = np.zeros(100_000, int)
    y[rng.choice(len(y), events, replace=False)] = 1
    leak = y.copy()
    leak[: min(2, events // 100)] ^= 1
    with pytest.warns(lk.LeakageWarning, match="'leak' gives y away") as caught:
        lk.fit("y ~ .", {"y": y, "x": rng.normal(size=len(y)), "leak": leak}, C=1)
    assert "'x'" not in str(caught[0].message)


@pytest.mark.parametrize("values", [[9, 10, 11], [85, 90, 95]])
def test_months_and_years_are_no_missing_codes(values):
    assert (
        not lk.fit("y ~ v", DATA.assign(v=np.resize(values, 400))).summary().to_dict()["warnings"]
    )


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_a_dot_leaves_out_dates_that_are_text(form, as_):
    days = pd.date_range("2023-01-01", periods=50).strftime("%Y-%m-%d")
    model = lk.fit("y ~ .", as_(form, DATA.assign(seen=np.resize(days, 400))))
    assert model.left_out == {"seen": "holds dates"}


@pytest.mark.parametrize("spelling", ["%d%m%Y", "%m%d%Y", "%Y%m%d"])
def test_a_dot_leaves_out_dates_of_eight_digits(spelling):
    days = pd.date_range("2019-11-20", periods=90).strftime(spelling).astype(int)
    assert "dates" in lk.fit("y ~ .", DATA.assign(seen=np.resize(days, 400))).left_out["seen"]


def test_minus_one_is_a_missing_code_only_apart_from_zero():
    with pytest.warns(lk.MissingCodeWarning, match="'v' is -1"):
        lk.fit("y ~ v", DATA.assign(v=np.resize([-1, *range(18, 37)], 400)))
    for values in [-1, 0, 1], [-1, 1], range(-1, 30):
        model = lk.fit("y ~ v", DATA.assign(v=np.resize(values, 400)))
        assert not model.summary().to_dict()["warnings"]
