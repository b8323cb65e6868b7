"""Drift, performance on later rows, and recalibration."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kinds import FORMULAS, fitted, rows
from loans import loans
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.model import monitoring_methods

pytestmark = pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")


@pytest.fixture(scope="module")
def model():
    return lk.fit("bad ~ age + log(income) + ratio + home", loans())


@pytest.fixture
def later():
    data = loans(3000, 1)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(3000) // 17, "D")
    return data.assign(age=data.age + 5, income=data.income * 1.2, opened=days)


def test_stability_indices_equal_optbinnings(later):
    formula = "bad ~ bins(age, edges=[25, 35, 55, 65]) + bins(income, edges=[2e4, 3e4, 5e4])"
    formula += " + bins(months, edges=[30, 80], special=[999])"
    found = lk.fit(formula, loans(), scorecard=True).monitor(later)
    # optbinning 1.0.0: ScorecardMonitoring.psi_variable_table(), with the same user_splits.
    assert found.drift.psi.age == pytest.approx(0.14902717420096023, abs=1e-14)
    assert found.drift["shift"][["age", "months"]].tolist() == ["moderate", "stable"]
    # It counts gaps and special codes in the first bin, where they are last and apart here.
    for name, psi in ("income", 0.095970605215093), ("months", 0.0001783258117871405):
        shares = found.bins.loc[name, ["expected", "actual"]].to_numpy()
        expected, actual = np.vstack([shares[0] + shares[-1], shares[1:-1]]).T
        assert (actual - expected) @ np.log(actual / expected) == pytest.approx(psi, abs=1e-14)


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}, {"scorecard": True}])
def test_the_training_rows_have_not_drifted(options, tmp_path):
    model = lk.fit("bad ~ age + income + home", data := loans(), **options)
    model.save(tmp_path / "model.json")
    for each in model, lk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        drift = each.drift(data)
        assert drift.index.tolist() == ["score", "age", "income", "home"]
        assert drift[["psi", "new_levels", "out_of_range"]].max().max() < 1e-12
        assert drift.gaps.income == pytest.approx(data.income.isna().mean())


@pytest.mark.parametrize("kind", FORMULAS)
def test_every_kind_of_model_can_be_watched(kind, tmp_path):
    fitted(kind).save(tmp_path / "model.json")
    found = lk.load(tmp_path / "model.json").monitor(rows(kind, seed=0))
    assert found.drift.psi.max() < 0.01
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["n"] == found.whole.n
    assert "stable" in str(found)


def test_imputed_and_flexible_models_are_watched_and_recalibrated(tmp_path):
    data = loans(1000)
    for options in {"missing": "multiple", "imputations": 3}, {"flexible": True}:
        model = lk.fit("bad ~ income + home", data, **options)
        assert model.drift(data).psi.max() < 0.02
        model.recalibrate(later := loans(1000, 1), slope=True).save(tmp_path / "new.json")
        slope = lk.load(tmp_path / "new.json").evaluate(later).calibration_slope
        assert slope == pytest.approx(1)


def test_new_levels_gaps_and_far_values_are_counted(model):
    data = loans(2000, 2)
    data.loc[:199, "home"], data.loc[200:699, "ratio"], data.loc[700:799, "age"] = "boat", None, 140
    found = model.monitor(data)
    drift = found.drift
    assert (drift.new_levels.home, drift.gaps.ratio, drift.out_of_range.age) == (0.1, 0.25, 0.05)
    assert drift.index[drift.psi > 0.25].tolist() == ["ratio", "home"]
    assert found.new_levels == {"home": {"boat": 200}}
    assert_allclose(found.bins.groupby("variable", sort=False).psi.sum(), drift.psi)


def test_batches_and_slices_give_the_figures_of_their_rows(model, later, tmp_path, monkeypatch):
    later.loc[::7, "bad"] = None
    later.to_csv(path := tmp_path / "later.csv", index=False)
    monkeypatch.setattr(monitoring_methods, "_BATCH_CELLS", 5000)
    found = model.monitor(path, time="opened", period="quarter", by="home")
    pd.testing.assert_frame_equal(found.drift, model.drift(later))
    second, owners = later[later.opened >= "2024-04-01"], later[later.home == "own"]
    assert found.by_period.index.tolist() == ["2024-Q1", "2024-Q2"]
    pairs = [(found.by_period.loc["2024-Q2"], second), (found.by_group.loc["own"], owners)]
    for figures, part in [(found.performance.loc[1], later), *pairs]:
        exact = model.evaluate(part)
        for name in "auc", "ks", "brier", "calibration_slope", "calibration_intercept":
            assert figures[name] == pytest.approx(exact[name], abs=1e-7)
    by_home = model.drift(later, by="home")
    assert_allclose(by_home.loc["own"].psi, model.drift(owners).psi)


def test_many_rows_are_pooled_with_little_loss(model):
    figures, exact = model.monitor(data := loans(70_000, 3)).performance, model.evaluate(data)
    assert figures.auc[1] == pytest.approx(exact.auc, abs=1e-5)
    assert figures.calibration_slope[1] == pytest.approx(exact.calibration_slope, abs=1e-4)


def test_the_file_holds_no_rows_value_and_no_rare_count(tmp_path):
    data = loans(500).assign(ratio=lambda d: d.ratio + np.random.default_rng(0).random(500) / 1e3)
    data.loc[0, "ratio"], data.loc[1:2, "home"] = 7.654321, "castle"
    lk.fit("bad ~ ratio + home", data, C=1).save(tmp_path / "model.json")
    baseline = json.loads((tmp_path / "model.json").read_text())["model"]["baseline"]
    ratio, home = baseline["variables"]["ratio"], baseline["variables"]["home"]
    assert ratio["limits"] == [0, 8]
    assert not {*ratio["edges"]} & {*data.ratio}
    assert "castle" not in home["levels"]
    assert min(share for share in (*ratio["shares"], *home["shares"]) if share) >= 10 / 500


def test_the_command_gives_json_a_report_and_a_status(model, later, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    later.replace({"home": {"other": "<b>"}}).to_csv("later.csv", index=False)
    command = "monitor", "model.json", "later.csv"
    status, out, _ = run(*command, "--time", "opened", "--json", "--report", "page.html")
    data, page = json.loads(out), Path("page.html").read_text("utf-8")
    assert (status, len(data["by_period"]), data["new_levels"].keys()) == (0, 6, {"home"})
    assert data["drift"]["age"]["psi"] == pytest.approx(model.drift(later).psi.age)
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    status, _, errors = run(*command, "--fail-above", "0.25")
    assert (status, "home" in errors) == (3, True)
    assert run(*command, "--fail-above", "9")[0] == 0
    assert run(*command, "--time", "age")[0] == run(*command, "--period", "eon")[0] == 2


def test_a_report_needs_neither_drift_nor_outcomes(tmp_path):
    data = loans(500)
    lk.fit("bad ~ age", data).monitor(data[["age"]]).report(tmp_path / "page.html")
    assert "every variable are stable" in (tmp_path / "page.html").read_text("utf-8")


def test_a_format_1_model_takes_its_training_rows():
    model, data = lk.load(Path(__file__).parent / "format_1/binary.json"), rows("binary")
    with pytest.raises(lk.OptionError, match="training="):
        model.drift(data)
    assert model.drift(data, training=data).psi.max() < 1e-12
    assert model.drift(data.assign(x=data.x + 2), training=data).psi.x > 1


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("slope", [False, True])
def test_recalibration_is_the_fit_to_the_linear_predictor(link, slope, later, tmp_path):
    model = lk.fit("bad ~ s(age) + ratio + home", loans(), link=link)
    later["eta"] = model.predict_linear(later)
    direct = lk.fit("bad ~ eta" if slope else "bad ~ offset(eta)", later, link=link)
    model.recalibrate(later, slope=slope).save(tmp_path / "new.json")
    new = lk.load(tmp_path / "new.json")
    assert_allclose(new.predict_proba(later), direct.predict_proba(later), atol=1e-8)
    assert new.loglik == pytest.approx(direct.loglik)
    assert new.se.isna().all()
    assert "Recalibrated on 3,000" in str(new.summary())
    assert new.drift(later).psi.max() < 1e-12


def test_a_recalibrated_card_keeps_whole_points(later):
    card, riskier = lk.fit("bad ~ .", loans(), scorecard=True), later[later.bad | later.age % 2 > 0]
    moved = (card.recalibrate(riskier).points().points - card.points().points).to_numpy()
    assert moved[0] < -15
    assert not moved[1:].any()
    new = card.recalibrate(riskier, slope=True)
    against = 50 * 2 ** ((new.predict_points(later) - 600) / 20)
    assert_allclose(new.predict_proba(later)[:, 1], 1 / (1 + against))
    assert new.evaluate(riskier).calibration_slope == pytest.approx(1, abs=0.03)


def test_recalibration_refuses_what_it_cannot_mend(model, later):
    with pytest.raises(lk.DataError, match="does not rise"):
        model.recalibrate(later.assign(bad=1 - later.bad), slope=True)
    with pytest.raises(lk.DataError):
        model.recalibrate(later.assign(bad=0))
    with pytest.raises(lk.OptionError, match="binary"):
        lk.fit("home ~ age", later).recalibrate(later)


def test_an_event_rate_is_called_off_only_beyond_chance():
    def rows(shift, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=4000)
        return {"x": x, "y": rng.logistic(size=4000) < x - 1 + shift}

    model = lk.fit("y ~ x", rows(0, 0))
    assert "recalibrating" not in model.monitor(rows(0, 1)).findings()[-1]
    assert "recalibrating" in model.monitor(rows(0.4, 1)).findings()[-1]
