"""Scorecards: what they leave out, their points, and the ways in which they leave Python."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from loans import loans
from numpy.testing import assert_allclose, assert_array_equal
from test_bins import noise
from test_export import in_onnx, query

import logitkit as lk

OPTBINNING_AUC = 0.75803
"""Version 1.0.0's default scorecard on the same rows: benchmarks/external/optbinning_peer.py."""


@pytest.fixture(scope="module")
def card():
    return lk.fit("bad ~ .", loans(), scorecard=True)


def on_edges(card):
    """Rows on every edge and just below it, with gaps."""
    table, new = card.points().dropna(), loans(60, 1).astype({"age": float, "months": float})
    for name, rows in table.groupby("variable"):
        edges = rows.low[np.isfinite(rows.low)].to_numpy()
        new.loc[: 2 * len(edges) - 1, name] = [*edges, *(edges * (1 - 1e-14))]
    new.loc[59] = None
    return new


def by_hand(card, rows):
    """Each variable's points, read off the table."""
    table, found = card.points().reset_index().to_dict("records"), []
    for row in rows.to_dict("records"):
        found.append(own := {})
        for line in sorted(table, key=lambda line: line["low"] == line["high"]):
            value, low, high = row.get(line["variable"]), line["low"], line["high"]
            if pd.isna(value):
                holds = line["bin"] in ("", "(missing)")
            elif isinstance(value, str):
                holds = value in line["bin"].split(", ")
            else:
                holds = low <= value < high or low == value
            if holds:
                own[line["variable"]] = line["points"]
    return pd.DataFrame(found)


def test_weak_and_redundant_variables_are_left_out_with_the_reason(card):
    assert card.left_out["noise"].startswith("weak: information value 0.0")
    (copy,) = {"ratio", "percent"} & {*card.left_out}
    assert card.left_out[copy].startswith("redundant: correlation")
    assert {*card.coef.index} == {"Intercept", *loans(9)} - {"bad", "noise", copy}
    assert card.predict_points(loans(5).drop(columns=[*card.left_out])).shape == (5,)


def test_a_variable_that_matters_only_beside_another_is_kept():
    rng = np.random.default_rng(1)
    a, other = rng.normal(size=(2, 3000))
    b = 0.8 * other - 0.6 * a
    data = {"a": a, "b": b, "y": rng.logistic(size=3000) < 1.5 * a + b}
    assert lk.fit("y ~ b", data, scorecard=True).left_out["b"].startswith("weak")
    assert lk.fit("y ~ a + b", data, scorecard=True).coef.b < -1


def test_a_variable_whose_sign_would_turn_is_left_out():
    rng = np.random.default_rng(0)
    a, other = rng.normal(size=(2, 5000))
    b = 0.8 * a + 0.6 * other
    data = {"a": a, "b": b, "y": rng.logistic(size=5000) < 2 * a - 0.7 * b}
    card = lk.fit("y ~ .", data, scorecard=True)
    assert "wrong sign" in card.left_out["b"]
    assert card.coef.a < 0


@pytest.mark.parametrize("scale", [(600, 50, 20), (100, 0.5, 7.5)])
def test_whole_points_give_the_probability_exactly(scale):
    base, odds, doubling = scale
    options = {"base_points": base, "base_odds": odds, "points_to_double": doubling}
    card = lk.fit("bad ~ .", data := loans(), scorecard=True, **options)
    new = on_edges(card)
    points = card.predict_points(new)
    assert_array_equal(points, by_hand(card, new).sum(axis=1))
    against = odds * 2 ** ((points - base) / doubling)
    assert_allclose(card.predict_proba(new)[:, 1], 1 / (1 + against), rtol=1e-12)
    assert card.evaluate().log_loss == pytest.approx(card.evaluate(data).log_loss, abs=1e-12)
    assert card.evaluate().log_loss == pytest.approx(-card.loglik / 4000, abs=1e-12)


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite", "postgresql"])
def test_sql_gives_the_same_points(card, dialect):
    new = on_edges(card)
    new.loc[58, "home"] = "boat"
    found = query(dialect, card, new, unseen="average")
    assert_array_equal(found.points, card.predict_points(new, unseen="average"))
    expected = card.predict_proba(new, unseen="average")
    assert_allclose(found[["probability_0", "probability_1"]], expected, rtol=1e-12)
    assert_array_equal(found.prediction, card.predict(new, unseen="average"))
    assert np.flatnonzero(query(dialect, card, new).points.isna()).tolist() == [58]
    first = card.points().loc["age"].iloc[0]
    assert f'\n      WHEN t."value_age" < {first.high:g} THEN {first.points:g}\n' in card.to_sql()


def test_onnx_gives_the_same_probabilities(card):
    assert_allclose(in_onnx(card, new := on_edges(card))[0], card.predict_proba(new), rtol=1e-12)


