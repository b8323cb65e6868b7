"""Time whole processes beside the scripts they replace: python benchmarks/command_line.py"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import HEADER, compare, duration, seconds

FORMULA = "y ~ age + income + region + plan + visits"
FIT = f"""import sys, pandas, statsmodels.formula.api as smf
print(smf.logit({FORMULA!r}, pandas.read_csv(sys.argv[1])).fit(disp=0).summary())"""
TRAIN = """import sys, joblib, pandas
from sklearn import compose, linear_model, pipeline, preprocessing
data = pandas.read_csv(sys.argv[1])
encode = preprocessing.OneHotEncoder(drop="first"), ["region", "plan"]
columns = compose.make_column_transformer(encode, remainder=preprocessing.StandardScaler())
model = pipeline.make_pipeline(columns, linear_model.LogisticRegression())
joblib.dump(model.fit(data.drop(columns="y"), data.y), "model.pkl")"""
SCORE = """import sys, joblib, pandas
data, model = pandas.read_csv(sys.argv[1]), joblib.load("model.pkl")
p = model.predict_proba(data)
data.assign(prediction=model.classes_[p.argmax(1)], p0=p[:, 0], p1=p[:, 1]).to_csv("a.csv")"""
PEAK = """import atexit, pathlib, re, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.findall(r"VmHWM:.*", status.read_text())[0], file=sys.stderr))
import logitkit.__main__"""


def customers(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "region": rng.choice([f"region {i}" for i in range(12)], rows),
            "plan": rng.choice(["basic", "plus", "full"], rows),
            "visits": rng.poisson(3, rows),
        }
    )
    log_odds = 0.03 * table.age - 0.4 * table.visits - (table.plan == "full")
    return table.assign(y=(rng.logistic(size=rows) < log_odds).astype(int))


def python(*arguments: str) -> partial:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def logitkit(command: str) -> partial:
    return python("-m", "logitkit", *command.split())


def peak_megabytes(command: str) -> float:
    """Linux only."""
    return int(python("-c", PEAK, *command.split())().stderr.split()[-2]) / 1024


def main() -> None:
    print(HEADER)
    compare("`--help`", "`import numpy`", python("-c", "import numpy"), logitkit("--help"))
    for rows in 200, 1000, 20_000, 2_000_000, 1_000_000:  # the last is scored and reported too
        customers(rows).to_csv(name := f"{rows}.csv", index=False)
        fit = f"fit {name} --target y"
        compare(
            f"`fit`, {rows:,} rows", "pandas, statsmodels", python("-c", FIT, name), logitkit(fit)
        )
    python("-c", TRAIN, "1000.csv")()
    logitkit("fit 1000.csv --target y --save model.json")()
    predict = "predict model.json {} -o b.csv"
    theirs, ours = python("-c", SCORE, name), logitkit(predict.format(name))
    compare("`predict`, 1,000,000 rows", "pandas, scikit-learn", theirs, ours)
    plain, reported = seconds(logitkit(fit)), seconds(logitkit(f"{fit} --report r.html"))
    print(
        f"\nA report on 1,000,000 rows adds {duration(reported - plain)}, "
        f"{reported / plain - 1:.1f} times the command, and has "
        f"{Path('r.html').stat().st_size / 1e6:.2f} MB."
    )
    customers(10_000_000).to_csv("long.csv", index=False)
    peaks = (peak_megabytes(predict.format(own)) for own in (name, "long.csv"))
    print("Scoring 1 and 10 million rows peaks at {:.0f} and {:.0f} MB.".format(*peaks))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir("..")
