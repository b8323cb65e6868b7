"""Each feature of `lk.fit` beside the usual peer: python benchmarks/survey.py [ROWS ...]

The table is mostly text columns. A peer's time includes the encoding that it needs.
"""

import sys
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from measure import HEADER, row, seconds
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import logitkit as lk

NUMBERS, TEXTS = ["age", "income", "visits"], ["region", "plan", "channel", "device"]
TERMS = " + ".join(NUMBERS + TEXTS)
FORMULA = f"y ~ {TERMS}"
SLOWEST_ROWS = 200_000  # beyond this, statsmodels' ordinal and multinomial fits take minutes


def generated(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"age": rng.integers(18, 90, rows), "visits": rng.poisson(3, rows)})
    table["income"] = rng.lognormal(3, 1, rows)
    latent = 0.02 * table.age - 0.3 * table.visits + rng.logistic(size=rows)
    for name, count in zip(TEXTS, (4 if rows < 1000 else 12, 3, 4, 2), strict=True):
        codes = rng.integers(count, size=rows)
        table[name] = np.array([f"{name} {level}" for level in range(count)], object)[codes]
        latent += rng.normal(0, 0.3, count)[codes]
    return table.assign(
        y=(latent > 0).astype(int),
        grade=np.digitize(latent, [-1, 0, 1]),
        count=rng.integers(1, 9, rows),
        site=rng.integers(max(20, rows // 100), size=rows),
    )


def pipeline(estimator, *fill):
    numbers = make_pipeline(*fill, StandardScaler()), NUMBERS
    return make_pipeline(make_column_transformer(numbers, (OneHotEncoder(), TEXTS)), estimator)


def judged(y, chances):
    decided = chances > 0.5
    for measure in metrics.roc_auc_score, metrics.log_loss, metrics.average_precision_score:
        measure(y, chances)
    metrics.brier_score_loss(y, chances), metrics.confusion_matrix(y, decided)
    metrics.precision_recall_fscore_support(y, decided), calibration_curve(y, chances, n_bins=10)


def tasks(data: pd.DataFrame):
    """(task, peer, theirs, ours)."""
    X, y, gaps = data[NUMBERS + TEXTS], data.y, data.assign(age=data.age.mask(data.index % 9 == 0))
    model, theirs = lk.fit(FORMULA, data), cache(lambda: smf.logit(FORMULA, data).fit(disp=0))

    def ridge():
        return pipeline(LogisticRegression(solver="newton-cholesky"))

    def summary(formula=FORMULA, **options):
        return lambda: str(lk.fit(formula, data, **options).summary())

    def shown(fit):
        return lambda: str(fit().summary())

    curved = f"{FORMULA} + bs(age, df=5) - age + plan:visits"
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": data.site}}
    counted = {"family": sm.families.Binomial(), "freq_weights": data["count"]}
    by_statsmodels = {
        "Fit and summary": (lambda: smf.logit(FORMULA, data).fit(disp=0), summary()),
        "Spline and interaction": (lambda: smf.logit(curved, data).fit(disp=0), summary(curved)),
        "Probit": (lambda: smf.probit(FORMULA, data).fit(disp=0), summary(link="probit")),
        "Weights": (lambda: smf.glm(FORMULA, data, **counted).fit(), summary(weights="count")),
        "Clustered errors": (
            lambda: smf.logit(FORMULA, data).fit(disp=0, **clustered),
            summary(cluster="site"),
        ),
    }
    if len(data) <= SLOWEST_ROWS:
        graded = f"grade ~ {TERMS}"
        by_statsmodels["Multinomial"] = (
            lambda: smf.mnlogit(graded, data).fit(disp=0),
            summary(graded, family="multinomial"),
        )
        by_statsmodels["Ordinal"] = (
            lambda: OrderedModel.from_formula(graded, data, distr="logit").fit(
                method="bfgs", disp=0
            ),
            summary(graded, family="ordinal"),
        )
    for task, (peer, ours) in by_statsmodels.items():
        yield task, "statsmodels", shown(peer), ours
    yield (
        "Wald tests by term",
        "statsmodels",
        theirs().wald_test_terms,
        lambda: model.term_tests("wald"),
    )
    yield (
        "Marginal effects",
        "statsmodels",
        lambda: theirs().get_margeff(dummy=True).summary_frame(),
        model.marginal_effects,
    )
    yield (
        "Prediction intervals",
        "statsmodels",
        lambda: theirs().get_prediction(X).summary_frame(),
        lambda: model.predict_intervals(X),
    )
    fitted, own = ridge().fit(X, y), lk.LogisticRegression(scale="standard").fit(X, y)
    by_scikit_learn = {
        "Estimator on the table": (lambda: ridge().fit(X, y), lambda: own.fit(X, y)),
        "Its prediction": (lambda: fitted.predict_proba(X), lambda: own.predict_proba(X)),
        "Prediction": (lambda: fitted.predict_proba(X), lambda: model.predict_proba(X)),
        "Evaluation": (
            lambda: judged(y, fitted.predict_proba(X)[:, 1]),
            lambda: model.evaluate(data).scores,
        ),
        "Imputed ridge": (
            lambda: pipeline(
                LogisticRegression(solver="newton-cholesky"),
                SimpleImputer(strategy="median", add_indicator=True),
            ).fit(gaps, y),
            lambda: lk.fit(FORMULA, gaps, C=1, scale="standard", missing="impute"),
        ),
        "Lasso": (
            lambda: pipeline(LogisticRegression(C=0.1, l1_ratio=1, solver="liblinear")).fit(X, y),
            lambda: lk.fit(FORMULA, data, C=0.1, l1_ratio=1, scale="standard"),
        ),
        "Choosing a ridge, 10 values": (
            lambda: pipeline(
                LogisticRegressionCV(scoring="neg_log_loss", solver="newton-cholesky")
            ).fit(X, y),
            lambda: lk.LogisticRegressionCV(scale="standard").fit(X, y),
        ),
    }
    if len(data) <= 100_000:  # larger data gets one holdout, which would be no fair race
        by_scikit_learn["Fit and cross-validation"] = (
            lambda: judged(
                y, cross_val_predict(ridge().fit(X, y), X, y, method="predict_proba")[:, 1]
            ),
            lambda: lk.fit(FORMULA, data).cross_validate().scores,
        )
    for task, pair in by_scikit_learn.items():
        yield task, "scikit-learn", *pair
    yield (
        "Description",
        "pandas",
        lambda: data.describe(include="all"),
        lambda: str(lk.describe(data)),
    )


def timed(task) -> float:
    """A single run if that takes seconds."""
    start = time.perf_counter()
    task()
    return taken if (taken := time.perf_counter() - start) > 4 else seconds(task, 0.5)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rows in [int(own) for own in sys.argv[1:]] or [200, 20_000, 2_000_000]:
        print(f"\n{rows:,} rows\n\n{HEADER}")
        for task, peer, theirs, ours in tasks(generated(rows)):
            row(task, peer, timed(theirs), timed(ours))
