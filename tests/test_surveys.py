"""Survey designs and subsets.

households_by_r.json is from R 4.2.2 with survey 4.1.1, rms 6.5.0, survival 3.5.3, ordinal
2022.11.16 and nnet 7.3.18, by the call that each case holds, with survey.lonely.psu="adjust".
"""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from households import households
from scipy import stats

import logitkit as lk

BY_R = json.loads(Path(__file__).with_name("households_by_r.json").read_text())["surveys"]
DATA, FORMULA = households(), "y ~ x + band"
DESIGN = {"sampling_weights": "w", "sampling_strata": "stratum", "cluster": "psu"}
BRR = {"sampling_weights": "w", "replicate_weights": "brr*", "replicate_method": "brr"}


@pytest.mark.parametrize(
    "name", ["api_jackknife", "api_stratified", "nhanes_design", "nhanes_domain"]
)
def test_public_surveys_match_r(name, shared):
    case = json.loads((shared / "reference" / "models" / f"{name}.json").read_text())
    model = lk.fit(case["formula"], shared / "data" / case["data"], **case["options"])
    expected, tests = case["expected"], model.term_tests()
    assert model.summary().to_dict()["error_df"] == expected["df"]
    for key, found in ("coef", model.coef), ("se", model.se), ("p_value", model.p_values):
        assert found.to_dict() == pytest.approx(expected[key], rel=1e-6)
    for term, test in expected["wald_tests"].items():
        assert tests.chi2[term] / tests.df[term] == pytest.approx(test["F"], rel=1e-6)
        assert tests.p_value[term] == pytest.approx(test["p_value"], rel=1e-6)


@pytest.mark.parametrize("case", BY_R, ids=lambda case: case["id"])
def test_generated_surveys_match_r(case):
    model = lk.fit(case["formula"], DATA, **case["options"])
    table = model.summary().table
    # svyolr and multinom stop short of the optimum, and svyolr's Hessian is by differences.
    tolerance = 2e-6 if model.family == "binary" else 1e-4
    assert table.estimate.tolist() == pytest.approx(case["coef"], abs=tolerance)
    assert table.se.tolist() == pytest.approx(case["se"], rel=tolerance)
    if "df" in case:
        assert model.summary().to_dict()["error_df"] == case["df"]
    if "p_of_band" in case:
        assert model.term_tests().p_value["band"] == pytest.approx(case["p_of_band"], rel=1e-4)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("kind", {}),
        ("grade", {"family": "ordinal", "nonparallel": "x"}),
        ("grade", {"family": "ordinal", "link": "cloglog"}),
    ],
)
def test_replicates_that_barely_move_give_the_linearised_errors(outcome, options):
    slight = DATA.filter(like="brr").sub(DATA.w, axis=0).mul(1e-3).add(DATA.w, axis=0)
    replicated = lk.fit(
        f"{outcome} ~ x + band",
        DATA.assign(**slight),
        **BRR | {"replicate_scale": 1e6 / 16},
        **options,
    )
    linearised = lk.fit(f"{outcome} ~ x + band", DATA, **DESIGN, **options)
    np.testing.assert_allclose(replicated.summary().table, linearised.summary().table, rtol=2e-3)


@pytest.mark.parametrize("design", [DESIGN, BRR], ids=["strata", "replicates"])
def test_the_designs_freedom_reaches_every_answer(design, tmp_path):
    model, reach = lk.fit(FORMULA, DATA, **design), stats.t(12).ppf(0.975)
    for table in model.marginal_effects(), model.risk_differences(), model.contrast("2 * x"):
        np.testing.assert_allclose((table.high - table.low) / table.se, 2 * reach)
        np.testing.assert_allclose(table.p_value, 2 * stats.t(12).sf(abs(table.z)))
    high = np.exp(model.coef["x"] + reach * model.se["x"])
    assert model.odds_ratios().high["x"] == pytest.approx(high)
    assert f"{high:.2f}" in str(model.explain())
    alone = lk.fit("y ~ x", DATA, **design).odds_ratios().high["x"]
    assert model.odds_ratios(crude=True).crude_high["x"] == pytest.approx(alone)
    model.save(tmp_path / "model.json")
    assert str(lk.load(tmp_path / "model.json").summary()) == str(model.summary())


