"""Fits a workload with adelie each time a tolerance arrives on standard input. See outside.py."""

import os
import sys
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

folder = Path(sys.argv[1])
rows, columns, task, l1_ratio, _ = (folder / "job").read_text().split()
shape, values, y = (int(rows), int(columns)), np.fromfile(folder / "X"), np.fromfile(folder / "y")
threads = os.cpu_count()
if (folder / "indptr").exists():
    layout = (np.fromfile(folder / name).astype(np.int32) for name in ("indices", "indptr"))
    X = adelie.matrix.sparse(sparse.csc_matrix((values, *layout), shape), n_threads=threads)
else:
    X = adelie.matrix.dense(values.reshape(shape, order="F"), n_threads=threads)
glm, lambdas = adelie.glm.binomial(y), np.fromfile(folder / "lambdas")
settings = {"alpha": float(l1_ratio), "n_threads": threads, "progress_bar": False}
settings["groups"] = np.unique(np.fromfile(folder / "groups"), return_index=True)[1]

print("ready", flush=True)
for line in sys.stdin:
    if task == "fit":
        settings |= {"tol": float(line) ** 2, "irls_tol": float(line) ** 2}
    if task == "cv":
        grid = {"min_ratio": lambdas[-1] / lambdas[0], "lmda_path_size": len(lambdas)}
        adelie.cv_grpnet(X, glm, n_folds=5, **grid, **settings)
    state = adelie.grpnet(X, glm, lmda_path=lambdas, early_exit=False, **settings)
    np.r_[state.intercepts[-1], state.betas[-1].toarray()[0]].tofile(folder / "answer")
    print("done", flush=True)
