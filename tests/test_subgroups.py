"""Effects by subgroup, pairs of levels and ratios of coefficients."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from trial import trial

import logitkit as lk

DATA = trial()
R = json.loads((Path(__file__).parent / "trial_by_emmeans.json").read_text())
SITES = "y ~ arm * site + age"


@cache
def fitted(formula=SITES, **options):
    return lk.fit(formula, DATA, **options)


def figures(table, name="odds_ratio", by=None):
    """In emmeans's order, which has the subgroups outermost."""
    table = table if by is None else table.sort_index(level=by, sort_remaining=False, kind="stable")
    return table[[name, "low", "high", "p_value"]].to_numpy()


def test_odds_ratios_by_site_and_their_test_are_those_of_emmeans():
    table = fitted().odds_ratios(by="site")
    assert_allclose(figures(table, by="site"), R["by_site"], rtol=1e-5)
    assert_allclose(table.p_interaction, R["interaction"][0], rtol=1e-3)
    assert_allclose(table.p_interaction, fitted().term_tests("wald").p_value["arm:site"])


def test_a_number_is_set_to_chosen_values_and_makes_one_comparison():
    model = fitted("y ~ arm * age")
    assert_allclose(figures(model.odds_ratios(by={"age": [40, 60]}), by="age"), R["by_age"], 1e-5)
    quartiles = model.odds_ratios(by="age")
    assert list(quartiles.index.unique("age")) == DATA.age.quantile([0.25, 0.5, 0.75]).tolist()
    assert_allclose(quartiles.p_interaction, model.term_tests("wald").p_value["arm:age"])
    slopes = np.log(figures(model.odds_ratios(by="arm", per={"age": 10}))[:, :3]) / 10
    assert_allclose(slopes, np.array(R["age_by_arm"])[:, :3], rtol=1e-5)


def test_risks_by_site_are_those_of_emmeans():
    model = fitted("y ~ arm * site")
    differences = model.risk_differences(by="site")
    assert_allclose(figures(differences, "risk_difference", "site"), R["risk_by_site"], 1e-4)
    ratios = figures(model.risk_ratios(by="site"), "risk_ratio", "site")
    assert_allclose(np.log(ratios[:, :3]), np.array(R["risk_ratio_by_site"])[:, :3], rtol=1e-4)
    # Without covariates the sites' estimates are independent, so the test is Cochran's Q.
    two = lk.fit("y ~ arm * site", DATA[DATA.arm != "low"]).risk_differences(by="site")
    weights = two.se**-2
    q = weights @ (two.risk_difference - np.average(two.risk_difference, weights=weights)) ** 2
    assert_allclose(two.p_interaction, stats.chi2.sf(q, 3))


@pytest.mark.parametrize("family", ["binary", "multinomial", "ordinal"])
def test_a_subgroups_effects_are_those_on_its_rows(family):
    model = fitted(SITES.replace("y", "y" if family == "binary" else "grade", 1), family=family)
    rows = DATA[DATA.site == "c"]
    table = model.marginal_effects(["arm", "age"], by="site")
    own = model.marginal_effects(["arm", "age"], data=rows)
    assert_allclose(table.xs("c", level="site")[["estimate", "se"]], own[["estimate", "se"]])
    assert table.xs("age", level="term").p_interaction.isna().all()
    assert "Add age:site" in table.attrs["notes"][0]
    grid = model.adjusted_predictions("arm", by="site").xs("c", level="site")
    assert_allclose(grid, model.adjusted_predictions("arm", data=rows))
    ratios = model.odds_ratios(by="site")
    if family == "ordinal":
        assert_allclose(
            np.log(figures(ratios, by="site")[:, :3]),
            np.array(R["ordinal_by_site"])[:, :3],
            atol=1e-4,
        )
    elif family == "multinomial":
        assert_allclose(
            np.log(ratios.odds_ratio[2, "a", "arm[T.low]"]), model.coef[2]["arm[T.low]"]
        )


@pytest.mark.parametrize("adjust", ["tukey", "holm", "bonferroni"])
def test_pairs_are_those_of_emmeans(adjust):
    table = fitted().pairwise("arm", adjust=adjust)
    assert list(table.index) == ["high vs control", "low vs control", "low vs high"]
    assert_allclose(figures(table), R[adjust], rtol=1e-3)


def test_each_subgroups_pairs_are_a_family():
    table = fitted().pairwise("arm", by="site")
    assert_allclose(figures(table, by="site"), R["pairs_by_site"], rtol=1e-4)


def test_a_designs_degrees_of_freedom_reach_every_interval_and_test():
    options = {"sampling_weights": "w", "cluster": "unit", "sampling_strata": "one"}
    model = lk.fit("y ~ arm + age", DATA.assign(one=1), **options)
    df = round(model.summary().to_dict()["error_df"])
    assert_allclose(figures(model.pairwise("arm")), R[f"survey_tukey_{df}"], rtol=1e-4)
    ratio = model.ratio("-Intercept", "age", method="delta").iloc[0]
    assert ratio.high - ratio.estimate == pytest.approx(stats.t.ppf(0.975, df) * ratio.se)
    model = lk.fit("y ~ arm * age", DATA, cluster="unit")
    table, test = model.odds_ratios(by={"age": [0, 1]}), model.term_tests().loc["arm:age"]
    assert_allclose(table.p_interaction, stats.f.sf(test.chi2 / 2, 2, 19))
    assert_allclose(table.p_value[0], model.p_values[["arm[T.high]", "arm[T.low]"]])
    risks = model.risk_differences(by="age")
    assert_allclose(risks.p_value, 2 * stats.t.sf(abs(risks.z), 19))


