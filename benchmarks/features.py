"""Time each kind of model and analysis, on generated data: small, in a fresh process, and larger.

python benchmarks/features.py [--cpu] [WORD ...]

Words choose the features whose names contain them. --cpu counts processor time, for a busy machine.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import duration

import logitkit as lk

SMALL = {"rows": 5_000, "columns": 5, "groups": 50, "levels": 4, "replicates": 20}
CPU = "--cpu" in sys.argv


class Feature(NamedTuple):
    """A call of `lk.fit` and what follows it, each also as the command line spells it."""

    name: str
    formula: str
    """X stands for the numeric columns, and S for a smooth term of each."""
    grows: str
    """What is made ten times as large, beside the rows."""
    options: dict | None = None
    then: str = ".summary()"
    flags: str = "--no-validation"
    command: str = ""
    """In place of `logitkit fit`. It and `then` get a model that is already fitted."""
    estimator: str = ""


PLAIN = "y ~ X + kind"
SURVEY = {"sampling_weights": "weight", "sampling_strata": "stratum", "cluster": "group"}
REPLICATES = {"sampling_weights": "weight", "replicate_weights": "rep*", "replicate_method": "sdr"}
GEE = {"cluster": "group", "correlation": "exchangeable"}
IMPUTED = {"missing": "multiple"}
FEATURES = [
    Feature("Plain fit", PLAIN, "columns", estimator="C=float('inf')"),
    Feature("Random intercept", PLAIN + " + (1 | group)", "groups"),
    Feature("Random slope", PLAIN + " + (x0 | group)", "groups"),
    Feature("Crossed intercepts", PLAIN + " + (1 | group) + (1 | item)", "groups"),
    Feature("GEE", PLAIN, "groups", GEE),
    Feature("GEE, AR(1)", PLAIN, "groups", GEE | {"correlation": "ar1", "time": "visit"}),
    Feature("Smooth terms", "y ~ S + kind", "columns"),
    Feature("Flexible fit", PLAIN, "columns", {"flexible": True}, estimator="flexible=True"),
    Feature("Scorecard", PLAIN, "columns", {"scorecard": True}),
    Feature("Binned term", PLAIN + " + bins(weight)", "levels"),
    Feature("Survey design", PLAIN, "groups", SURVEY),
    Feature("Replicate weights", PLAIN, "replicates", REPLICATES),
    Feature("Multiple imputation", PLAIN + " + gappy", "columns", IMPUTED),
    Feature("The same, clustered", PLAIN + " + gappy", "groups", IMPUTED | {"cluster": "group"}),
    Feature("Choice model", "chosen ~ X + kind", "columns", {"strata": "shelf"}),
    Feature("Group lasso", PLAIN, "columns", {"penalty": "cv", "penalty_groups": "terms"}),
    Feature(
        "Effects by subgroup",
        PLAIN + " + x0:kind",
        "levels",
        then=".marginal_effects(by='kind')",
        flags="--no-validation --effects --by kind",
    ),
    Feature("Repeated validation", PLAIN, "columns", {"repeats": 3}, ".cross_validate()", ""),
    Feature(
        "Validation by time", PLAIN, "columns", {"validate_by": "day"}, ".cross_validate()", ""
    ),
    Feature("Importance and verdict", PLAIN, "columns", then=".verdict()", flags=""),
    Feature("Report", PLAIN, "columns", then=".report('page.html')", flags="--report page.html"),
    Feature(
        "Reasons",
        PLAIN,
        "columns",
        then=".predict_file('data.csv', 'scored.csv', reasons=3)",
        command="predict model.json data.csv -o scored.csv --reasons",
    ),
    Feature(
        "Monitoring",
        PLAIN,
        "levels",
        then=".monitor('data.csv', time='day', by='kind')",
        command="monitor model.json data.csv --time day --by kind",
    ),
]


def generated(rows, columns, groups, levels, replicates):
    """A table with a column for every feature's needs."""
    rng, order = np.random.default_rng(0), np.arange(rows)
    X = rng.normal(size=(rows, columns))
    group, item = order * groups // rows, rng.integers(groups, size=rows)
    kind, weight = rng.integers(levels, size=rows), rng.uniform(1, 3, rows)
    eta = X @ (1 / np.arange(1, columns + 1)) + np.sin(2 * X[:, 1]) + 0.5 * (kind % 2)
    utility = (eta + rng.gumbel(size=rows)).reshape(-1, 4)
    eta += rng.normal(0, 0.7, groups)[group] + rng.normal(0, 0.4, groups)[item]
    table = {f"x{j}": X[:, j] for j in range(columns)}
    table |= {f"rep{j}": weight * rng.choice([0.3, 1, 1.7], rows) for j in range(replicates)}
    return (
        pd.DataFrame(table)
        .round(4)
        .assign(
            y=(rng.logistic(size=rows) < eta).astype(int),
            kind=np.char.add("k", kind.astype(str)),
            gappy=np.where(rng.random(rows) < 0.2, np.nan, X[:, 0] + rng.normal(size=rows)),
            day=np.datetime64("2024-01-01") + order * 365 // rows,
            chosen=(utility == utility.max(1, keepdims=True)).ravel().astype(int),
            group=group,
            item=item,
            visit=order,
            shelf=order // 4,
            stratum=group // 5,
            weight=weight,
        )
    )


