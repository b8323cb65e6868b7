"""The default `logitkit fit`, validation included, on awkward shapes: default_fit.py [SHAPE ...].

Each is a whole process on generated data, and is compared with a table of 300 rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def numbers(rng: np.random.Generator, n_rows: int, n_columns: int) -> pd.DataFrame:
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(3)).add_prefix("x")


def skewed(rng: np.random.Generator, n_levels: int, size: int) -> np.ndarray:
    odds = 1 / np.arange(1, n_levels + 1) ** 0.8
    return rng.choice(n_levels, size, p=odds / odds.sum())


def binary(n_rows: int, n_columns: int, n_levels: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data = numbers(rng, n_rows, n_columns)
    eta = data.x0 - 0.5 * data.x1 - 1
    if n_levels:
        codes = skewed(rng, n_levels, n_rows)
        data["shop"], eta = [f"shop{c}" for c in codes], eta + rng.normal(0, 0.7, n_levels)[codes]
    return data.assign(y=(rng.logistic(size=n_rows) < eta).astype(int))


def many_classes() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    data, codes = numbers(rng, 2000, 3), skewed(rng, 12, 2000)
    eta = data.to_numpy() @ rng.normal(0, 0.5, (3, 30)) + rng.normal(0, 0.7, (12, 30))[codes]
    labels = (eta + rng.gumbel(size=eta.shape)).argmax(1)
    return data.assign(region=[f"region{c}" for c in codes], y=[f"class{c}" for c in labels])


def long_texts() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    words = skewed(rng, 30_000, 5000 * 300).reshape(5000, 300)
    eta = (rng.normal(0, 0.5, 30_000) * (rng.random(30_000) < 0.05))[words].sum(1)
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"text": texts, "y": 1 * (rng.logistic(size=5000) < eta - eta.mean())})


PLAIN = ["--target", "y"]
SHAPES = {
    "300-rows": (lambda: binary(300, 4), PLAIN),
    "large-factor": (lambda: binary(20_000, 4, 2000), PLAIN),
    "many-classes": (many_classes, PLAIN),
    "wide": (lambda: binary(200, 5000), PLAIN),
    "long-texts": (long_texts, ["--formula", "y ~ text(text)", "--penalty", "cv"]),
}


def run(path: Path, flags: list[str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "logitkit", "fit", str(path), *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{path.stem} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


if __name__ == "__main__":
    print("| Shape | Time | Times 300 rows | Memory |\n|---|---|---|---|")
    base = None
    with tempfile.TemporaryDirectory() as folder:
        for name in dict.fromkeys(["300-rows", *(sys.argv[1:] or SHAPES)]):
            make, flags = SHAPES[name]
            make().to_csv(path := Path(folder, f"{name}.csv"), index=False)
            seconds, memory = min(run(path, flags) for _ in range(3))
            base = base or seconds
            print(
                f"| {name} | {seconds:.2f} s | {seconds / base:.1f} | {memory:.0f} MB |", flush=True
            )
