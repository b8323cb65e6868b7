"""Gains, cut-offs, calibration, paired AUCs, repeats, out-of-fold predictions and time."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from patients import by_r, patients
from scipy.special import logit

import logitkit as lk

FORMULA = "y ~ x + z + g"
TRAIN, NEW = patients(), patients(500, 7).round(1)
MODEL, SMALL = lk.fit(FORMULA, TRAIN), lk.fit("y ~ x", TRAIN)
DATED = TRAIN.assign(day=pd.date_range("2023-01-01", periods=600)).sample(frac=1, random_state=0)


def test_the_paired_test_equals_procs():
    table, r = lk.compare_auc(SMALL, MODEL, data=NEW), by_r()
    assert_allclose(table.auc[::-1], r["aucs"])
    assert_allclose(
        table.iloc[1][["z", "p_value", "low", "high"]], [r["z"], r["p_value"], *r["limits"]]
    )


def test_discrimination_and_calibration_equal_rmss():
    found, r = MODEL.evaluate(NEW), by_r()
    assert_allclose([found.gini, found.ks], [r["gini"], r["ks"]], atol=1e-4)  # rms rounds ties
    for name in "slope", "intercept":
        limits = [found[f"calibration_{name}{end}"] for end in ("", "_low", "_high")]
        assert_allclose(limits, r[name], atol=1e-6)
    assert_allclose(found.smooth_calibration().iloc[::33, 1:], r["curve"], atol=1e-6)
    assert str(MODEL.evaluate()).count("95% low\n") == 2  # the fit has set the calibration


def test_calibration_in_clusters_has_a_sandwichs_interval():
    new = NEW.assign(c=np.arange(500) // 5)
    model = lk.fit(FORMULA, new, cluster="c")
    new = new.assign(x=new.x + 1)
    line = sm.Logit(new.y, sm.add_constant(logit(model.predict_proba(new)[:, 1])))
    fit = line.fit(disp=0, cov_type="cluster", cov_kwds={"groups": new.c, "use_correction": False})
    assert_allclose(model.evaluate(new).calibration_slope_se, fit.bse.iloc[1] * (100 / 99) ** 0.5)


def test_counted_rows_give_the_tables_of_repeated_ones():
    counts = NEW.assign(w=1 + np.arange(500) % 3)
    model = lk.fit(FORMULA, counts, weights="w")
    short, long = model.evaluate(counts), model.evaluate(NEW.loc[NEW.index.repeat(counts.w)])
    assert short.scores == pytest.approx(long.scores)
    for table in "gains", "cutoffs", "smooth_calibration":
        assert_allclose(getattr(short, table)(), getattr(long, table)(), atol=1e-9)


def test_gains_and_cutoffs_are_counts_of_the_rows():
    new = patients(500, 8)
    found, p, y = MODEL.evaluate(new), MODEL.predict_proba(new)[:, 1], new.y
    bands, gains = y.groupby(pd.qcut(-p, 4, labels=False)), found.gains(4)
    assert_allclose(gains[["n", "events", "event_rate"]], bands.agg(["size", "sum", "mean"]))
    assert_allclose(gains.share_of_events, bands.sum().cumsum() / y.sum())
    assert found.gains(500).ks.max() == pytest.approx(found.ks)
    assert_allclose(found.cutoffs().approval_rate, np.arange(9, 0, -1) / 10)
    middle, everyone = (row for _, row in found.cutoffs([0.4, 1]).iterrows())
    declined = p >= 0.4
    rates = (
        y[~declined].mean(),
        y[declined].mean(),
        declined[y == 1].mean(),
        declined[y == 0].mean(),
    )
    assert_allclose(middle, [0.4, (~declined).mean(), *rates])
    assert everyone.approval_rate == 1
    assert np.isnan(everyone.event_rate_declined)


def test_tied_rows_stay_in_one_band():
    found = lk.fit("y ~ g", TRAIN).evaluate()
    assert sorted(found.gains().n) == sorted(TRAIN.g.value_counts())
    with pytest.raises(lk.DataError, match="too few values"):
        lk.fit("y ~ I(x > 0)", TRAIN).evaluate().smooth_calibration()


def test_a_pickle_keeps_the_usual_tables_and_no_predictions():
    found = MODEL.evaluate(NEW)
    kept = pickle.loads(pickle.dumps(found))
    assert kept.predictions is kept.index is None
    assert kept.to_dict() == found.to_dict()
    with pytest.raises(lk.OptionError, match="pickle"):
        kept.gains(20)


@pytest.mark.parametrize("outcome", ["y", "g"])
def test_out_of_fold_predictions_are_those_of_fits_without_the_fold(outcome):
    data = TRAIN.set_axis(TRAIN.index * 2).assign(z=lambda d: d.z.mask(d.index == 4))
    table = lk.fit(f"{outcome} ~ x + z", data).out_of_fold(3)
    data = data.dropna()
    assert table.index.equals(data.index)
    assert list(table.outcome) == list(data[outcome])
    held = table.fold == 1
    expected = lk.fit(f"{outcome} ~ x + z", data[~held]).predict_proba(data[held])
    assert_allclose(table[held].filter(like="probability"), expected[:, int(outcome == "y") :])


def test_repeats_average_the_next_seeds():
    found = MODEL.cross_validate(3, seed=4, repeats=3)
    each = pd.DataFrame([MODEL.cross_validate(3, seed).scores for seed in (4, 5, 6)])
    assert_allclose(found.by_repeat, each)
    assert found.scores == pytest.approx(each.mean().to_dict())
    assert "SD over repeats" in str(found)
    with pytest.raises(lk.OptionError, match="repeats"):
        MODEL.cross_validate(repeats=0)


def test_cross_validated_aucs_are_paired_within_folds():
    table = lk.compare_auc(SMALL, MODEL, MODEL)
    assert_allclose(table.auc[:2], [SMALL.cross_validate().auc, MODEL.cross_validate().auc])
    assert table.se.iloc[1] == pytest.approx(
        lk.compare_auc(SMALL, MODEL, data=TRAIN).se.iloc[1], 0.1
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: lk.fit("y ~ x", TRAIN[1:]), "different rows"),
        (lambda: lk.fit("y ~ x", TRAIN, seed=1), "folds and seed"),
        (lambda: lk.fit("g ~ x", TRAIN), "binary"),
        (lambda: NEW, "data="),
    ],
)
def test_aucs_that_are_not_paired_are_refused(other, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.compare_auc(MODEL, other())


@pytest.mark.parametrize("start", ["2024-01-01", "2024", pd.Timestamp("2024-01-01")])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_splits_the_rows(start, as_text):
    data = DATED.assign(day=DATED.day.dt.strftime("%d/%m/%Y")) if as_text else DATED
    model = lk.fit("y ~ .", data, validate_by="day", test_from=start)
    earlier = lk.fit(FORMULA, TRAIN[:365])
    assert_allclose(model.coef, earlier.coef)
    assert model.test.scores == pytest.approx(earlier.evaluate(TRAIN[365:]).scores)
    assert "day 2024-01-01 to 2024-08-22" in model.test.title
    assert model.evaluate(NEW).notes == earlier.evaluate(NEW).notes


def test_a_test_size_takes_the_latest_rows():
    model = lk.fit(FORMULA, DATED, validate_by="day", test_size=0.25)
    assert_allclose(model.coef, lk.fit(FORMULA, TRAIN[:450]).coef)


@pytest.mark.parametrize("window", [None, 1])
def test_each_period_is_predicted_from_earlier_ones(window):
    found = lk.fit(FORMULA, DATED, validate_by="day", folds=3).cross_validate(window=window)
    for start, period in zip((150, 300, 450), found.by_period.itertuples(), strict=True):
        model = lk.fit(FORMULA, TRAIN[start - 150 if window else 0 : start])
        later = model.evaluate(TRAIN[start : start + 150])
        assert_allclose([period.n, period.auc, period.log_loss], [150, later.auc, later.log_loss])
        assert period.first == str(DATED.day[start].date())


def test_a_few_years_are_each_a_period():
    data = TRAIN.assign(year=np.repeat([2020, 2021, 2022], [500, 40, 60]))
    table = lk.fit(FORMULA, data, validate_by="year").cross_validate().by_period
    assert table[["first", "last", "n"]].to_numpy().tolist() == [
        ["2021"] * 2 + [40],
        ["2022"] * 2 + [60],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_from": "2030-01-01"}, "no rows to test on: 'day' runs from 2023-01-01 to"),
        ({"test_from": "2020-01-01"}, "no rows to train on"),
        ({"test_from": "soon"}, "must be a date"),
        ({"test_from": "2024-01-01", "validate_by": "z"}, "must be a number"),
        ({"test_from": "2024-01-01", "validate_by": None}, "needs validate_by"),
        ({"validate_by": "g"}, "'g'"),
    ],
)
def test_a_split_by_time_that_cannot_be_made_names_the_cause(options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit("y ~ x", DATED, **{"validate_by": "day", **options})


def test_the_command_line_validates_by_time(run, as_):
    flags = "--target", "y", "--validate-by", "day", "--folds", 3
    found = json.loads(run("fit", as_("csv", DATED), *flags, "--json")[1])["evaluation"]
    expected = lk.fit(FORMULA, DATED, validate_by="day", folds=3).cross_validate()
    assert_allclose([period["ks"] for period in found["periods"]], expected.by_period.ks)
    assert_allclose(pd.DataFrame(found["gains"]), expected.gains())
