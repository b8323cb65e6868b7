"""Multiple imputation beside R's mice with glm and pool, on generated data.

python benchmarks/imputation.py [ROWS] [FACTORS ...]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import HEADER, row, seconds
from outside import HERE, RSCRIPT

import logitkit as lk


def generated(n, n_factors):
    """An outcome and 14 related columns, each of which lacks a tenth of its values."""
    rng = np.random.default_rng(0)
    values = 0.8 * rng.normal(size=(n, 14)) + 0.6 * rng.normal(size=(n, 1))
    data = pd.DataFrame(values, columns=[f"x{j}" for j in range(14)])
    y = rng.logistic(size=n) < values @ np.linspace(-0.5, 0.6, 14)
    for j in range(n_factors):
        data[f"x{j}"] = pd.qcut(data[f"x{j}"], 2 + j % 3, list("abcd")[: 2 + j % 3]).astype(str)
    return data.mask(rng.random(data.shape) < 0.1).assign(y=y.astype(int))


def ours(data):
    return lk.fit("y ~ .", data, missing="multiple", imputations=20).pooled()


def mice_seconds(data):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder) / "data.csv", index=False)
        command = [RSCRIPT, HERE / "external" / "mice_peer.R", path]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


if __name__ == "__main__":
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    print(HEADER)
    for n_factors in map(int, sys.argv[2:] or (0, 4)):
        data = generated(n, n_factors)
        task = f"20 imputations, {n:,} rows, 15 columns, {n_factors} of them factors"
        row(task, "mice, glm, pool", mice_seconds(data), seconds(partial(ours, data)))
