"""Mixed models and smooth terms beside the fastest peers: grouped.py [WORKLOAD ... | scaling].

It needs gpboost, and R with mgcv and glmmTMB. Times include standard errors.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from grouped_problems import WORKLOADS, workload
from measure import HEADER, duration, peak_bytes, row, seconds

import logitkit as lk

BAM = "bam(as.formula(gsub('(x[0-9])[)]', '\\\\1, bs=\"cr\")', f)), binomial, d, discrete = TRUE)"
GLMMTMB = "glmmTMB(as.formula(f), d, binomial)"


def in_r(library: str, call: str, data: pd.DataFrame, formula: str, runs: int) -> float:
    """The best time of some runs, without starting R or reading the table."""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(table := Path(folder, "table.csv"), index=False)
        (script := Path(folder, "run.R")).write_text(
            f"suppressMessages(library({library})); d <- read.csv('{table.as_posix()}')\n"
            f"f <- '{formula}'; cat(min(replicate({runs}, system.time({call})[['elapsed']])))\n"
        )
        return float(subprocess.run(["Rscript", script], capture_output=True, check=True).stdout)


def gpboost_fit(data: pd.DataFrame, slopes: bool) -> None:
    import gpboost

    X, options = data.filter(like="x").assign(one=1.0).to_numpy(), {}
    if slopes:  # which it fits without a correlation
        options = {"group_rand_coef_data": X[:, :1], "ind_effect_group_rand_coef": [1]}
    groups = data.filter(["g", "h"]).to_numpy()
    model = gpboost.GPModel(group_data=groups, likelihood="bernoulli_logit", **options)
    model.fit(y=data.y.to_numpy(), X=X)
    model.get_coef(std_err=True)


def race(name: str) -> None:
    data, formula = workload(name.removesuffix("-quadrature"))
    options = {} if name.startswith("smooth") or name.endswith("quadrature") else {"quadrature": 1}
    lk.fit(formula, data, **options)
    ours = seconds(lambda: lk.fit(formula, data, **options).se)
    if name.startswith("smooth"):
        row(name, "mgcv's bam", in_r("mgcv", BAM, data, formula, 2 if len(data) > 1e5 else 9), ours)
    elif options:
        row(name, "GPBoost", seconds(partial(gpboost_fit, data, name == "slopes")), ours)
    else:
        row(name, "glmmTMB", in_r("glmmTMB", GLMMTMB, data, formula, 1), ours)


def scaling() -> None:
    print("| Rows | Groups | Time | Memory |\n|---|---|---|---|")
    for rows, groups in (1, 2), (10, 2), (10, 20):
        data, formula = workload("intercepts", rows, groups)
        fit = partial(lk.fit, formula, data)
        figures = duration(seconds(fit)), f"{peak_bytes(fit) / 1e6:.0f} MB"
        print(f"| {len(data):,} | {5000 * groups:,} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["scaling"]:
        scaling()
    else:
        print(HEADER)
        for chosen in sys.argv[1:] or [*WORKLOADS, "intercepts-quadrature"]:
            race(chosen)