def clock():
    return time.process_time() + sum(os.times()[2:4]) if CPU else time.perf_counter()


def best(task, most=5, budget=0.5):
    """The shortest of a few runs, or of one that is longer than the budget."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = clock()
        task()
        times.append(clock() - start)
    return min(times)


def process(*arguments):
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return duration(best(run, most=2))


def prepare(feature, **larger):
    """The table, the formula, and the Python that is timed."""
    sizes = SMALL | larger
    if feature.grows != "replicates":
        sizes["replicates"] = 0
    data, names = generated(**sizes), [f"x{j}" for j in range(sizes["columns"])]
    formula = feature.formula.replace("X", " + ".join(names))
    formula = formula.replace("S", " + ".join(f"s({name})" for name in names))
    if not feature.command:
        return data, formula, f"lk.fit({formula!r}, data, **{feature.options or {}}){feature.then}"
    data.to_csv("data.csv", index=False)
    lk.fit(formula, data).save("model.json")
    return data, formula, f"lk.load('model.json'){feature.then}"


def warm(code, data):
    return best(partial(exec, code, {"lk": lk, "data": data}))


def line(feature):
    data, formula, code = prepare(feature)
    data.to_csv("data.csv", index=False)
    exec(code, {"lk": lk, "data": data})
    small, estimator = warm(code, data), ""
    if feature.estimator:
        inputs = "data.filter(regex='^x|kind')"
        fit = f"lk.LogisticRegression({feature.estimator}).fit({inputs}, data.y).summary()"
        estimator = duration(min(warm(fit, data) for _ in range(2)))
    fresh = process("-c", f"import logitkit as lk; data = 'data.csv'; {code}")
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in (feature.options or {}).items()
    ]
    fit = ["fit", "data.csv", "--formula", formula, *flags, *feature.flags.split()]
    cells = [feature.name, duration(small), estimator, fresh]
    cells.append(process("-m", "logitkit", *(shlex.split(feature.command) or fit)))
    for size in "rows", feature.grows:
        data, _, code = prepare(feature, **{size: 10 * SMALL[size]})
        large = warm(code, data)
        cells += [duration(large), f"{large / small:.1f}x"]
    return f"| {' | '.join(cells)} for {feature.grows} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = [word.lower() for word in sys.argv[1:] if word != "--cpu"] or [""]
    print("Small is", ", ".join(f"{count:,} {name}" for name, count in SMALL.items()), end=".\n\n")
    print(
        "| Feature | Warm | As an estimator | Fresh Python | Command line "
        "| 10x the rows | Growth | 10x as wide | Growth |\n" + "|---" * 9 + "|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for feature in FEATURES:
            if any(word in feature.name.lower() for word in words):
                print(line(feature), flush=True)
