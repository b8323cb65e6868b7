"""Time what the race leaves out: python benchmarks/interfaces.py

Prediction, first fits, memory by layout, and how soon Ctrl-C takes effect.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from measure import HEADER, compare, duration, peak_bytes, row
from scipy import sparse
from sklearn import linear_model
from workloads import make

import logitkit as lk

HERE = Path(__file__).parent
FIRST_FIT = """import sys, time, warnings, workloads, sklearn.linear_model
warnings.simplefilter("ignore")
work = workloads.make(sys.argv[2], *map(float, sys.argv[3:]))
start = time.perf_counter()
options = {"C": work.C, "l1_ratio": work.l1_ratio}
if sys.argv[1] == "logitkit":
    from logitkit import LogisticRegression
else:
    from sklearn.linear_model import LogisticRegression
    options["solver"] = sys.argv[1]
LogisticRegression(**options).fit(work.X, work.y)
print(time.perf_counter() - start)"""


def speed() -> None:
    print(HEADER)
    tall = make("tall-scaled")
    models = [m.LogisticRegression().fit(tall.X[:9999], tall.y[:9999]) for m in (linear_model, lk)]
    for name, X in (
        ("one row", tall.X[:1]),
        ("1M x 50", tall.X),
        ("1M x 50, float32", tall.X.astype("f4")),
    ):
        if X.dtype == np.float32:
            models = [model.fit(X[:9999], tall.y[:9999]) for model in models]
        calls = (partial(model.predict_proba, X) for model in models)
        compare(f"`predict_proba`, {name}", "scikit-learn", *calls)
    table = pd.DataFrame(tall.X[:9999, :22]).add_prefix("x")
    theirs = linear_model.LogisticRegression().fit(table, tall.y[:9999])
    ours, record = lk.fit("y ~ .", table.assign(y=tall.y[:9999])), table.iloc[0].to_dict()
    compare(
        "`predict_proba`, one record of 22 named columns",
        "scikit-learn",
        lambda: theirs.predict_proba(pd.DataFrame([record])),
        partial(ours.predict_proba, record),
    )


def first_fits() -> None:
    """A script's only fit, with the imports beyond scikit-learn's. All use default tolerances."""

    def fresh(*arguments: object) -> float:
        command = [sys.executable, "-c", FIRST_FIT, *map(str, arguments)]
        return median(float(subprocess.check_output(command, cwd=HERE)) for _ in range(3))

    print(f"\n{HEADER}")
    for task, solver, *workload in (
        ("400,000 x 45", "newton-cholesky", "tall", 0.4, 0.9),
        ("10 classes", "newton-cholesky", "multinomial", 1, 1),
        ("text", "newton-cg", "text-l2", 1, 1),
        ("lasso, 1,000 x 20,000", "liblinear", "genes-l1", 1, 1),
    ):
        times = fresh(solver, *workload), fresh("logitkit", *workload)
        row(f"Only fit, {task}", f"scikit-learn {solver}", *times)


def default_probe() -> None:
    work = make("probe")
    calls = (partial(m.LogisticRegression().fit, work.X, work.y) for m in (linear_model, lk))
    with warnings.catch_warnings(action="ignore"):  # scikit-learn runs out of iterations
        compare("probe at `C=1`, default tolerances", "scikit-learn", *calls)


def memory() -> None:
    print("\n| Input | Extra memory, as a share of X |\n|---|---|")
    tall, text = make("tall"), make("text-l1")
    for order in "CF":
        for dtype in "float64", "float32":
            X = np.asarray(tall.X, dtype, order)
            fit = partial(lk.LogisticRegression(C=np.inf).fit, X, tall.y)
            fit()
            print(f"| tall, {dtype}, order {order} | {peak_bytes(fit) / X.nbytes:.2f} |")
    for X in sparse.csr_array(text.X), sparse.csc_array(text.X):
        for name, l1_ratio in ("ridge", 0), ("lasso", 1):
            fit = partial(lk.LogisticRegression(l1_ratio=l1_ratio).fit, X, text.y)
            fit()
            size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
            print(f"| text, {X.format.upper()}, {name} | {peak_bytes(fit) / size:.2f} |")


def interruption() -> None:
    print("\n| Long fit | Slowest of 8 reactions to Ctrl-C |\n|---|---|")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    fits = {
        "unpenalised, 20,000 x 4,000": (lk.LogisticRegression(C=np.inf), make("wide", 0.4, 5)),
        "multinomial, 500,000 x 180": (lk.LogisticRegression(), make("multinomial", 5, 3)),
        "cross-validated lasso": (lk.LogisticRegressionCV(l1_ratios=[1]), make("genes-l1")),
    }
    for name, (model, work) in fits.items():
        slowest = 0.0
        for delay in np.linspace(0.3, 3, 8):
            due = time.perf_counter() + delay
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                while True:
                    model.fit(work.X, work.y)
            except KeyboardInterrupt:
                slowest = max(slowest, time.perf_counter() - due)
        print(f"| {name} | {duration(slowest)} |")


if __name__ == "__main__":
    speed()
    first_fits()
    default_probe()
    memory()
    interruption()
