"""bins(x) and woe(x): the search, the table, and their way through folds and exports."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from loans import loans
from numpy.testing import assert_allclose
from test_export import exported  # noqa: F401

import logitkit as lk

# optbinning 1.0.0 on loans(), with these user_splits: each bin's WoE, and the information value.
BY_OPTBINNING = {
    "age, edges=[25, 35, 55, 65]": (
        [-0.433005740461, 0.24283317586, 0.400498797794, 0.229016661615, -0.572679308482],
        0.169026331437,
    ),
    "income, edges=[20000, 30000, 50000]": (
        [-0.604428006797, -0.144301904356, 0.362823108963, 0.632876025055, -0.598030032317],
        0.203906048005,
    ),
    "months, edges=[30, 80], special=[999]": (
        [-0.246619888399, 0.187904522097, 0.377983775427, -0.855974750098],
        0.159409754631,
    ),
}


def follows(rates, trend):
    signs = "".join("+" if b > a else "-" if b < a else "0" for a, b in pairwise(rates))
    rest = {"up": signs.lstrip("+"), "down": signs.lstrip("-"), "none": ""}
    rest |= {"peak": rest["up"].lstrip("-"), "valley": rest["down"].lstrip("+")}
    return not rest[trend]


def best_by_trying_all(cells, totals, least, most, trend):
    best = -1.0
    for count in range(most):
        for cuts in combinations(range(1, len(cells)), count):
            bins = np.add.reduceat(cells, [0, *cuts])
            if bins.min() > 0 and bins.sum(1).min() >= least:
                good, bad = (bins / totals).T
                if follows(bins[:, 1] / bins.sum(1), trend):
                    best = max(best, (good - bad) @ np.log(good / bad))
    return best


@pytest.mark.parametrize("trend", ["up", "down", "peak", "valley", "none"])
def test_bins_equal_an_exhaustive_search(trend):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, share, most = rng.integers(9, size=150), rng.choice([0, 0.1, 0.2]), rng.integers(2, 7)
        data = pd.DataFrame({"x": x, "y": rng.random(150) < rng.uniform(0.05, 0.8, 9)[x]})
        term = f"bins(x, min_share={share}, max_bins={most}, monotone='{trend}')"
        table = lk.fit(f"y ~ {term}", data).bins()
        cells = pd.crosstab(data.x, data.y).to_numpy()
        expected = best_by_trying_all(cells, cells.sum(0), share * 150, most, trend)
        assert table.iv.sum() == pytest.approx(expected, abs=1e-9)
        assert follows(table.event_rate, trend)
        assert len(table) <= most
        assert table.share.min() >= share - 1e-9


@pytest.mark.parametrize("arguments", BY_OPTBINNING)
def test_the_table_equals_optbinnings(arguments):
    table, (woe, iv) = lk.fit(f"bad ~ bins({arguments})", loans()).bins(), BY_OPTBINNING[arguments]
    assert_allclose(table.woe, woe, atol=1e-11)
    assert table.iv.sum() == pytest.approx(iv, abs=1e-11)
    assert table.n.sum() == 4000


def test_the_data_choose_the_trend_and_gaps_and_codes_stand_apart():
    model = lk.fit(
        "bad ~ bins(age) + bins(income) + bins(months) + bins(home, max_bins=2)", loans()
    )
    age, income, months, home = (model.bins(n) for n in ("age", "income", "months", "home"))
    assert follows(age.event_rate, "valley")
    assert not follows(age.event_rate, "up")
    assert follows(income.event_rate[:-1], "down")
    assert (income.index[-1][1], months.index[-1][1]) == ("(missing)", "= 999")
    assert [name for _, name in home.index] == ["mortgage, own", "other, parents, rent"]
    assert (model.n, model.n_dropped) == (4000, 0)
    assert model.plot.bins("income").get_yticklabels()[-1].get_text() == "(missing)"


def test_errors_hold_only_for_bins_that_the_user_set():
    data = loans()
    given = lk.fit("bad ~ bins(age, edges=[30, 50])", data)
    plain = lk.fit("bad ~ C(band)", data.assign(band=np.digitize(data.age, [30, 50])))
    assert_allclose([given.coef, given.se], [plain.coef, plain.se], rtol=1e-9)
    grouped = "bins(home, groups=[['own', 'mortgage'], ['rent', 'parents', 'other']])"
    assert lk.fit(f"bad ~ {grouped}", data).se.notna().all()
    for term in "bins(age)", "woe(age, edges=[30])":
        assert lk.fit(f"bad ~ {term}", data).se.isna().all()


def test_weights_and_trials_count_as_rows():
    data = loans(1500).assign(w=np.arange(1500) % 3 + 1)
    formula = "bad ~ bins(income) + woe(home)"
    repeated = lk.fit(formula, data.loc[data.index.repeat(data.w)])
    weighted = lk.fit(formula, data, weights="w")
    counted = lk.fit(formula, data.assign(bad=data.bad * data.w), trials="w")
    for model in weighted, counted:
        pd.testing.assert_frame_equal(model.bins(), repeated.bins())
        assert_allclose(model.coef, repeated.coef, atol=1e-6)


def noise(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("x")
    return data.assign(g=rng.choice([*"abcdefghijklmnopqrst"], n), y=rng.integers(2, size=n))


@pytest.mark.parametrize("function", ["bins", "woe"])
def test_each_fold_learns_its_own_bins(function):
    data = noise()
    formula = "y ~ " + " + ".join(f"{function}({name})" for name in data.columns[:-1])
    model = lk.fit(formula, data, C=1)
    assert model.evaluate().auc > 0.65
    assert abs(model.cross_validate().auc - 0.5) < 0.06
    # Bins that had seen the held-out rows would reward a weak penalty.
    losses = lk.fit(formula, data, penalty="cv", folds=3).tuning.log_loss
    assert losses.min() > np.log(2) - 0.01
    assert losses.iloc[-1] > losses.iloc[0] + 0.02


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}])
def test_exports_and_files_agree_on_edges_gaps_and_new_levels(exported, options, tmp_path):  # noqa: F811
    formula = "bad ~ bins(income) + woe(months) + bins(ratio, max_bins=3):age + bins(home)"
    model, new = lk.fit(formula, loans(), **options), loans(40, 1).astype({"months": float})
    for name in "income", "months", "ratio":
        edges = model.bins(name).low.to_numpy()[1:]
        new.loc[: len(edges) - 1, name] = edges
    new.loc[30, "home"], new.loc[31, ["home", "months", "ratio"]] = "boat", None
    expected = model.predict_proba(new, unseen="average")
    assert not np.isnan(expected).any()
    assert_allclose(exported(model, new, unseen="average")[0], expected, atol=1e-12)
    assert np.flatnonzero(np.isnan(exported(model, new)[0][:, 1])).tolist() == [30]
    model.save(tmp_path / "model.json")
    assert_allclose(lk.load(tmp_path / "model.json").predict_proba(new, unseen="average"), expected)
    with pytest.raises(lk.DataError, match="home has the unseen level 'boat'"):
        model.predict_proba(new)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bad ~ bins(log(age))", "one column"),
        ("bad ~ log(woe(age))", "variable of its own"),
        ("bad ~ bins(age, 4)", "options by name"),
        ("bad ~ bins(age, size=4)", "no option 'size'"),
        ("bad ~ bins(age, edges=[3, 2])", "rising list"),
        ("bad ~ bins(age, monotone='sideways')", "one of"),
        ("bad ~ bins(age, edges=[30], max_bins=3)", "no search"),
        ("bad ~ bins(age, groups=[[1]])", "take edges"),
        ("bad ~ bins(home, edges=[1])", "has labels"),
        ("bad ~ bins(home, groups=[['own']])", "leave out"),
        ("bad ~ bins(home, groups=[['own'], ['own']])", "twice"),
        ("bad ~ bins(home, groups=[['owned']])", "no level 'owned'"),
        ("home ~ bins(age)", "two classes"),
        ("bins(age) ~ ratio", "fixed term"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(formula, loans(300))