def test_pooled_fits_have_degrees_of_freedom_for_each_contrast():
    gaps = DATA[:150].assign(age=DATA.age.where(DATA.unit % 2 > 0))
    model = lk.fit("y ~ arm * age", gaps, missing="multiple", imputations=5)
    table = model.odds_ratios(by="arm")
    expected = model.contrast(["age", "age + arm[T.high]:age"])
    assert_allclose(
        figures(table)[:2], expected[["odds_ratio", "odds_low", "odds_high", "p_value"]]
    )


def test_a_firth_fit_is_profiled():
    model = lk.fit("y ~ arm * site", DATA[:200], method="firth")
    table = model.odds_ratios(by="site").loc["a"]
    assert_allclose(table[["low", "high"]], model.odds_ratios().loc[table.index, ["low", "high"]])
    assert_allclose(table.p_interaction, model.term_tests().p_value["arm:site"], rtol=1e-5)


def test_pairs_of_ranges_and_of_risks():
    model = lk.fit("y ~ cut(age, [45, 55]) + arm", DATA)
    ratios = model.pairwise("age").odds_ratio
    assert_allclose(ratios[:2], model.odds_ratios().odds_ratio[1:3])
    assert ratios.iloc[2] == pytest.approx(ratios.iloc[1] / ratios.iloc[0])
    table = model.pairwise("arm", measure="risk_difference", adjust="none")
    assert_allclose(table.low[:2], model.risk_differences("arm").low)


def test_a_ratio_is_that_of_mass_and_its_limits_are_where_the_test_rejects():
    model = fitted("y ~ age")
    ratio = model.ratio("-Intercept", "age").iloc[0]
    assert_allclose([ratio.estimate, ratio.se], R["median_age"], rtol=1e-6)
    ends = model.contrast([{"Intercept": 1, "age": end} for end in (ratio.low, ratio.high)])
    assert_allclose(ends.p_value, 0.05)
    ninety = model.ratio(f"{np.log(9)} - Intercept", "age").estimate.iloc[0]
    assert model.predict_proba({"age": [ninety]})[0, 1] == pytest.approx(0.9)
    open_ended = fitted("y ~ age + unit").ratio("age", "unit")
    assert (open_ended.low.iloc[0], open_ended.high.iloc[0]) == (-np.inf, np.inf)
    assert "unit may be zero" in open_ended.attrs["notes"][0]


def test_plots_by_subgroup():
    model = fitted()
    lines = model.plot.effect("age", Figure().add_subplot(), by="site").lines
    ages, risks = lines[2].get_data()
    assert len(lines) == 4
    assert risks[0] == pytest.approx(
        model.predict_proba(DATA[DATA.site == "c"].assign(age=ages[0]))[:, 1].mean()
    )
    forest = model.plot.forest(Figure().add_subplot(), by="site")
    assert_allclose(forest.lines[0].get_xdata(), model.odds_ratios(by="site").odds_ratio)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.odds_ratios(by="unit"), "among the model's fixed terms"),
        (lambda model: model.odds_ratios(by=["site", "arm"]), "takes one column"),
        (lambda model: model.odds_ratios(by={"site": ["z"]}), "'z'"),
        (lambda model: model.odds_ratios(by="site", crude=True), "does not go with"),
        (lambda model: model.risk_ratios("site", by="site"), "other than that"),
        (lambda model: model.pairwise("age"), "not a factor"),
        (lambda model: model.pairwise("arm", adjust="fdr"), "adjust must be"),
        (lambda model: model.ratio("dose", "age"), "no coefficient 'dose'"),
    ],
)
def test_a_mistake_is_named(ask, message):
    with pytest.raises(lk.LogitkitError, match=message):
        ask(fitted())


def test_the_flags(run, tmp_path):
    DATA.to_csv(path := tmp_path / "trial.csv", index=False)
    command = ["fit", path, "--formula", SITES, "--no-validation", "--json", "--by", "site"]
    flags = ["--odds-ratios", "--risk-ratios", "--pairwise", "arm", "--ratio", "-Intercept", "age"]
    result = json.loads(run(*command, *flags)[1])
    assert result["odds_ratios"]["c"]["arm[T.high]"]["low"] == pytest.approx(R["by_site"][4][1])
    assert result["pairwise_arm"]["a"]["low vs high"]["p_value"] == pytest.approx(
        R["pairs_by_site"][2][3], 1e-5
    )
    assert result["risk_ratios"]["a"]["arm[T.low]"]["p_interaction"] > 0
    assert result["ratio"] == fitted().ratio("-Intercept", "age").to_dict("index")
