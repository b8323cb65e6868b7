"""The description by arm, and models side by side."""

import json

import numpy as np
import pandas as pd
import pytest
from kinds import FORMULAS, fitted
from numpy.testing import assert_allclose
from trial import trial

import logitkit as lk

DATA = trial()


def test_standardised_differences_have_their_closed_forms():
    data = DATA.assign(old=DATA.age > 60, aged=np.where(DATA.age > 60, "yes", "no"))
    table = lk.baseline_table(data, "y", ["age", "old", "aged", "site"])
    ages, shares = data.groupby("y").age, data.groupby("y").old.mean()
    assert_allclose(table.differences["age"], np.ptp(ages.mean()) / ages.var().mean() ** 0.5)
    expected = np.ptp(shares) / (shares * (1 - shares)).mean() ** 0.5
    assert_allclose([table.differences["old"], table.differences["aged"]], expected)
    a, b = pd.crosstab(data.y, data.site, normalize="index").to_numpy()[:, 1:]
    spread = (np.diag(a + b) - np.outer(a, a) - np.outer(b, b)) / 2
    assert_allclose(table.differences["site"] ** 2, (a - b) @ np.linalg.solve(spread, a - b))
    cells = table.table.iloc[:, 2]
    assert cells.name == f"1 (n = {data.y.sum()})"
    assert cells["age, mean (SD)"] == f"{ages.mean()[1]:.1f} ({ages.std()[1]:.1f})"
    assert cells["old, n (%)"] == f"{data.old[data.y == 1].sum()} ({shares[1]:.1%})"


def test_weights_balance_the_arms_and_gaps_and_skew_are_shown():
    weights = 1 / DATA.groupby(["arm", "site"]).y.transform("size")
    data = DATA.assign(w=weights, cost=np.exp(DATA.age / 6).mask(DATA.unit == 0))
    table = lk.baseline_table(data, "arm", ["site", "cost"], weights="w")
    assert table.differences["site"] == pytest.approx(0, abs=1e-9)
    assert list(table.table.index[-2:]) == ["cost, median (IQR)", "  Missing"]
    assert table.table.iloc[-1, 0] == "45"
    with pytest.raises(lk.DataError, match="from 2 to 20 groups"):
        lk.baseline_table(DATA, "age")


def test_models_stand_side_by_side_with_reference_rows():
    data = DATA.assign(days=365 * DATA.age)
    first, second = lk.fit("y ~ arm", data), lk.fit("y ~ days + arm", data)
    table = lk.regression_table(first, second, names=["A", "B"], labels={"arm": "Dose"}).table
    assert list(table.index[:5]) == ["Dose", "  control", "  high", "  low", "days, per 1,000"]
    assert table.A["  control"] == "1 (reference)"
    ratios = second.odds_ratios(per={"days": 1000})
    for row, term in ("  high", "arm[T.high]"), ("days, per 1,000", "days"):
        assert table.B[row] == "{:.2f} ({:.2f} to {:.2f})".format(*ratios.loc[term][:3])
    assert (table.A["days, per 1,000"], table.B["Observations"]) == ("", "900")
    crude = lk.regression_table(second, crude=True).table
    assert crude.Crude["  low"] == table.A["  low"]


def test_a_ratio_that_holds_at_one_value_says_so():
    table = lk.regression_table(lk.fit("y ~ arm * site + bs(age, df=3)", DATA), p_values=False)
    cells = table.table["Odds ratio"]
    assert cells["  high"].endswith("[1]")
    assert table.notes[0] == "[1] At site = a."
    assert cells["bs(age, df=3)"] == "curve"


@pytest.mark.parametrize("kind", sorted(FORMULAS.keys() - {"text"}))
def test_every_kind_has_a_table(kind):
    table = lk.regression_table(fitted(kind))
    assert len(set(map(len, table.rows))) == 1
    assert "[T." not in str(table)
    assert "nan" not in str(table)


def test_names_stay_text_in_every_format():
    data = DATA.replace({"arm": {"low": "<b>5% | é"}})
    table = lk.regression_table(lk.fit("y ~ arm", data, reference={"arm": "control"}))
    assert r"| &emsp;\<b\>5% \| é |" in table.to_markdown()
    assert r"\quad \textless{}b\textgreater{}5\% \textbar{} é &" in table.to_latex()
    assert "&emsp;&lt;b&gt;5% | &#233;</td>" in table.to_html()
    assert "border-top" in table.to_html()


def test_the_commands(run, tmp_path):
    DATA.to_csv(path := tmp_path / "trial.csv", index=False)
    described = run("baseline", path, "--by", "arm", "--variables", "age,site", "--format", "html")
    assert described[1].strip() == lk.baseline_table(path, "arm", ["age", "site"]).to_html()
    model, saved = lk.fit("y ~ arm + age", path), tmp_path / "model.json"
    expected = lk.regression_table(model, per={"age": 10})
    flags = ["--per", "age=10", "--format"]
    out = run("fit", path, "--formula=y ~ arm + age", "--table", "--save", saved, *flags, "latex")[
        1
    ]
    assert out == expected.to_latex()
    assert json.loads(run("table", saved, *flags, "json")[1]) == expected.to_dict()


def test_numbers_of_a_frame_are_counted_by_value_when_asked():
    data = pd.DataFrame({"arm": ["a", "b"] * 6, "grade": [1, 2, 2, 3] * 3})
    table = lk.baseline_table(data, by="arm", categorical=["grade"]).table
    assert list(table.index) == ["grade, n (%)", "  1", "  2", "  3"]
    assert table.iloc[2, 0] == "6 (50.0%)"
