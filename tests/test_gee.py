"""Generalised estimating equations, against their definition with full matrices."""

import numpy as np
import pytest
from clinics import clinics
from scipy.optimize import minimize_scalar
from scipy.special import expit

import logitkit as lk

DATA = clinics()


@pytest.mark.parametrize("structure", ["exchangeable", "ar1"])
@pytest.mark.parametrize("n_clusters", [45, 12])
def test_the_equations_hold_and_the_errors_are_the_sandwich(structure, n_clusters):
    data = DATA[DATA.g < f"clinic{n_clusters}"].sample(frac=0.7, random_state=0)
    data = data.assign(month=6 * data.visit)  # with gaps, and in no order
    time = {"time": "month"} if structure == "ar1" else {}
    model = lk.fit("y ~ x", data, cluster="g", correlation=structure, **time)
    parts = []
    for _, rows in data.groupby("g"):
        X, apart = (
            np.c_[np.ones(len(rows)), rows.x],
            abs(np.subtract.outer(*[rows.visit.to_numpy()] * 2)),
        )
        mean = expit(X @ model.coef)
        root = np.sqrt(mean * (1 - mean))
        R = model.correlation ** (apart if time else np.sign(apart))
        half = np.linalg.solve(R, X * root[:, None]).T
        parts.append((half @ (X * root[:, None]), half @ ((rows.y - mean) / root).to_numpy()))
    information = sum(own for own, _ in parts)
    assert sum(score for _, score in parts) == pytest.approx(0, abs=1e-4)
    if n_clusters < 30:
        moves = np.array([np.linalg.solve(information - own, score) for own, score in parts])
    else:
        moves = np.array([np.linalg.solve(information, score) for _, score in parts]) * np.sqrt(
            45 / 44
        )
    assert model.covariance.to_numpy() == pytest.approx(moves.T @ moves, rel=1e-5)
    assert ("for rows 6 apart in month" in str(model.summary())) == bool(time)


def test_trials_are_rows_of_their_cluster():
    options = {"cluster": "g", "correlation": "exchangeable"}
    counted = lk.fit("events ~ x", DATA, trials="trials", **options)
    rows = DATA.loc[DATA.index.repeat(DATA.trials)]
    single = lk.fit(
        "y ~ x", rows.assign(y=rows.groupby(level=0).cumcount() < rows.events), **options
    )
    assert [counted.correlation, *counted.se] == pytest.approx([single.correlation, *single.se])


def test_it_has_no_likelihood():
    model = lk.fit("y ~ x + arm", DATA, cluster="g", correlation="ar1", time="visit")
    assert np.isnan([model.loglik, model.aic]).all()
    assert "Log-likelihood" not in str(model.summary())
    assert model.term_tests().attrs["test"] == "Wald"
    assert model.vif().equals(lk.fit("y ~ x + arm", DATA, cluster="g").vif())
    assert model.bootstrap(3).optimism.notna().all()
    with pytest.raises(lk.OptionError, match="Wald"):
        lk.compare(model, model)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ("y", {"correlation": "exchangeable"}, "needs cluster"),
        ("y", {"cluster": "g", "correlation": "ar1"}, "needs time"),
        ("y", {"cluster": "g", "time": "visit"}, "only for"),
        ("y", {"cluster": "g", "correlation": "ar1", "time": "ward"}, "same ward"),
        ("y", {"cluster": "row", "correlation": "exchangeable"}, "one row"),
        ("y", {"cluster": "g", "correlation": "exchangeable", "C": 1}, "penalty"),
        ("kind", {"cluster": "g", "correlation": "exchangeable"}, r"\(1 \| g\)"),
        ("I(x > 0)", {"cluster": "g", "correlation": "exchangeable"}, "Separation"),
    ],
)
def test_refusals_name_the_cause(outcome, options, message):
    with pytest.raises(lk.LogitkitError, match=message):
        lk.fit(f"{outcome} ~ x", DATA.assign(row=DATA.index), **options)


@pytest.mark.parametrize("regular", [True, False])
def test_the_decay_is_the_least_squares_fit_to_all_pairs(regular):
    steps = np.random.default_rng(0).uniform(0.5, 1.5, len(DATA))
    data = DATA.assign(when=DATA.assign(step=1.0 if regular else steps).groupby("g").step.cumsum())
    model = lk.fit("y ~ x", data, cluster="g", correlation="ar1", time="when")
    mean = expit(model.predict_linear(data))
    residuals = (data.y - mean) / np.sqrt(mean * (1 - mean))
    data["e"] = residuals / np.sqrt(np.mean(residuals**2))
    pairs = data.merge(data, on="g").query("when_x < when_y")
    apart = (pairs.when_y - pairs.when_x) / data.groupby("g").when.diff().median()
    best = minimize_scalar(
        lambda value: np.square(pairs.e_x * pairs.e_y - value**apart).sum(), bounds=(0.01, 0.99)
    )
    assert model.correlation == pytest.approx(best.x, abs=1e-4)
