"""Importance, the verdict, and what the terminal and the report say first."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from kinds import FORMULAS, fitted
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.cli.messages import as_flags


def loans(rows=3000, seed=0):
    """Generated. The commonest home is not the first, and income has a tiny coefficient."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"noise": rng.normal(size=rows), "income": rng.normal(5e4, 2e4, rows)})
    data["home"] = rng.choice(["ignore", "owner", "rent"], rows, p=[0.05, 0.6, 0.35])
    data["branch"] = rng.choice(list("abcdefghijklmnopqrstuvwxy"), rows)
    data["late"] = rng.normal(size=rows)
    latent = 1.2 * data.late - 2e-5 * data.income + 0.6 * (data.home == "rent")
    latent += rng.logistic(size=rows)
    return data.assign(
        y=np.where(latent > 0.5, "bad", "a good"), grade=np.digitize(latent, [-2, 0])
    )


DATA = loans()
TERMS = "noise + income + home + branch + late"


@pytest.mark.parametrize(
    ("outcome", "family"), [("y", "binary"), ("grade", "multinomial"), ("grade", "ordinal")]
)
def test_importance_is_close_to_what_a_refit_loses(outcome, family):
    model = lk.fit(f"{outcome} ~ {TERMS}", DATA, family=family)
    table, tests = model.importance(), model.term_tests()
    assert list(table.index[:3]) == ["late", "income", "home"]
    expected = ((tests.chi2 - tests.df) / (2 * len(DATA))).clip(lower=0)
    assert_allclose(table.importance, expected[table.index], rtol=0.03, atol=2e-4)  # no refit
    assert table.share.sum() == pytest.approx(1)
    assert not table.stands_in_for.any()


def test_importance_ignores_units_references_and_where_a_product_is_centred():
    model = lk.fit("y ~ income + home * late", DATA)
    moved = DATA.assign(income=DATA.income / 1e6 + 7, late=DATA.late + 200)
    other = lk.fit("y ~ late * home + income", moved, reference={"home": "rent"})
    assert_allclose(other.importance().importance, model.importance().importance, rtol=1e-3)


def test_stand_ins_share_their_importance_and_are_named():
    twin = DATA.late + np.random.default_rng(1).normal(0, 0.002, len(DATA))
    model = lk.fit("y ~ income + late + twin", DATA.assign(twin=twin))
    table, alone = model.importance(), lk.fit("y ~ income + late", DATA).importance()
    assert table.stands_in_for.to_dict() == {"late": "twin", "twin": "late", "income": ""}
    assert_allclose(table.importance[["late", "twin"]], alone.importance.late / 2, rtol=0.05)
    text = str(model.verdict())
    assert "stand in for each other" in text
    # Alone, one of the two has a vast effect of the wrong sign.
    assert len(re.findall(r"highest quarter vs lowest: \+4\d", text)) == 2
    assert re.search(r"Together they make a difference.*\n.*too uncertain to say", model.explain())
    copied = lk.fit("y ~ late + twin", DATA.assign(twin=2 * DATA.late)).importance()
    assert copied.stands_in_for.late == "twin"


def test_a_wide_model_ranks_every_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 600))
    y = rng.logistic(size=400) < 3 * X[:, 500]
    estimator = lk.LogisticRegression(C=0.05).fit(X, y)
    table = estimator.importance(data=X)
    assert (len(table), table.index[0]) == (600, "x500")


def test_a_grouping_factor_is_a_variable():
    shifted = DATA.assign(y=(DATA.branch < "m") ^ (DATA.noise > 1))
    table = lk.fit("y ~ late + (1 | branch)", shifted).importance()
    assert table.share.branch > 0.95


@pytest.mark.parametrize("kind", FORMULAS)
def test_every_kind_has_a_verdict_and_keeps_its_importance_without_its_rows(kind, tmp_path):
    model = fitted(kind)
    assert "AUC" in str(model.verdict())
    model.save(tmp_path / "model.json")
    for copy in lk.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(copy.importance(), model.importance())


def test_levels_are_compared_with_the_commonest_unless_one_was_named():
    model = lk.fit("y ~ home + late", DATA)
    named = lk.fit("y ~ home + late", DATA, reference={"home": "owner"})
    assert model.explain() == named.explain()
    assert "home rent rather than owner" in model.explain()
    forest = model.plot.forest(Figure().add_subplot())
    labels = [label.get_text() for label in forest.get_yticklabels()]
    assert labels == ["home: ignore vs owner", "home: rent vs owner", "late"]
    assert_allclose(forest.lines[0].get_xdata(), named.odds_ratios().odds_ratio[1:])
    chosen = lk.fit("y ~ home + late", DATA, reference={"home": "ignore"})
    assert "home rent rather than ignore" in chosen.explain()
    bars = model.plot.importance(Figure().add_subplot()).patches
    assert_allclose([bar.get_width() for bar in bars], model.importance().share)


@pytest.mark.parametrize(
    ("terms", "options", "told"),
    [
        ("cut(late, [0, 1])", {}, r"cut\(late, \[0, 1\]\) >1 rather than <=0: odds"),
        ("bins(gappy)", {}, r"bins\(gappy\) .* rather than .*: odds"),
        ("gappy", {"missing": "impute"}, "gappy missing rather than known: odds"),
        ("gappy", {"flexible": True}, r"rises from .*\n  gappy missing rather than"),
        ("day", {}, "day 100 days later: odds"),
    ],
)
def test_ranges_gaps_and_dates_are_told_as_such(terms, options, told):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta((100 * DATA.late).round(), "D")
    data = DATA.assign(gappy=DATA.late.mask(DATA.noise > 1), day=day)
    assert re.search(told, lk.fit(f"y ~ {terms}", data, **options).explain())


