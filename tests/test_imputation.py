"""Multiple imputation. `benchmarks/imputation_coverage.py` is the long check of its coverage."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from patients import by_r, hot_decks, patients, with_gaps

import logitkit as lk
from logitkit.inference.rubin import pooled_estimates

FORMULA = "y ~ x + z + g"
GAPPY = with_gaps(patients())


def imputed(formula=FORMULA, data=GAPPY, imputations=4, **options):
    return lk.fit(formula, data, missing="multiple", imputations=imputations, **options)


def in_rs_order(table):
    return table.loc[["Intercept", "x", "z", "g[T.b]", "g[T.c]"]]


def test_rubins_rules_and_the_joint_test_equal_mices():
    fits, r = [lk.fit(FORMULA, table) for table in hot_decks(GAPPY)], by_r()
    table = in_rs_order(lk.pool(fits))[["estimate", "se", "df", "missing_information"]]
    assert_allclose(table.T, [r["pool"][key] for key in ("estimate", "se", "df", "fmi")], 1e-6)
    estimates = pooled_estimates([fit._fitted for fit in fits])
    contrasts = np.eye(5)[[term.startswith("g") for term in estimates.terms]]
    chi2 = estimates.covariance.wald_statistic(contrasts, contrasts @ estimates.values)
    assert_allclose([chi2 / 2, 2, estimates.covariance.joint_df(contrasts)], r["d1"][:3], 1e-6)


def test_main_effects_agree_with_mices_imputation():
    table, r = in_rs_order(imputed(imputations=100).pooled()), by_r()["mice"]
    # Monte Carlo error alone is about 0.08 standard errors, and 3% of one.
    assert (abs(table.estimate - r["estimate"]) < 0.25 * table.se).all()
    assert_allclose(table.se, r["se"], 0.1)


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_the_model_is_the_pool_of_its_imputed_data(family):
    data = GAPPY.assign(y=GAPPY.y + (GAPPY.index % 3 == 0) * (family != "binary"))
    model, formula = imputed("y ~ x * z + g", data, family=family), "y ~ x * z + g"
    tables = model.imputed_data()
    fits = [lk.fit(formula, table, family=family) for table in tables]
    assert_allclose(model.pooled(), lk.pool(fits), 1e-6)
    assert_allclose(model.summary().table.p_value, lk.pool(fits).p_value, 1e-6)
    assert model.n == len(data)
    for table in tables:
        assert table.x.isin(data.x.dropna()).all()
        assert (
            table[["x", "g"]]
            .astype(object)
            .where(data.notna())
            .equals(data[["x", "g"]].astype(object))
        )
    effects = np.array([fit.marginal_effects("x")[["estimate", "se"]] for fit in fits])
    se = np.sqrt((effects[..., 1] ** 2).mean(0) + 1.25 * effects[..., 0].var(0, ddof=1))
    found = model.marginal_effects("x")
    assert (abs(found.estimate - effects[..., 0].mean(0)) < 0.1 * se).all()
    assert_allclose(found.se, se, 0.1)


def test_every_table_has_each_coefficients_own_freedom():
    model = imputed()
    row = model.pooled().loc["z"]
    assert model.term_tests().p_value["z"] == pytest.approx(row.p_value)
    assert_allclose(model.contrast("z")[["low", "high"]].iloc[0], row[["low", "high"]])
    assert_allclose(
        model.odds_ratios().loc["z", ["low", "high"]].tolist(), row[["odds_low", "odds_high"]]
    )


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("x * z", lambda d: d.x * d.z),
        ("x * g", lambda d: d.x * np.where(d.g == "b", -1, 1)),
        ("bs(x, knots=[0], degree=1, lower_bound=-9, upper_bound=9)", lambda d: 2 * abs(d.x) - 2),
    ],
)
def test_interactions_and_splines_are_not_flattened(formula, truth):
    data = patients(5000)
    data["y"] = (np.random.default_rng(0).logistic(size=5000) < truth(data)).astype(int)
    whole, model = lk.fit(f"y ~ {formula}", data), imputed(f"y ~ {formula}", with_gaps(data))
    slope = np.polyfit(whole.predict_linear(data), model.predict_linear(data), 1)[0]
    assert slope == pytest.approx(1, abs=0.12)  # over samples it has a deviation of up to 0.04


@pytest.mark.parametrize("sign", "+*")
def test_a_helper_column_mends_gaps_that_depend_on_it(sign):
    data, rng = patients(4000), np.random.default_rng(0)
    data["h"] = data.x + 2 * data.y + 0.5 * rng.normal(size=4000)
    gappy = data.assign(x=data.x.mask(rng.logistic(size=4000) < 1.5 * data.h - 2))
    formula = f"y ~ x {sign} z"
    whole, helped = lk.fit(formula, data), imputed(formula, gappy, impute_from="h")
    assert (abs(helped.coef - whole.coef) < 1.5 * whole.se).all()
    assert imputed(formula, gappy).coef["x"] < whole.coef["x"] - 0.2


def test_related_columns_that_are_missing_together_get_time_to_mix():
    data, rng = patients(1500), np.random.default_rng(0)
    data["twin"] = data.x + 0.4 * rng.normal(size=1500)
    data.loc[:499, ["x", "twin"]] = np.nan
    first, second, _ = imputed("y ~ x + twin", data, 3).imputed_data()
    assert first.x[:500].corr(first.twin[:500]) > 0.9
    assert first.x[:500].corr(second.x[:500]) < 0.4


def test_it_is_seeded_and_leaves_the_table_alone():
    data = GAPPY.copy()
    model = imputed(data=data)
    assert data.equals(GAPPY)
    data.loc[:, "z"] = 0.0
    assert model.coef.equals(imputed().coef)
    assert not model.coef.equals(imputed(seed=1).coef)
    assert model.imputed_data()[0].z.equals(GAPPY.z)


def test_complete_rows_get_the_ordinary_fit():
    model = imputed(data=patients())
    assert model.se.equals(lk.fit(FORMULA, patients()).se)
    with pytest.raises(lk.OptionError, match="no input has a gap"):
        model.imputed_data()


def test_validation_never_imputes_a_held_out_row_from_its_outcome():
    data = patients(1200).assign(x=lambda d: d.x.mask(d.index >= 400))
    model = imputed("y ~ x", data)
    table = model.out_of_fold(2)[400:]
    assert abs(table.probability.corr(table.outcome)) < 0.1
    assert model.cross_validate(2).n == 1200
    assert imputed(test_size=0.25).test.n == 150


def test_a_survey_keeps_its_designs_freedom():
    data = GAPPY.assign(w=1 + GAPPY.index % 4 / 2, stratum=GAPPY.index % 5, psu=GAPPY.index // 150)
    design = {"sampling_weights": "w", "sampling_strata": "stratum", "cluster": "psu"}
    model = imputed(data=data, **design)
    fits = [lk.fit(FORMULA, data.assign(**table), **design) for table in model.imputed_data()]
    assert_allclose(model.pooled(), lk.pool(fits), 1e-6)
    assert model.pooled().df.max() < 15


def in_clusters(n=3000, size=30):
    """Generated rows whose x is alike within a cluster, and whose `level` is the same."""
    rng, group = np.random.default_rng(0), np.arange(n) // size
    level, z = rng.normal(size=n // size)[group], rng.normal(size=n)
    x = 0.7 * (level + rng.normal(size=n))
    data = pd.DataFrame({"x": x, "z": z, "level": level, "group": group, "w": 1.0})
    data["y"] = rng.logistic(size=n) < 0.6 * x + 0.5 * level - 0.5 * z
    return data, rng.logistic(size=n) < (1.5 * data.y + 0.3) * level - 0.7


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x * z", "y ~ high + z"])
@pytest.mark.parametrize(
    "design", [{"cluster": "group"}, {"sampling_strata": "group", "sampling_weights": "w"}]
)
def test_gaps_that_depend_on_the_cluster_leave_no_bias(formula, design):
    data, lacking = in_clusters()
    data["high"] = np.where(data.x > 0, "yes", "no")
    gappy = data.assign(x=data.x.mask(lacking), high=data.high.mask(lacking))
    complete = lk.fit(formula, data).coef.iloc[1]
    assert imputed(formula, gappy).coef.iloc[1] < 0.8 * complete
    assert imputed(formula, gappy, **design).coef.iloc[1] == pytest.approx(complete, rel=0.12)


def test_clusters_without_a_value_are_imputed_as_alike_as_the_others():
    data = in_clusters()[0]
    lacking = data.group % 2 == 0
    model = imputed("y ~ x + z", data.assign(x=data.x.mask(lacking)), cluster="group")
    between = [each.x[lacking].groupby(data.group).mean().var() for each in model.imputed_data()]
    assert np.mean(between) == pytest.approx(data.x.groupby(data.group).mean().var(), rel=0.3)


@pytest.mark.parametrize("formula", ["y ~ level * z", "y ~ kind + z"])
def test_a_clusters_one_value_stays_one(formula):
    data, lacking = in_clusters(600, 10)
    data["kind"] = np.array(["a", "b", "c"])[data.group % 3]
    name, unknown = formula.split()[2], data.group % 5 == 0
    gappy = data.assign(**{name: data[name].mask((lacking & (data.index % 10 > 0)) | unknown)})
    model = imputed(formula, gappy, cluster="group")
    tables = [table[name].astype(data[name].dtype) for table in model.imputed_data()]
    for filled in tables:
        assert filled[~unknown].equals(data[name][~unknown])
        assert (filled.groupby(data.group).nunique() == 1).all()
    assert not tables[0].equals(tables[1])
    assert model.cross_validate(2).n == 600


def test_a_factor_is_imputed_in_very_few_clusters():
    data, lacking = in_clusters(400, 200)
    data["kind"] = pd.Series(np.random.default_rng(0).choice(list("abcdef"), 400)).mask(lacking)
    for table in imputed("y ~ x * kind + level", data, cluster="group").imputed_data():
        assert table.kind[lacking].value_counts(normalize=True).max() < 0.4


def test_separated_columns_get_no_errors():
    with pytest.warns(lk.SeparationWarning, match="In 4 of 4 imputed") as caught:
        model = imputed("y ~ x + rare", GAPPY.assign(rare=GAPPY.y * (GAPPY.z > 1.5)))
    assert len(caught) == 1
    assert model.se.isna().to_dict() == {"Intercept": False, "x": False, "rare": True}


def test_it_is_saved_and_reported(tmp_path, run, as_):
    path = tmp_path / "model.json"
    flags = "--missing", "multiple", "--imputations", 4, "--folds", 2, "--save", path, "--json"
    shown = json.loads(run("fit", as_("parquet", GAPPY), "--formula", FORMULA, *flags)[1])
    model, loaded = imputed(), lk.load(path)
    assert shown["missing_information"] == pytest.approx(
        model.pooled().missing_information.to_dict()
    )
    assert_allclose(loaded.pooled(), model.pooled())
    assert_allclose(loaded.term_tests(), model.term_tests())
    assert_allclose(loaded.predict_intervals(patients(5)), model.predict_intervals(patients(5)))
    assert "Imputed 4 times" in model.report()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + empty", {}, "'empty' has no values to impute from"),
        ("y ~ x", {"impute_from": "empty"}, "'empty' has no values to impute from"),
        ("y ~ x + is_missing(x)", {}, "an effect of their own"),
        ("y ~ z + C(many)", {"impute_from": "name"}, "Imputing 'many', with its 100 levels"),
        ("y ~ x", {"penalty": 0.1}, "missing='impute'"),
        ("y ~ x", {"imputations": 1}, "imputations"),
    ],
)
def test_what_cannot_be_imputed_names_the_cause(formula, options, message):
    rows = pd.Series(GAPPY.index)
    data = GAPPY.assign(
        empty=np.nan, many=(rows % 100).mask(rows < 9), name=(rows % 50).map("n{}".format)
    )
    with pytest.raises(lk.LogitkitError, match=message):
        imputed(formula, data, **options)
