"""Time inference beside statsmodels and R: python benchmarks/inference.py

R needs the packages logistf and brglm2. Set RSCRIPT if it is not the Rscript on the path.
"""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from measure import HEADER, compare, row, seconds
from outside import HERE, RSCRIPT
from statsmodels.discrete.conditional_models import ConditionalLogit

import logitkit as lk


def table(rows: int, columns: int) -> pd.DataFrame:
    """Correlated columns in raw units."""
    rng = np.random.default_rng(rows + columns)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    y = rng.logistic(size=rows) < X @ rng.normal(size=columns) / columns**0.5 - 0.5
    X = X * rng.lognormal(0, 1, columns) + rng.normal(0, 5, columns)
    return pd.DataFrame(X).add_prefix("x").assign(y=y.astype(int))


def in_r(task: str, data: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "table.csv"), index=False)
        command = [RSCRIPT, HERE / "external" / "inference_peers.R", task, path]
        return float(subprocess.run(command, check=True, capture_output=True).stdout)


def logit(data: pd.DataFrame) -> sm.Logit:
    return sm.Logit(data.y, sm.add_constant(data.drop(columns="y")))


def against_statsmodels() -> None:
    tall = table(1_000_000, 50)
    peer, X = logit(tall), tall.drop(columns="y")
    compare(
        "`lk.fit` and summary, 1M x 50",
        "statsmodels",
        lambda: str(sm.Logit(peer.endog, peer.exog).fit(disp=0).summary()),
        lambda: str(lk.fit("y ~ .", tall).summary()),
    )
    compare(
        "Estimator and summary, 1M x 50",
        "statsmodels",
        lambda: str(sm.Logit(peer.endog, peer.exog).fit(disp=0).summary()),
        lambda: str(lk.LogisticRegression(C=np.inf).fit(X, tall.y).summary()),
    )
    small, formula = table(1000, 5), "y ~ x0 + x1 + x2 + x3 * x4"
    compare(
        "Formula and summary, 1,000 rows",
        "statsmodels",
        lambda: str(smf.logit(formula, small).fit(disp=0).summary()),
        lambda: str(lk.fit(formula, small).summary()),
    )
    data = table(200, 5)
    theirs, ours = logit(data).fit(disp=0), lk.fit("y ~ .", data)
    compare("Marginal effects, 200 x 5", "statsmodels", theirs.get_margeff, ours.marginal_effects)
    compare(
        "Marginal effects as a frame, 200 x 5",
        "statsmodels",
        lambda: theirs.get_margeff().summary_frame(),
        ours.marginal_effects,
    )
    data = table(100_000, 20)
    theirs, ours = logit(data).fit(disp=0), lk.fit("y ~ .", data)
    compare(
        "Marginal effects, 100,000 x 20", "statsmodels", theirs.get_margeff, ours.marginal_effects
    )
    compare(
        "Influence, 100,000 x 20",
        "statsmodels",
        lambda: theirs.get_influence().cooks_distance,
        ours.influence,
    )
    groups = np.random.default_rng(0).integers(2000, size=len(data))
    clustered = data.assign(g=groups)
    compare(
        "Clustered fit, 100,000 x 20",
        "statsmodels",
        lambda: logit(data).fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups}),
        lambda: lk.fit("y ~ .", clustered, cluster="g"),
    )
    sets = table(5000, 5).assign(g=np.arange(5000) // 5)
    compare(
        "Conditional fit, 1,000 sets of 5",
        "statsmodels",
        lambda: ConditionalLogit(sets.y, sets.filter(like="x"), groups=sets.g).fit(disp=0),
        lambda: lk.fit("y ~ .", sets, strata="g"),
    )


def against_r() -> None:
    for rows, columns in (200, 8), (10_000, 20):
        data = table(rows, columns)
        model = lk.fit("y ~ .", data)

        def profile(model=model):
            model._result().top().profiled.clear()  # or later runs would find the first's answers
            model.intervals(method="profile")

        ours = seconds(profile)
        row(f"Profile intervals, {rows:,} x {columns}", "`confint`", in_r("confint", data), ours)
    plain = table(10_000, 50)
    separated = plain.assign(x0=((np.arange(10_000) % 300 == 0) & (plain.y == 1)).astype(int))
    for name, data in ("", plain), (", separated", separated):
        ours = seconds(lambda data=data: lk.fit("y ~ .", data, method="firth"))
        for peer in "logistf", "brglm2":
            row(f"Firth, 10,000 x 50{name}", peer, in_r(peer, data), ours)
    ours = seconds(lambda: lk.fit("y ~ .", plain, method="firth").summary())
    row("Firth with its intervals and tests", "logistf", in_r("logistf_profiled", plain), ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(HEADER)
    against_statsmodels()
    against_r()