def test_the_verdict_suits_the_model():
    rare = lk.fit("y ~ late", DATA.assign(y=(DATA.y == "bad") & (DATA.noise > 1))).verdict()
    assert "Of the tenth that it scores highest" in rare.performance
    assert "right class" not in rare.performance
    useless = lk.fit("y ~ noise + branch", DATA).verdict()
    assert "no better than guessing" in useless.performance
    assert "Importance" not in str(useless)
    leaking = DATA.assign(fee=(DATA.y == "bad") + DATA.noise / 4)
    assert "fee does most" in lk.fit("y ~ fee + income", leaking).verdict().cautions[0]


@pytest.mark.parametrize("differ", [True, False])
def test_dropped_rows_are_compared_by_outcome(differ):
    gaps = (DATA.noise > 1) & ((DATA.late > 0) | (not differ))
    model = lk.fit("y ~ income", DATA.assign(income=DATA.income.mask(gaps)))
    dropped, kept = ((DATA.y == "bad")[rows].mean() for rows in (gaps, ~gaps))
    (caution,) = model.verdict().cautions
    assert f"y is bad in {dropped:.0%}, against {kept:.0%} of the rest" in caution
    assert ("do not clearly differ" in caution) != differ


def test_the_terminal_answers_first_in_plain_words_and_folds_the_rest(run, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    DATA.drop(columns="grade").to_csv(path := tmp_path / "loans.csv", index=False)
    command = ["fit", path, "--target", "y"]
    text = run(*command, "--report", tmp_path / "report.html")[1]
    assert max(map(len, text.splitlines())) <= 80
    first_screen = " ".join(text.splitlines()[:24])
    assert re.search(
        r"predicts well.*late matters most.*late +\d\d% █+ +1 higher: \+", first_screen
    )
    assert re.search(r"income: 10,000 higher +0\.\d\d \(", text)
    assert "--all shows" in text
    for shown in text, (tmp_path / "report.html").read_text("utf-8"):
        assert "[T." not in shown
        assert not re.search(r"1\.0000\W+1\.0000", shown)
    whole = run(*command, "--all")[1]
    assert "branch[T.y]" in whole
    assert "0.99998" in whole
    result, model = json.loads(run(*command, "--json")[1]), lk.fit("y ~ .", path)
    assert result.keys() >= model.summary().to_dict().keys() | {"evaluation", "n_dropped"}
    assert result["verdict"] == model.verdict().to_dict()


def test_labels_of_columns_are_shown():
    (data := DATA.copy()).attrs["variable_labels"] = {"late": "Months in arrears", "y": "Default"}
    model = lk.fit("y ~ late + home", data)
    forest = model.plot.forest(Figure().add_subplot())
    drawn = [label.get_text() for label in forest.get_yticklabels()]
    tables = lk.regression_table(model), lk.baseline_table(data, "y")
    for shown in model.verdict(), model.explain(), model.summary(), drawn, *tables:
        assert "Months in arrears" in str(shown)
    assert "late" in model.coef


def test_a_mixed_model_with_small_groups_is_not_said_to_overfit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"mother": np.arange(900) // 2, "x": rng.normal(size=900)})
    data["y"] = rng.logistic(size=900) < data.x + 1.5 * rng.normal(size=450)[data.mother]
    verdict = lk.fit("y ~ x + (1 | mother)", data, hold_out="rows").verdict()
    assert verdict.evaluation.training.auc > verdict.evaluation.auc + 0.1
    assert "On new rows of the groups that it knows" in verdict.performance
    assert not any("overfits" in line for line in verdict.cautions)
    by_group = lk.fit("y ~ x + (1 | mother)", data).verdict()
    assert "On new groups of mother" in by_group.performance


def test_every_table_of_the_terminal_has_labels_and_keeps_long_levels_whole(run, tmp_path):
    rng = np.random.default_rng(0)
    levels = ["American Indian or Alaska Native", "Black or African American", "White"]
    data = pd.DataFrame({"race": rng.choice(levels, 300), "g": rng.choice(["a", "b"], 300)})
    data["x"] = np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300))
    data.assign(y=rng.integers(2, size=300)).to_csv(path := tmp_path / "d.csv", index=False)
    flags = "--target y --missing multiple --imputations 3 --no-validation"
    pooling = run("fit", path, *flags.split())[1].partition("Pooling")[2].splitlines()
    assert [line.split("   ")[0] for line in pooling[3:5]] == [f"  {level}" for level in levels[1:]]
    assert pooling[5].startswith("g: b vs a")


def test_a_cure_is_spelled_as_the_flags_that_would_be_typed():
    message = "Use nonparallel=['a b', 'c'], na_values={'x': [-9, 99]} or other=['d']."
    expected = "Use --nonparallel 'a b' --nonparallel c, --na-values x=-9,99 or other=['d']."
    assert as_flags(message, {"nonparallel", "na_values"}) == expected


def test_a_count_is_drawn_only_at_its_own_values():
    rng = np.random.default_rng(0)
    data = {"children": rng.integers(4, size=200), "y": rng.integers(2, size=200)}
    ax = lk.fit("y ~ children", data).plot.effect("children", Figure().add_subplot())
    assert list(ax.lines[0].get_xdata()) == [0, 1, 2, 3]
