"""From cells to values: each column by its own cells, and new rows as in training."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal
from saved_tables import DATA, RNG, TYPED, text
from surveys import survey

import logitkit as lk


@pytest.mark.parametrize("answers", [["1,3", "2,4", "2"], ["1,3", "1,2,4", "2", "3"]])
def test_one_columns_commas_say_nothing_of_another(answers, file):
    data = DATA.assign(v=(2 + DATA.x % 1).map("{:.3f}".format), a=RNG.choice(answers, 400))
    found = lk.read(file(text(data)))
    assert_allclose(found.v, data.v.astype(float))
    assert (found.a.dtype == "category") == ("1,2,4" in answers)


PAY = (2000 + 500 * DATA.x).round().astype(int)


GROUPED = DATA[["y"]].assign(pay=PAY.map("{:,}".format).str.replace(",", "."), v=DATA.w + 0.5)


@pytest.mark.parametrize("separator", ";\t|")
def test_a_point_that_may_group_thousands_is_refused(separator, file):
    for rows in GROUPED, GROUPED.iloc[PAY.argsort()]:
        path = file(text(rows, sep=separator, decimal=","))
        with pytest.raises(lk.DataError, match=r"'pay'.*at row \d+.*decimal="):
            lk.fit("y ~ pay + v", path)
    expected = lk.fit("y ~ pay", DATA.assign(pay=PAY))
    assert_allclose(lk.fit("y ~ pay", path, decimal=",").coef, expected.coef)


def test_three_fixed_decimals_between_tabs_are_decimals_with_a_note(file):
    data = DATA[["y"]].assign(v=(7 + DATA.x / 2).round(3))
    model = lk.fit("y ~ v", file(text(data, sep="\t", float_format="%.3f")))
    assert_allclose(model.coef, lk.fit("y ~ v", data).coef)
    assert "taken as decimal marks" in str(model.summary())


@pytest.mark.parametrize("trained_on", ["semicolons", "frame", "commas"])
@pytest.mark.parametrize("neighbour", ["", "950;70,5\n", "950.25;70.5\n"])
def test_an_ambiguous_cell_is_scored_as_in_training(trained_on, neighbour, file, tmp_path):
    clean = GROUPED.assign(pay=PAY)
    if trained_on == "semicolons":
        model = lk.fit("y ~ pay + v", file(text(GROUPED, sep=";", decimal=",")), decimal=",")
    else:
        model = lk.fit("y ~ pay + v", clean if trained_on == "frame" else file(text(clean)))
    model.save(tmp_path / "model.json")
    path = file(f"pay;v\n{neighbour}4.500;2,125\n", "new.csv")
    expected = model.predict_proba({"pay": [4500], "v": [2.125]})[0]
    assert_allclose(lk.load(tmp_path / "model.json").predict_proba(path)[-1], expected)
    model.predict_file(path, tmp_path / "out.csv")
    assert_allclose(pd.read_csv(tmp_path / "out.csv").probability_1.iloc[-1], expected[1])


def test_a_cell_that_training_does_not_settle_gets_no_score(file, tmp_path):
    model = lk.fit("y ~ pay", DATA.assign(pay=PAY + 0.25))
    path = file("pay;note\n123,456;a\n70,5;b\n")
    assert model.predict_file(path, tmp_path / "out.csv").n_unscored == 1
    with pytest.raises(lk.DataError, match="decimal"):
        model.predict_proba(path)
    assert_allclose(
        model.predict_proba(path, decimal=","), model.predict_proba({"pay": [123.456, 70.5]})
    )


@pytest.mark.parametrize("form", ["csv", *TYPED])
@pytest.mark.parametrize("distinct", [4, 60])
def test_a_percentage_is_its_hundredths(form, distinct, as_):
    points = np.arange(400) % distinct + 11
    spelled = [f"{p}%" if row % 3 else str(p / 100) for row, p in enumerate(points)]
    model = lk.fit("y ~ rate", as_(form, DATA.assign(rate=spelled)))
    assert_series_equal(model.coef, lk.fit("y ~ rate", DATA.assign(rate=points / 100)).coef)


CODES = {
    "diagnoses": ["250.0", "250.00", "008.5", "8.5"],
    "versions": [f"{major}.{minor}" for major in (1, 2, 3) for minor in range(1, 13)],
    "postcodes": ["02134", "2134", "10001"],
    "long": [str(10**16 + i) for i in range(1, 5)],
    "case": ["aB3", "Ab3", "AB3"],
}


@pytest.mark.parametrize("form", ["csv", *TYPED])
@pytest.mark.parametrize("kind", CODES)
def test_codes_stay_as_typed(form, kind, as_):
    data = DATA.assign(code=np.resize(CODES[kind], 400))
    data.loc[7, "code"] = None
    ways = [("y ~ C(code)", {}), ("y ~ code", {"categorical": "code"})]
    if (form != "csv" and kind != "long") or kind in ("diagnoses", "postcodes", "case"):
        ways.append(("y ~ code", {}))
    for formula, options in ways:
        model = lk.fit(formula, as_(form, data), C=1, **options)
        assert (len(model.coef), model.n) == (len(CODES[kind]), 399)
        complete = data.dropna()
        assert_allclose(model.predict_proba(as_(form, complete)), model.predict_proba(complete))


@pytest.mark.parametrize("form", ["frame", "polars", "parquet", "csv"])
def test_long_whole_codes_survive_a_gap(form, as_):
    codes = pd.array([None, *np.resize(10**16 + np.arange(1, 5), 399)], "Int64")
    model = lk.fit("y ~ C(code)", table := as_(form, DATA.assign(code=codes)))
    assert len(model.coef) == 4
    with pytest.warns(lk.MissingDataWarning):
        assert len(np.unique(model.predict_proba(table)[1:, 1])) == 4


@pytest.mark.parametrize("form", ["csv", "frame", "jsonl"])
def test_another_spelling_of_a_codes_number_is_unseen(form, as_):
    model = lk.fit("y ~ C(v)", as_(form, DATA.assign(v=np.resize(["1.1", "1.2"], 400))))
    with pytest.raises(lk.DataError, match=r"unseen level '1\.10'"):
        model.predict_proba(as_(form, DATA[:2].assign(v=["1.1", "1.10"])))


def test_a_late_leading_zero_makes_labels_unless_the_formula_computes(file):
    hours = ["10", "11", "12"] * 100 + ["08", "09"] * 50
    path = file(text(DATA.assign(hour=hours)))
    assert "hour[T.09]" in lk.fit("y ~ hour", path).coef
    assert_allclose(
        lk.fit("y ~ I(hour)", path).coef,
        lk.fit("y ~ hour", DATA.assign(hour=[*map(int, hours)])).coef,
    )


@pytest.mark.parametrize("form", TYPED)
def test_typed_text_is_text_and_words_still_merge(form, as_):
    regions = np.resize(["NA", "Europe", "Asia"], 400).astype(object)
    regions[[1, 4]] = "europe ", "EUROPE"
    model = lk.fit("y ~ region", as_(form, DATA.assign(region=regions)))
    assert (model.n, list(model.coef.index[1:])) == (400, ["region[T.Europe]", "region[T.NA]"])
    assert "other spellings were read as 'Europe'" in str(model.summary())


def test_an_option_sets_the_spellings_of_missing(file, run, tmp_path):
    data = DATA.assign(region=np.resize(["NA", "EU", "AS"], 400), w=DATA.w.mask(DATA.index < 9, -9))
    path = file(text(data))
    assert "na_values" in str(lk.fit("y ~ region", path).summary())
    assert lk.fit("y ~ region", path, na_values=[]).n == 400
    by_column = lk.fit("y ~ region + w", data, na_values={"w": -9, "region": "EU"})
    assert by_column.n == ((data.w > 0) & (data.region != "EU")).sum()
    saved, formula = tmp_path / "model.json", "y ~ region + w"
    assert run("fit", path, "--formula", formula, "--na-values", "-9", "--save", saved)[0] == 0
    assert lk.load(saved).n == 391
    assert lk.load(saved).predict_file(path, tmp_path / "out.csv").n_unscored == 9


@pytest.mark.parametrize("form", ["pyarrow", "parquet", "arrow", "folder", "streamed"])
@pytest.mark.parametrize(
    ("levels", "ordered"),
    [(["low", "mid", "high", "top"], True), (["survived", "died"], False), ([1, 2, 3, 4], True)],
)
def test_categories_keep_their_order(form, levels, ordered, as_, tmp_path):
    data = survey("ordinal" if ordered else "binary")
    data["y"] = pd.Categorical.from_codes(data.y, levels, ordered)
    data["g"] = pd.Categorical(data.g, ["c", "a", "b"])
    source = tmp_path
    if form in ("folder", "streamed"):
        data[:9].to_parquet(tmp_path / "a.parquet")
        data[9:].to_parquet(tmp_path / "b.parquet")
    else:
        source = as_(form, data)
    model = lk.fit("y ~ x + g", source, memory="1MB" if form == "streamed" else None)
    expected = lk.fit("y ~ x + g", data)
    assert (model.family, model.classes) == (expected.family, levels)
    assert_series_equal(model.coef, expected.coef, atol=1e-5)


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@pytest.mark.parametrize("options", [{}, {"categorical": "v"}, {"missing": "impute"}], ids=str)
def test_truth_values_read_alike_from_a_file_and_a_frame(options, as_):
    data = DATA.assign(v=pd.array([None, *(DATA.z[1:] == 1)], "boolean"))
    data["y"] = pd.array([*(DATA.y[:-1] == 1), None], "boolean")
    sources = [as_(form, data) for form in ("frame", "csv", "parquet", "jsonl")]
    models = [lk.fit("y ~ x + v", source, C=1, **options) for source in sources]
    for model in models:
        assert_series_equal(model.coef, models[0].coef)
        assert [str(label) for label in model.classes] == ["False", "True"]
        for source in sources:
            assert_allclose(model.predict_proba(source), models[0].predict_proba(data))


@pytest.mark.parametrize(
    "levels",
    [
        np.float32([0.1, 0.2, 1.7]),
        pd.to_datetime(["2020-01-01", "2020-02-01", "2021-05-05"]),
        pd.to_datetime(["2020-01-01 00:00", "2020-01-01 10:30", "2021-05-05 01:00"]),
    ],
)
def test_float32_and_date_levels_match_their_text(levels, as_):
    data = DATA.assign(v=np.resize(levels, 400))
    sources = [as_(form, data) for form in ("frame", "csv", "parquet")]
    for model in (lk.fit("y ~ C(v)", source) for source in sources):
        for source in sources:
            assert_allclose(
                model.predict_proba(source)[:, 1], data.groupby("v").y.transform("mean")
            )


def test_predict_counts_the_rows_outside_a_splines_range(file, run, tmp_path):
    lk.fit("y ~ bs(x, df=4)", DATA).save(saved := tmp_path / "model.json")
    status, _, err = run("predict", saved, file("x\n0\n50\n-50\n"))
    assert (status, "bs(x, df=4) in 2 row(s)" in err) == (0, True)


def test_an_infinite_cell_gets_its_error_and_no_stray_warning(file):
    with pytest.raises(lk.DataError, match="infinite at row 2"):
        lk.fit("y ~ x", file(text(DATA.assign(x=[np.inf, *DATA.x[1:]]))))


@pytest.mark.parametrize(
    ("unit", "name", "spread"), [("Subject", "Y", 40), ("site", "Percent", 40), ("site", "Y", 4)]
)
def test_an_experiment_is_no_table_of_counts(unit, name, spread):
    cells = [(each, dose, y) for each in "abcdef" for dose in ("low", "high") for y in "ny"]
    data = pd.DataFrame(cells, columns=[unit, "dose", "y"])
    data[name] = 50 + np.random.default_rng(0).integers(spread, size=len(data))
    assert name in lk.fit("y ~ .", data).coef
