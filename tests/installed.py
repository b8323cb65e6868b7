"""The main job, on whichever logitkit this Python has installed: python tests/installed.py"""

import contextlib
import runpy
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import sparse

import logitkit as lk
from logitkit.kernels import instruction_sets

ROOT = Path(__file__).resolve().parents[1]


def command(line):
    program = Path(sys.executable).with_name("logitkit")
    return subprocess.check_output([program, *line.split()], text=True)


def main():
    assert ROOT / "src" not in Path(lk.__file__).parents
    runpy.run_path(ROOT / "examples" / "stand_ins.py")
    shown = command("fit telco_churn.csv --target Churn --save model.json --report report.html")
    assert "Log-likelihood" in shown
    assert "Findings" in Path("report.html").read_text("utf-8")
    command("predict model.json telco_churn.csv -o scored.xlsx")
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        lk.read("telco_churn.csv").to_sql("customers", database)
        query = command("export model.json --to sql --table customers --dialect sqlite")
        scored = pd.read_sql(query, database).probability_Yes
    assert_allclose(scored, lk.read("scored.xlsx").probability_Yes, rtol=1e-9)
    curved = lk.fit("low ~ bs(lwt, df=4) + race * smoke", "birthwt.csv")
    assert curved.loglik > curved.null_loglik

    rng = np.random.default_rng(0)  # large enough for threads
    X = rng.normal(size=(110_000, 40))
    y = rng.logistic(size=len(X)) < X[:, 0]
    for own in X, sparse.csr_array(X):
        assert_allclose(lk.LogisticRegression().fit(own, y).coef_[0], np.eye(40)[0], atol=0.04)
    python = sys.version.split()[0]
    print(f"logitkit {lk.__version__} works on Python {python}, with {instruction_sets()[-1]}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
