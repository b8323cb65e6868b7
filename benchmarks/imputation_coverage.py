"""Bias and coverage of missing="multiple", on generated data that are missing at random.

python benchmarks/imputation_coverage.py [CASE] [REPLICATES] [ROWS]
"""

import sys
import warnings

import numpy as np
import pandas as pd

import logitkit as lk


def chance(eta):
    return 1 / (1 + np.exp(-eta))


def covariates(rng, n):
    z = rng.normal(size=n)
    x = 0.5 * z + 0.87 * rng.normal(size=n)
    scores = np.outer(x, [0, 0.5, -0.5]) + np.outer(z, [0, -0.3, 0.3]) + rng.gumbel(size=(n, 3))
    return pd.DataFrame({"x": x, "z": z, "g": np.array(list("abc"))[scores.argmax(1)]})


def with_gaps(rng, data, event):
    """A third of x and a quarter of g go missing, more often with the event and with a high z."""
    n = len(data)
    x = data.x.mask(rng.random(n) < chance(-1.3 + event + 0.6 * data.z))
    return data.assign(
        x=x, g=data.g.mask(rng.random(n) < chance(-1.5 + 0.8 * event - 0.5 * data.z))
    )


TRUTHS = {
    "main effects": ("y ~ x + z + g", {"x": 0.7, "z": -0.5}),
    "interaction": ("y ~ x * z + g", {"x": 0.7, "z": -0.5, "x:z": 0.6}),
    "by factor": ("y ~ x * g + z", {"x": 0.7, "z": -0.5, "x:g[T.b]": -0.8, "x:g[T.c]": 0.5}),
    "curve": ("y ~ x + I(x**2) + z + g", {"x": 0.4, "I(x ** 2)": 0.5, "z": -0.5}),
    "ordinal": ("y ~ x * z + g", {"x": 0.7, "z": -0.5, "x:z": 0.6}),
    "multinomial": ("y ~ x * z + g", {"x": 0.7, "z": -0.5, "x:z": 0.6}),
}


def sample(case, rng, n):
    """The complete rows, those with gaps, and the true coefficients of the last class."""
    data, truth = covariates(rng, n), TRUTHS[case][1] | {"g[T.b]": 0.5, "g[T.c]": -0.6}
    columns = {"x": data.x, "z": data.z, "I(x ** 2)": data.x**2}
    columns |= {f"g[T.{level}]": data.g == level for level in "bc"}
    eta = sum(b * np.prod([columns[c] for c in term.split(":")], 0) for term, b in truth.items())
    if case == "multinomial":
        y = (np.outer(eta, [0, -0.5, 1]) + rng.gumbel(size=(n, 3))).argmax(1)
    else:
        y = np.digitize(eta + rng.logistic(size=n), [-0.7, 0.9] if case == "ordinal" else [0.5])
    return data.assign(y=y), with_gaps(rng, data.assign(y=y), y == y.max()), pd.Series(truth)


def study(case, replicates, n):
    family = case if case in ("ordinal", "multinomial") else "binary"
    formula, found = TRUTHS[case][0], []
    for seed in range(replicates):
        full, data, truth = sample(case, np.random.default_rng(seed), n)
        table = lk.fit(formula, data, family=family, missing="multiple", seed=seed).pooled()
        whole = lk.fit(formula, full, family=family).coef
        if case == "multinomial":
            table, whole = table.loc[2], whole[2]
        table = table.loc[truth.index].assign(truth=truth, complete=whole)
        found.append(table.assign(coverage=(table.low <= truth) & (truth <= table.high)))
    by_term = pd.concat(found).groupby(level=0)
    shown = ["truth", "complete", "estimate", "se", "missing_information", "coverage"]
    return by_term[shown].mean().assign(sd=by_term.estimate.std())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen, replicates, n = [*sys.argv[1:], *["all", "1000", "600"][len(sys.argv) - 1 :]]
    for case in TRUTHS if chosen == "all" else [chosen]:
        table = study(case, int(replicates), int(n))
        print(
            f"{case}: {replicates} samples of {n} rows\n{table.round(3).to_string()}\n", flush=True
        )
