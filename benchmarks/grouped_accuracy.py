"""Simulations of mixed models, smooth terms and GEE.

grouped_accuracy.py coverage [RUNS]: how often 95% intervals hold the truth.
grouped_accuracy.py likelihoods FOLDER: 1,000 awkward problems beside lme4 and glmmTMB. R's answers
are kept in the folder, as they take some minutes.
"""

import subprocess
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from grouped_problems import awkward
from scipy.special import expit, log_expit, logit, logsumexp, ndtr

import logitkit as lk

PROBLEMS = 1000
TOLERANCE = 0.002


def covered(seed: int) -> Iterator[tuple[str, float]]:
    """For each kind of interval, the share of those in one data set that hold the truth."""
    rng, n = np.random.default_rng(seed), 800
    g, h, x, t = np.arange(n) // 8, rng.integers(40, size=n), rng.normal(size=n), rng.random(n)
    data = pd.DataFrame({"g": g, "h": h, "x": x, "t": t, "z": rng.normal(size=100)[g]})
    truth, effects = pd.Series({"x": 0.7, "z": -0.4}), rng.normal(size=(3, 100))
    fixed, noise = data[truth.index] @ truth, rng.logistic(size=n)

    def slopes(model: lk.Model) -> float:
        low, high = model.intervals().loc[truth.index].T.to_numpy()
        return float(np.mean((low < truth) & (truth < high)))

    def fit(random: str, latent: np.ndarray, **options: str) -> lk.Model:
        y = np.digitize(fixed + latent + noise, [-1, 0, 1] if options else [0.5])
        return lk.fit(f"y ~ x + z + {random}", data.assign(y=y), **options)

    model = fit("(1 | g)", 1.5 * effects[0, g])
    yield "Fixed effects, random intercepts", slopes(model)
    row = model.variance_components().iloc[0]
    yield "Their standard deviation", float(row.low < 1.5 < row.high)
    yield (
        "Fixed effects, random slopes",
        slopes(fit("(x | g)", effects[0, g] + 0.6 * effects[1, g] * x)),
    )
    yield (
        "Fixed effects, crossed",
        slopes(fit("(1 | g) + (1 | h)", effects[0, g] + 0.6 * effects[2, h])),
    )
    yield "Fixed effects, ordinal", slopes(fit("(1 | g)", effects[0, g], family="ordinal"))
    curves = {
        "wave": np.sin(2 * np.pi * t),
        "line": t,
        "line that barely bends": t + 0.15 * np.sin(6 * t),
        "bend": 4 * (t - 0.3) ** 2,
    }
    for name, curve in curves.items():
        model = fit("s(t)", curve)
        limits, chance = model.predict_intervals(data), expit(fixed + curve - 0.5)
        yield (
            f"Probabilities along a {name}, on average",
            float(np.mean((limits.low < chance) & (chance < limits.high))),
        )
        band, curve = model.smooth_curve(), curve - curve.mean()
        low, high = (np.interp(t, band.index, band[end]) for end in ("low", "high"))
        yield f"The band of a {name}, on average", float(np.mean((low < curve) & (curve < high)))
    yield "Fixed effects beside a curve", slopes(model)
    yield (
        "The test of a curve, where there is none",
        float(fit("s(t)", 0 * t).smooth_tests().p_value.iloc[0] > 0.05),
    )
    # A logistic margin with normal dependence keeps the population's coefficients at the truth.
    related = logit(ndtr(0.6 * effects[0, g] + 0.8 * rng.normal(size=n)))
    rows = data.assign(y=related < fixed)
    yield (
        "Fixed effects, GEE",
        slopes(lk.fit("y ~ x + z", rows, cluster="g", correlation="exchangeable")),
    )


def coverage(runs: int) -> None:
    shares = defaultdict(list)
    for seed in range(runs):
        for name, share in covered(seed):
            shares[name].append(share)
    print("| Interval | Coverage |\n|---|---|")
    for name, values in shares.items():
        print(f"| {name} | {np.mean(values):.1%} |")


def peers(folder: Path) -> pd.DataFrame:
    """The log-likelihoods of glmmTMB, and of lme4 with 1 and with 25 points."""
    if not (answers := folder / "peers.csv").exists():
        folder.mkdir(exist_ok=True)
        formulas = []
        for seed in range(PROBLEMS):
            data, formula = awkward(seed)
            data.to_csv(folder / f"{seed}.csv", index=False)
            formulas.append(formula)
        pd.DataFrame({"formula": formulas}).to_csv(folder / "problems.csv", index_label="seed")
        script = Path(__file__).with_name("grouped_likelihoods.R")
        answers.write_bytes(subprocess.check_output(["Rscript", script, folder]))
    return pd.read_csv(answers, header=None, index_col=0)


def integrated(seed: int) -> float:
    """The log-likelihood by brute force, at the estimates of 25 points.

    Their own figure can overshoot it where the variance is large.
    """
    data, formula = awkward(seed)
    with warnings.catch_warnings(action="ignore"):
        try:
            model = lk.fit(formula, data, quadrature=25)
        except lk.LogitkitError:
            return np.nan
    grid, deviation = np.linspace(-8, 8, 4001), model.random_covariance["g"].iloc[0, 0] ** 0.5
    eta = model.predict_linear(data, population=True)[:, None] + deviation * grid
    logs = pd.DataFrame(log_expit((2 * data.y.to_numpy()[:, None] - 1) * eta)).groupby(data.g).sum()
    return logsumexp(logs - grid**2 / 2, axis=1, b=0.004 / np.sqrt(2 * np.pi)).sum()


def outcome(seed: int, points: int | None, theirs: float) -> str:
    data, formula = awkward(seed)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        try:
            model = lk.fit(formula, data, quadrature=points)
        except lk.LogitkitError as error:
            return type(error).__name__
    said = sorted({each.category.__name__ for each in raised} - {"MissingCodeWarning"})
    if not model.loglik < theirs - TOLERANCE:
        return "Not below, with a warning" if said else "Not below"
    if not said:
        print(f"Problem {seed}, {points} points: {model.loglik:.4f} against {theirs:.4f}")
    return f"Below, with {' and '.join(said)}" if said else "Silently below"


def likelihoods(folder: Path) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for seed, (tmb, laplace, by_25) in peers(folder).iterrows():
        counts["Laplace", outcome(seed, 1, np.fmax(tmb, laplace))] += 1
        if awkward(seed)[1].endswith("z + (1 | g)"):
            counts["25 points", outcome(seed, 25, by_25)] += 1
            counts["Default", outcome(seed, None, integrated(seed))] += 1
    print("| Method | Outcome | Problems |\n|---|---|---|")
    for (method, result), count in sorted(counts.items()):
        print(f"| {method} | {result} | {count} |")


if __name__ == "__main__":
    if sys.argv[1] == "coverage":
        coverage(int(sys.argv[2]) if sys.argv[2:] else 1000)
    else:
        likelihoods(Path(sys.argv[2]))
