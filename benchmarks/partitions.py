"""Fits beyond memory and on a cluster: python benchmarks/partitions.py [stream] [dask] [spark]

`stream` needs Linux and 25 GB of temporary disk. `spark` needs pyspark and Java.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from measure import HEADER, duration, row, seconds

import logitkit as lk

COLUMNS, PART = 30, 250_000
ACCURACY = 1e-7
MEASURED = """import re, sys, logitkit as lk
model = lk.fit("y ~ .", sys.argv[1], memory="1GB")
print(re.search(r"(\\d+) passes", str(model.summary()))[1], model._refitter.stream.traffic.bytes)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""


def part(number: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns in raw units."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(number + 1)
    X = rng.normal(size=(PART, COLUMNS)) + 0.5 * rng.normal(size=(PART, 1))
    y = rng.logistic(size=PART) < X @ fixed.normal(size=COLUMNS) / COLUMNS**0.5 - 1
    return (X * fixed.lognormal(0, 1, COLUMNS) + fixed.normal(0, 3, COLUMNS)).round(4), y.astype(
        int
    )


def frame(number: int) -> pl.DataFrame:
    X, y = part(number)
    return pl.DataFrame(X, [f"x{j}" for j in range(COLUMNS)]).with_columns(y=y)


def loss(intercept: float, slopes: np.ndarray, parts: int) -> float:
    margins = ((1 - 2 * y) * (X @ slopes + intercept) for X, y in map(part, range(parts)))
    return sum(np.logaddexp(0, own).sum() for own in margins)


def write_parquet(folder: Path, parts: int) -> Path:
    folder.mkdir()
    for number in range(parts):
        frame(number).write_parquet(folder / f"{number:03}.parquet")
    return folder


def stream(folder: Path) -> None:
    print("| File | Rows | Time | Peak memory | Passes | Read back |\n|---|---|---|---|---|---|")
    for parts in 8, 80:
        with (text := folder / f"{parts}.csv").open("wb") as out:
            for number in range(parts):
                frame(number).write_csv(out, include_header=not number)
        pl.scan_csv(text).sink_parquet(text.with_suffix(".parquet"))
        for path in text, text.with_suffix(".parquet"):
            start = time.perf_counter()
            passes, read, peak = subprocess.check_output(
                [sys.executable, "-c", MEASURED, path]
            ).split()
            print(
                f"| {path.suffix[1:]} | {parts * PART:,} | {duration(time.perf_counter() - start)} "
                f"| {int(peak) * 1.024e-3:.0f} MB | {int(passes)} | {int(read) / 1e9:.1f} GB |",
                flush=True,
            )
            path.unlink()


def loosest(fit, best: float, parts: int, settings, patience: float) -> float | None:
    """The time at the loosest setting that qualifies."""
    for setting in settings:
        start = time.perf_counter()
        answer, spent = fit(setting), time.perf_counter() - start
        if loss(*answer, parts) <= best * (1 + ACCURACY):
            return spent if spent > 10 else seconds(lambda setting=setting: fit(setting))
        if spent > patience:
            break
    return None


def dask(folder: Path, parts: int = 16) -> None:
    import dask.array as da
    from dask import delayed
    from dask_glm import algorithms
    from distributed import Client, wait

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ):
        blocks = [delayed(part, nout=2)(number) for number in range(parts)]
        X = da.concatenate([da.from_delayed(X, (PART, COLUMNS), float) for X, _ in blocks])
        y = da.concatenate([da.from_delayed(y, (PART,), int) for _, y in blocks]).persist()
        X, led = X.persist(), da.hstack([da.ones_like(X[:, :1]), X]).rechunk({1: -1}).persist()
        wait([X, y, led])
        model = lk.LogisticRegression(C=np.inf)
        ours = seconds(lambda: model.fit(X, y), 3)
        traffic = model._deferred._pending[0].workspace.problem.source.parts.traffic
        print(
            f"{traffic.passes} passes, {traffic.bytes / 1e6:.1f} MB to and from the "
            f"client\n{HEADER}"
        )
        best = loss(model.intercept_[0], model.coef_[0], parts)
        for name, options in ("newton", {}), ("lbfgs", {"regularizer": None, "lamduh": 0}):

            def fit(tol: float, name=name, options=options):
                beta = getattr(algorithms, name)(led, y, tol=tol, max_iter=500, **options)
                return beta[0], np.asarray(beta[1:])

            theirs = loosest(fit, best, parts, 10.0 ** -np.arange(-3, 7), 60)
            task = f"Dask array, {parts * PART:,} x {COLUMNS}"
            row(task, f"dask-glm, {name}", theirs or np.inf, ours)


def spark(folder: Path, parts: int = 16) -> None:
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    path = write_parquet(folder / "spark", parts)
    settings = {"spark.driver.memory": "6g", "spark.ui.enabled": "false", "spark.log.level": "OFF"}
    settings |= {"spark.ui.showConsoleProgress": "false"}
    settings |= {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    assemble = VectorAssembler(inputCols=[f"x{j}" for j in range(COLUMNS)], outputCol="features")
    rows, passes = assemble.transform(session.read.parquet(str(path))), []

    def fit(tol: float):
        model = LogisticRegression(labelCol="y", tol=tol, maxIter=500).fit(rows)
        passes[:] = [model.summary.totalIterations]
        return model.intercept, model.coefficients.toArray()

    coef = lk.fit("y ~ .", path).coef.to_numpy()
    theirs = loosest(fit, loss(coef[0], coef[1:], parts), parts, 10.0 ** -np.arange(4, 12), 120)
    session.stop()
    print(f"Spark takes {passes[0]} iterations\n{HEADER}")
    for name, memory in ("streamed", "1GB"), ("in memory", "16GB"):
        ours = seconds(lambda memory=memory: lk.fit("y ~ .", path, memory=memory))
        row(f"Parquet, {parts * PART:,} x {COLUMNS}, {name}", "Spark MLlib", theirs or np.inf, ours)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["stream", "dask", "spark"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"stream": stream, "dask": dask, "spark": spark}[name](Path(scratch))
