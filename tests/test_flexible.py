"""Flexible models, on generated tables whose true probabilities are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from messy import loss_of, messy_table
from sklearn.base import clone

import logitkit as lk
from logitkit.errors import FormulaError, MissingDataWarning, OptionError

TRAIN, TEST = messy_table(4000, seed=0), messy_table(4000, seed=1)


@pytest.fixture(scope="module")
def model():
    return lk.fit("y ~ .", TRAIN.table, flexible=True)


def terms_of(model):
    return set(model.shapes().index.get_level_values("term"))


def linear_table(n, slopes, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, len(slopes)))).add_prefix("x")
    return table.assign(y=table.to_numpy() @ slopes + random.logistic(size=n) > 0)


def test_it_finds_each_kind_of_term_and_comes_near_the_truth(model):
    wanted = {"age", "income", "city", "visits", "seen (weekday)", "seen (hour)", "note (words)"}
    assert wanted <= terms_of(model)
    assert {"plan:age", "age:plan"} & terms_of(model)
    assert model.shapes("seen (weekday)").value.idxmax()[1] in ("Sat", "Sun")
    assert model.method == "flexible"
    truth, null = loss_of(TEST.chances, TEST.table.y), loss_of(TEST.table.y.mean(), TEST.table.y)
    assert loss_of(model.predict_proba(TEST.table)[:, 1], TEST.table.y) < truth + (null - truth) / 8


def test_gaps_and_codes_for_missing_have_effects_of_their_own(model):
    income = model.shapes("income").loc["income", "value"]
    assert income["(missing)"] - income.drop("(missing)").median() > 0.6
    age = model.shapes("age").loc["age", "value"]
    assert age["999"] < age["80"] - 1
    old = lk.fit("y ~ age", TRAIN.table, flexible=True).predict_linear({"age": [80, 400, 998]})
    np.testing.assert_allclose(old, old[0])


def test_on_linear_data_it_loses_under_one_percent():
    train, test = (linear_table(n, np.linspace(-1, 1, 8), n) for n in (2000, 20_000))
    plain, flexible = (
        loss_of(lk.fit("y ~ .", train, flexible=each).predict_proba(test)[:, 1], test.y)
        for each in (False, True)
    )
    assert flexible < 1.01 * plain


@pytest.mark.parametrize("seed", range(4))
def test_in_noise_it_finds_nothing(seed):
    table = messy_table(1000, seed).table
    table["y"] = np.random.default_rng(seed + 100).random(len(table)) < 0.3
    model = lk.fit("y ~ .", table, flexible=True)
    assert "No variable predicts the outcome" in str(model.summary())
    np.testing.assert_allclose(model.predict_proba(table)[:, 1], table.y.mean(), atol=1e-4)


def test_each_fold_chooses_again_so_noise_does_not_flatter():
    table = linear_table(200, np.append(2.0, np.zeros(60)), 0)
    fresh = linear_table(4000, np.append(2.0, np.zeros(60)), 1)
    model = lk.fit("y ~ .", table, flexible=True)
    validated = model.cross_validate()
    assert validated.log_loss > model.evaluate(table).log_loss
    assert validated.auc == pytest.approx(model.evaluate(fresh).auc, abs=0.06)


def test_every_new_row_gets_a_score(model):
    odd = TEST.table.head(4).assign(
        age=[np.nan, np.inf, -1e300, 30],
        city=["Atlantis", None, "c1", "c2"],
        visits=["7000", None, "<2", "?"],
        seen=pd.to_datetime(["1900-01-01", None, "2200-01-01", "2024-01-01"]),
        note=[None, "", "zzz", "12"],
    )
    assert np.isfinite(model.predict_proba(odd)).all()
    assert np.isfinite(model.predict_proba(dict.fromkeys(odd))).all()
    with pytest.warns(MissingDataWarning, match="'unknown'.*count as gaps"):
        stray = model.predict_proba(odd.assign(age=["unknown", "1", "2", "3"]))
    np.testing.assert_allclose(stray[0], model.predict_proba(odd)[0])


def test_there_are_no_p_values_and_intervals_are_labelled(model):
    assert "p-value" not in str(model.summary())
    assert "approximate" in str(model.summary())
    shapes = model.shapes("age")
    assert (shapes.approximate_low < shapes.value).all()
    assert (shapes.value < shapes.approximate_high).all()
    assert model.p_values.isna().all()


def test_a_saved_model_scores_and_reads_alike(model, tmp_path):
    model.save(tmp_path / "model.json")
    for copy in lk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy.predict_proba(TEST.table), model.predict_proba(TEST.table))
        pd.testing.assert_frame_equal(copy.shapes(), model.shapes())


def test_a_file_is_read_as_a_frame_is(model, tmp_path):
    TRAIN.table.to_csv(tmp_path / "rows.csv", index=False)
    from_file = lk.fit("y ~ .", tmp_path / "rows.csv", flexible=True)
    np.testing.assert_allclose(
        from_file.predict_proba(TEST.table), model.predict_proba(TEST.table), atol=1e-6
    )


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_the_other_families_follow_a_curve(family):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 6000)
    table = pd.DataFrame({"x": x, "y": np.digitize(x**2 + random.logistic(size=6000), [0, 1, 3])})
    train, test = table[:3000], table[3000:]
    truth = lk.fit("y ~ I(x**2)", train, family="ordinal").evaluate(test).log_loss
    assert (
        lk.fit("y ~ x", train, family=family, flexible=True).evaluate(test).log_loss < 1.01 * truth
    )


def test_weights_and_trials_count_as_repeated_rows():
    rows = TRAIN.table[["age", "city", "y"]].assign(age=TRAIN.table.age // 10)
    counted = rows.value_counts().reset_index()
    trials = rows.groupby(["age", "city"]).y.agg(y="sum", n="size").reset_index()
    expected = lk.fit("y ~ age + city", rows, flexible=True).predict_proba(rows)
    for table, role in (counted, {"weights": "count"}), (trials, {"trials": "n"}):
        found = lk.fit("y ~ age + city", table, flexible=True, **role).predict_proba(rows)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_estimator_agrees_with_fit(model, tmp_path):
    X, new = TRAIN.table.drop(columns="y"), TEST.table.drop(columns="y")
    estimator = clone(lk.LogisticRegression(flexible=True)).fit(X, TRAIN.table.y)
    estimator.save(tmp_path / "estimator.json")
    for each in estimator, lk.load(tmp_path / "estimator.json"):
        np.testing.assert_allclose(each.predict_proba(new), model.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("kind", [lk.LogisticRegression, lk.OrdinalRegression])
def test_an_estimator_takes_an_array_with_gaps_and_useless_columns(kind):
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = np.digitize(abs(X[:, 2]), [0.4, 1])
    X[:50, 2] = np.nan
    assert kind(flexible=True).fit(X, y).score(X, y) > 0.85
    with pytest.raises(OptionError, match="Leave out 'C'"):
        kind(flexible=True, C=2.0).fit(X, y)


def test_what_it_would_ignore_is_refused():
    with pytest.raises(FormulaError, match="only lists columns"):
        lk.fit("y ~ s(age)", TRAIN.table, flexible=True)
    with pytest.raises(OptionError, match="chooses its own penalties"):
        lk.fit("y ~ age", TRAIN.table, flexible=True, penalty="cv")
    with pytest.raises(FormulaError, match="cannot call curve"):
        lk.fit("y ~ curve(age)", TRAIN.table)


def test_many_rows_give_the_true_curve():
    table = linear_table(60_000, np.zeros(3), 0)
    eta = 2 * np.sin(2 * table.x0) + table.x1
    table["y"] = np.random.default_rng(1).logistic(size=len(table)) < eta
    error = lk.fit("y ~ .", table, flexible=True).predict_linear(table) - eta
    assert np.sqrt(np.mean(error**2)) < 0.1


def test_stray_cells_among_dates_count_as_gaps():
    seen = TRAIN.table.seen.astype(str).mask(TRAIN.table.index < 3, "unknown")
    model = lk.fit("y ~ .", TRAIN.table[["y"]].assign(seen=seen), flexible=True)
    assert "seen (weekday)" in terms_of(model)
    assert "no dates, and so count as gaps: 3" in str(model.summary())


def test_an_identifier_that_recurs_is_pooled():
    store = 1000 + TRAIN.table.city.str[1:].astype(int)
    model = lk.fit("y ~ .", TRAIN.table[["y", "id"]].assign(store_id=store), flexible=True)
    assert (terms_of(model), dict(model.left_out)) == ({"store_id"}, {"id": "identifier"})


def test_a_pair_is_found_even_if_neither_variable_matters_alone():
    table = linear_table(2000, np.zeros(4), 0)
    table["y"] = np.random.default_rng(1).logistic(size=2000) < 2 * np.sign(table.x0 * table.x3)
    assert terms_of(lk.fit("y ~ .", table, flexible=True)) & {"x0:x3", "x3:x0"}


def test_a_plain_fit_says_what_it_misses():
    table = linear_table(2000, [1.0, 1.0], 0)
    assert "flexible" not in str(lk.fit("y ~ .", table).summary())
    bent = table.assign(x1=np.exp(2 * table.x1).clip(upper=100), day=TRAIN.table.seen)
    summary = " ".join(str(lk.fit("y ~ .", bent).summary()).split())
    assert "misses the effect of 'x1'. To fit curves, set flexible=True" in summary
    assert "dates in 'day' are not used" in summary


def test_columns_that_stand_in_for_each_other_are_not_all_dropped():
    random = np.random.default_rng(0)
    common = random.normal(size=(2150, 1))
    table = pd.DataFrame(common + random.normal(size=(2150, 100))).add_prefix("x")
    table["y"] = common[:, 0] + random.logistic(size=2150) > 0
    assert lk.fit("y ~ .", table[:150], flexible=True).evaluate(table[150:]).log_loss < 0.63


def test_a_season_does_not_jump_at_new_year():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(2000, size=1500), "D")
    event = random.logistic(size=1500) < days.day_of_year / 365 - 0.5
    model = lk.fit("y ~ day", pd.DataFrame({"y": event, "day": days}), flexible=True)
    season = model.shapes("day (season)").value
    assert abs(season.iloc[0] - season.iloc[-1]) < 0.2 * np.ptp(season)


def test_too_many_columns_are_refused(monkeypatch):
    monkeypatch.setattr("logitkit.fitting.flexible.reading._MOST_COLUMNS", 2)
    table = linear_table(50, [1, 1, 1, 1], 0)
    with pytest.raises(lk.DataError, match="at most 2 columns"):
        lk.fit("y ~ .", table, flexible=True)
    with pytest.raises(lk.DataError, match="at most 2 columns"):
        lk.LogisticRegression(flexible=True).fit(table.drop(columns="y"), table.y)