def test_a_subset_without_sampling_weights_is_a_filter():
    data = DATA[["y", "x", "t", "band"]]
    model = lk.fit("y ~ .", data, subset="band == 'b' and t > 1")
    filtered = lk.fit("y ~ x + t", data.query("band == 'b' and t > 1"))
    pd.testing.assert_frame_equal(model.summary().table, filtered.summary().table)
    assert (model.n_dropped, model.left_out) == (0, {"band": "constant"})
    assert f"Subset: band == 'b' and t > 1 ({model.n} of 900 rows)" in str(model.summary())


@pytest.mark.parametrize(
    ("subset", "rows"),
    [
        ("!(gappy > 0)", DATA.gappy <= 0),
        ("!is.na(gappy) & adult", DATA.gappy.notna() & DATA.adult),
        ("spotty != 'a'", (DATA.band != "a") & DATA.adult),
        (
            "spotty in ['c', 'b'] | stratum %in% c(1, 2)",
            (DATA.band != "a") & DATA.adult | DATA.stratum.isin([1, 2]),
        ),
    ],
)
def test_a_gap_leaves_a_condition_open(subset, rows):
    data = DATA.assign(spotty=DATA.band.where(DATA.adult))
    assert lk.fit("y ~ x", data, subset=subset).n == rows.sum()


@pytest.mark.parametrize("kind", ["datetime64[s]", "str"])
def test_a_subset_compares_dates(kind):
    days = pd.Series(pd.date_range("2020-01-01", periods=900)).astype(kind)
    for subset in "day >= '2021-01-01'", "year(day) > 2020":
        assert lk.fit("y ~ x", DATA.assign(day=days), subset=subset).n == 900 - 366


def test_rows_of_no_weight_make_a_domain():
    weightless = lk.fit(FORMULA, DATA.assign(w=DATA.w * DATA.adult), **DESIGN)
    np.testing.assert_allclose(weightless.se, lk.fit(FORMULA, DATA, **DESIGN, subset="adult").se)


def test_folds_keep_units_that_are_numbered_within_strata_whole():
    nested = lk.fit(FORMULA, DATA, **DESIGN).cross_validate()
    unique = lk.fit(FORMULA, DATA, sampling_weights="w", cluster="district").cross_validate()
    assert nested["log_loss"] == pytest.approx(unique["log_loss"])


def test_the_summary_states_what_was_assumed():
    lone = lk.fit(FORMULA, DATA, **DESIGN | {"sampling_strata": "lone"})
    assert "single primary unit: 4" in str(lone.summary())
    crowded = lk.fit("y ~ C(stratum) + x + band", DATA, **DESIGN)
    assert "use up the design's 15 degrees" in str(crowded.summary())
    with pytest.warns(UserWarning, match="look like Fay's, with a coefficient of 0.3"):
        lk.fit(FORMULA, DATA, **BRR | {"replicate_weights": "fay*"})


@pytest.mark.parametrize("design", [DESIGN, BRR], ids=["strata", "replicates"])
def test_a_level_within_one_unit_has_no_error(design):
    data = DATA.assign(local=(DATA.district == 7) & (DATA.t > 1.5))
    model = lk.fit("y ~ x + local", data, **design)
    assert model.se.isna().tolist() == [False, False, True]
    assert "Blank errors" in str(model.summary())


@pytest.mark.parametrize("design", [DESIGN, BRR], ids=["strata", "replicates"])
def test_separated_rows_leave_the_errors_of_the_others(design):
    data = DATA.assign(sure=(DATA.y == 1) & (DATA.t > 2.7))
    with pytest.warns(lk.SeparationWarning):
        model = lk.fit("y ~ x + sure", data, **design)
    others = lk.fit("y ~ x", data, **design, subset="!sure")
    assert model.se["x"] == pytest.approx(others.se["x"], rel=1e-4)
    assert np.isnan(model.se["sure"])


def test_a_dot_skips_the_design():
    data = DATA.filter(regex="^(y|x|w|brr.*)$").rename(columns={"w": "brr"})
    model = lk.fit("y ~ .", data, **BRR | {"sampling_weights": "brr"})
    np.testing.assert_allclose(model.se, lk.fit("y ~ x", DATA, **BRR).se)