def test_the_command_line_fits_scores_and_exports(card, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().replace({"home": {"other": "=1+1"}}).to_csv("loans.csv", index=False)
    out = run("fit", "loans.csv", "--target", "bad", "--scorecard", "--save", "card.json")[1]
    assert "Base points" in out
    saved = lk.load("card.json")
    assert saved.points().points.tolist() == card.points().points.tolist()
    scored = pd.read_csv(io.StringIO(run("predict", "card.json", "loans.csv", "--reasons")[1]))
    assert_array_equal(scored.points, card.predict_points(loans()))
    best = saved.points().points.groupby("variable").max()
    lost = (best - by_hand(saved, scored)).drop(columns="(base)")
    assert_array_equal(scored.points_lost_1.fillna(0), lost.max(axis=1))
    assert scored.points_lost_1[0] == lost[scored.reason_1[0]][0]
    assert scored.filter(like="points_lost").min().min() > 0
    assert "| Points |" in run("export", "card.json", "--to", "markdown")[1]
    assert run("export", "card.json", "--to", "xlsx", "-o", "card.xlsx")[0] == 0
    sheet = pd.read_excel("card.xlsx", "Points", engine="openpyxl")
    assert sheet.points.tolist() == saved.points().points.tolist()
    assert "=1+1" in sheet.bin.tolist()
    data = json.loads(run("fit", "loans.csv", "--target", "bad", "--scorecard", "--json")[1])
    assert data["scorecard"]["base"] == sheet.points[0]


def test_noise_gives_no_better_than_chance():
    cards = [lk.fit("y ~ .", noise(seed=seed), scorecard=True, folds=3) for seed in range(4)]
    assert abs(np.mean([card.cross_validate().auc for card in cards]) - 0.5) < 0.03
    tuned = lk.fit("y ~ .", noise(), scorecard=True, folds=3, penalty="cv")
    assert tuned.tuning.log_loss.min() > np.log(2) - 0.005


def test_gaps_in_a_variable_that_is_left_out_cost_no_row():
    data = loans(1000).assign(noise=lambda d: d.noise.mask(d.age > 70))
    assert (
        lk.fit("bad ~ home + noise", data[data.age < 72], scorecard=True).cross_validate().auc
        > 0.55
    )


def test_the_card_ranks_new_rows_as_well_as_optbinnings(card):
    assert card.evaluate(loans(20_000, 5)).auc >= OPTBINNING_AUC


def test_a_bin_of_one_class_has_strong_and_finite_evidence():
    data = loans(1500).assign(fraud=lambda d: d.bad * (d.noise > 0.5))
    row = lk.fit("bad ~ fraud + age", data, scorecard=True).bins("fraud").iloc[-1]
    assert (row.event_rate, row.woe < -3, row.iv > 1, row.points < -100) == (1, True, True, True)


def test_a_card_without_variables_still_scores(tmp_path):
    card = lk.fit("y ~ x", data := {"x": [0, 1] * 50, "y": [0, 0, 1, 1] * 25}, scorecard=True)
    card.save(tmp_path / "card.json")
    assert {*lk.load(tmp_path / "card.json").predict_points(data)} == {487}
    assert {*query("sqlite", card, pd.DataFrame(data)).points} == {487}


def test_bins_in_the_formula_overrule_the_cards_own():
    card = lk.fit("bad ~ . + bins(age, edges=[30, 60])", loans(), scorecard=True)
    assert card.points().loc["age"].index.tolist() == ["< 30", "[30, 60)", ">= 60"]


def test_weights_and_prevalence_are_honoured(card):
    data = loans(1500).assign(w=np.arange(1500) % 3 + 1)
    repeated = lk.fit("bad ~ . - w", data.loc[data.index.repeat(data.w)], scorecard=True)
    weighted = lk.fit("bad ~ .", data, scorecard=True, weights="w")
    pd.testing.assert_frame_equal(weighted.points(), repeated.points())
    rare = lk.fit("bad ~ .", loans(), scorecard=True, prevalence=0.02)
    moved = (rare.points().points - card.points().points).to_numpy()
    odds = loans().bad.mean() / (1 - loans().bad.mean()) * 49
    assert abs(moved[0] - 20 * np.log2(odds)) <= 1
    assert not moved[1:].any()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bad ~ age:ratio", "not age:ratio"),
        ("bad ~ log(age)", "Add it to the table"),
        ("bad ~ 0 + age", "intercept"),
        ("bad ~ bins(age) + bins(age, max_bins=3)", "twice"),
        ("home ~ age", "two classes"),
    ],
)
def test_what_a_card_cannot_hold_is_refused(formula, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, loans(300), scorecard=True)


def test_a_plain_model_has_no_points():
    with pytest.raises(lk.OptionError, match="scorecard=True"):
        lk.fit("bad ~ age", loans(300)).points()