def test_memory_does_not_grow_with_the_replicates(monkeypatch):
    monkeypatch.setenv("LOGITKIT_THREADS", "1")  # or the peak depends on how threads overlap
    lk.fit("y ~ x", DATA, **BRR)  # what a first fit imports would hide any growth
    rng, peaks = np.random.default_rng(0), []
    data = pd.concat([DATA[["y", "x", "w"]]] * 20, ignore_index=True)
    for count in 30, 60:
        factors = pd.DataFrame(rng.uniform(0.5, 1.5, (len(data), count))).add_prefix("brr")
        table = pd.concat([data, factors.mul(data.w, axis=0)], axis=1)
        tracemalloc.start()
        lk.fit("y ~ x", table, **BRR | {"replicate_method": "bootstrap"})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.2 * 30 * 8 * len(data)


def test_replicates_that_change_after_the_fit_are_refused():
    data = {name: column.to_numpy(copy=True) for name, column in DATA.items()}
    table = pd.DataFrame(data, copy=False)
    model = lk.fit(FORMULA, table, **BRR)
    data["brr3"] *= 2
    with pytest.raises(lk.DataError, match="'brr3' have changed"):
        model.odds_ratios(crude=True)


def gap(name):
    return {name: DATA[name].where(DATA.index != 7)}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (gap("stratum"), DESIGN, r"'stratum' \(sampling_strata\) has 1 missing.*row 7"),
        (gap("psu"), DESIGN, r"'psu' \(cluster\) has 1 missing"),
        (gap("w"), DESIGN, r"'w' \(sampling_weights\) has 1 missing"),
        (gap("units"), DESIGN | {"fpc": "units"}, r"'units' \(fpc\) has 1 missing"),
        (gap("brr2"), BRR, r"'brr2' \(replicate_weights\) has 1 missing"),
        ({}, BRR | {"replicate_weights": "bbr*"}, "matches no column.*Did you mean 'brr1'"),
        ({}, BRR | {"replicate_weights": ["brr1", "nope"]}, "'nope' matches no column"),
        ({}, BRR | {"replicate_weights": "brr1"}, "only the column 'brr1'"),
        ({}, BRR | {"replicate_weights": "b*"}, "matches 'band', which the formula uses"),
        ({}, BRR | {"replicate_scale": [1, 2]}, "2 numbers, for 16 replicates"),
        ({"w": DATA.w * 1e3, **DATA.filter(like="brr").div(DATA.w, axis=0)}, BRR, "multipliers"),
        ({"brr4": DATA.brr4 * DATA.y}, BRR, "'brr4' gives no weight to some class"),
        (dict.fromkeys(DATA.filter(like="brr"), DATA.w), BRR, "all give the same fit"),
        ({}, DESIGN | {"fpc": "t"}, "one value in each stratum"),
        ({}, DESIGN | {"cluster": None, "fpc": "units"}, "population of 4 primary units"),
        ({"units": 2}, DESIGN | {"fpc": "units"}, "whole population"),
        ({}, DESIGN | {"sampling_strata": "district"}, "No stratum has two primary units"),
        ({}, {"sampling_weights": "w", "strata": "stratum"}, "use sampling_strata"),
        ({}, {"weights": "w", "strata": "stratum"}, "sampling_strata"),
        ({}, {"sampling_strata": "stratum"}, "needs sampling_weights"),
        ({}, {"subset": "x > 99"}, "No row is in the subset"),
        ({}, {"subset": "band"}, "band is neither true nor false"),
        ({}, {"subset": "x = 1"}, "subset must be a condition"),
        ({}, {"subset": "band == 'd'"}, "no level 'd'"),
        ({}, {"subset": "age > 1"}, "no column 'age'"),
    ],
)
def test_a_faulty_design_gets_its_cause(columns, options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(FORMULA, DATA.assign(**columns), **options)


def test_the_command_line_takes_a_design(run, tmp_path):
    DATA.to_csv(path := tmp_path / "survey.csv", index=False)
    flags = "--sampling-weights w --replicate-weights fay* --replicate-method fay --subset adult"
    status, out, _ = run("fit", path, "--formula", FORMULA, *flags.split(), "--json")
    options = {"replicate_weights": "fay*", "replicate_method": "fay", "subset": "adult"}
    assert status == 0
    assert json.loads(out)["se"] == pytest.approx(
        lk.fit(FORMULA, DATA, **BRR | options).se.to_dict()
    )
