"""Features crossed at random: python tests/crossing.py FIRST_SEED COUNT [SHARE_OF_METHODS]

Each combination has to be refused up front, or else to answer every method with a result or a
refusal, and to keep the invariances below. Any other exception is a fault.
"""

import inspect
import pickle
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from kinds import scores
from matplotlib import pyplot
from numpy.testing import assert_allclose
from test_export import in_database, in_onnx

import logitkit as lk

# The first of each axis is the plain choice. Each is the formula's further terms, and keywords.
AXES = {
    "family": [
        ("", {}),
        ("", {"link": "probit"}),
        ("", {"family": "multinomial"}),
        ("", {"family": "ordinal"}),
        ("", {"family": "ordinal", "link": "cloglog"}),
        ("", {"family": "ordinal", "nonparallel": ["x"]}),
    ],
    "terms": [
        ("", {}),
        *((terms, {}) for terms in ("x:g", "bs(u, df=4)", "ns(u, 3)", "poly(u, 2)", "log(u) * z")),
        *((terms, {}) for terms in ("s(u)", "s(u, by=g)", "te(u, v)", "s(u, monotone='up')")),
        *((terms, {}) for terms in ("(1 | site)", "(1 + x | site)", "(1 | site) + (1 | set)")),
        *((terms, {}) for terms in ("weekday(day) + year(day)", "cut(u, [2, 5])", "bins(u)")),
        *((terms, {}) for terms in ("clip(u, 1, 6)", "I(2 * x)", "text(note)", "rare")),
        ("u + day", {"flexible": True}),
        ("u", {"scorecard": True}),
    ],
    "weights": [
        ("", {}),
        ("", {"weights": "count"}),
        ("", {"sampling_weights": "weight"}),
        ("", {"trials": "trials"}),
        ("", {"offset": "v"}),
        ("", {"prevalence": 0.05}),
    ],
    "design": [
        ("", {}),
        ("", {"cluster": "site"}),
        ("", {"cluster": "site", "correlation": "exchangeable"}),
        ("", {"strata": "set"}),
        ("", {"sampling_weights": "weight", "sampling_strata": "region", "cluster": "site"}),
        (
            "",
            {
                "sampling_weights": "weight",
                "replicate_weights": "rep*",
                "replicate_method": "bootstrap",
            },
        ),
        ("", {"subset": "v > -0.5"}),
        ("", {"se": "hc3"}),
    ],
    "gaps": [
        ("", {}),
        ("m + h", {}),
        ("m + h", {"missing": "impute"}),
        ("m * h", {"missing": "multiple", "imputations": 3}),
        ("m + is_missing(m)", {}),
    ],
    "penalty": [
        ("", {}),
        ("", {"penalty": 0.02}),
        ("", {"penalty": "cv", "l1_ratio": 1, "folds": 2}),
        ("", {"penalty": 0.02, "penalty_groups": "terms"}),
        ("", {"bounds": {"z": (0, None)}}),
        ("", {"method": "firth"}),
    ],
    "validation": [
        ("", {}),
        ("", {"test_size": 0.25}),
        ("", {"validate_by": "day"}),
        ("", {"threshold": "f1", "folds": 2}),
    ],
    "storage": [("", {}), ("", {"memory": 1})],
}
SHARES = {"family": 0.5, "terms": 0.8, "storage": 0.12, "validation": 0.2}
"""How often an axis departs from its plain choice, where that is not 0.3."""
UP_FRONT = lk.OptionError, lk.FormulaError


class Combination(NamedTuple):
    formula: str
    options: dict
    data: pd.DataFrame


def with_outcomes(seed, rows=400):
    """A generated table with a column for every feature, a binary `y` and an ordered `grade`."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "u": rng.uniform(0.5, 8, rows)})
    data["v"], data["z"] = rng.normal(0, 0.5, rows), rng.integers(2, size=rows)
    data["g"] = rng.choice(["a", "b's", "c <d>"], rows)
    data["site"], data["set"] = np.arange(rows) // 10, np.arange(rows) % 50
    data["region"] = data.site % 4
    data["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")
    data["count"], data["weight"] = rng.integers(1, 4, rows), rng.uniform(5, 30, rows)
    data["note"] = [" ".join(rng.choice(["red", "green", "blue", "big"], 2)) for _ in range(rows)]
    data["m"] = pd.Series(rng.normal(size=rows)).mask(rng.random(rows) < 0.1)
    data["h"] = pd.Series(rng.choice(["p", "q"], rows)).mask(rng.random(rows) < 0.1)
    for number in range(20):
        data[f"rep{number}"] = data.weight * rng.exponential(size=rows)
    latent = data.x - 0.6 * data.z + (data.g == "a") + np.sin(data.u)
    latent += rng.normal(0, 0.7, rows)[data.site] + rng.logistic(size=rows)
    return data.assign(y=np.digitize(latent, [0]), grade=np.digitize(latent, [-1, 0.3, 1.5]))


def combination(seed):
    rng = np.random.default_rng(seed)
    terms, options = ["x", "z", "g"], {}
    for axis, choices in AXES.items():
        departs = rng.random() < SHARES.get(axis, 0.3)
        more, keywords = choices[departs * rng.integers(1, len(choices))]
        terms, options = [*terms, *filter(None, [more])], options | keywords
    data = with_outcomes(seed)
    if "family" in options:
        data["y"] = data.grade
    data["rare"] = ((data.y == data.y.max()) & (data.index % 20 == 0)).astype(int)
    if options.get("family") == "multinomial" and "prevalence" in options:
        options["prevalence"] = {1: 0.1, 2: 0.1, 3: 0.1}
    if "trials" in options:
        data["trials"] = data["count"] + 3
    return Combination(f"y ~ {' + '.join(terms)}", options, data)


def fitted(formula, options, data, folder):
    if "memory" in options:
        data.to_parquet(folder / "rows.parquet")
        return lk.fit(formula, folder / "rows.parquet", **options)
    return lk.fit(formula, data, **options)


def members(owner, given):
    """Each public property, and each method as a call that has the arguments it needs."""
    for name, member in inspect.getmembers(type(owner)):
        if name[0] == "_" or name == "plot":
            continue
        if not inspect.isfunction(member):
            yield name, lambda name=name: getattr(owner, name)
            continue
        _, *parameters = inspect.signature(member).parameters.values()
        needed = [
            each.name
            for each in parameters
            if each.default is each.empty and each.kind is not each.VAR_KEYWORD
        ]
        keywords = {key: given[key] for key in needed} | given.get(f"{name}()", {})
        yield name, lambda member=member, keywords=keywords: member(owner, **keywords)


def questions(model, data, folder):
    data.to_csv(folder / "new.csv", index=False)
    given = {"data": data, "at": "x", "contrasts": "x - z", "threshold": 0.3}
    given |= {
        "by": "g",
        "factor": "g",
        "variable": "u",
        "term": "g",
        "numerator": "x",
        "denominator": "z",
    }
    given |= {"path": folder / "out", "source": folder / "new.csv"}
    given |= {"predict_file()": {"output": folder / "scored.csv", "reasons": 2}}
    given |= {"bootstrap()": {"samples": 2}, "cross_validate()": {"folds": 2}}
    given |= {"effect()": {"x": "x"}, "curve()": {"x": "x"}, "boundary()": {"x": "x", "y": "z"}}
    yield from members(model, given)
    yield from ((f"plot.{name}", ask) for name, ask in members(model.plot, given))


def invariances(model, case, folder):
    formula, options, data = case
    new = data.dropna().query("v > -0.5")[:40]
    expected = scores(model, new)
    assert np.isfinite(expected).all()
    if expected.shape[1] > 1:
        assert_allclose(expected.sum(1), 1)
        yield (
            "a row alone",
            lambda: assert_allclose(model.predict_proba(new.iloc[7]), expected[[7]], atol=1e-12),
        )

    def kept(copy):
        assert_allclose(scores(copy, new), expected, atol=1e-12)
        assert_allclose(copy.se, model.se, rtol=1e-9)
        assert str(copy.summary()) == str(model.summary())

    def saved():
        model.save(folder / "model.json")
        kept(lk.load(folder / "model.json"))

    def exported(run):
        # The newest Python may lack onnxruntime.
        with suppress(lk.ExportError, pytest.skip.Exception):
            assert_allclose(run()[0], expected, atol=1e-6 if "|" in formula else 1e-9)

    def refitted(rows, keywords):
        other = fitted(formula, keywords, rows, Path(tempfile.mkdtemp(dir=folder)))
        assert_allclose(scores(other, new), expected, atol=2e-4)
        assert_allclose(other.se, model.se, rtol=5e-3)

    yield "saved", saved
    yield "pickled", lambda: kept(pickle.loads(pickle.dumps(model)))
    plain = new.assign(day=new.day.astype(str))
    yield "SQL", lambda: exported(lambda: in_database("duckdb", model, plain))
    yield "ONNX", lambda: exported(lambda: in_onnx(model, plain))
    at_random = (
        options.keys() & {"test_size", "folds", "flexible", "imputations"} or model.separated
    )
    if not at_random:
        yield "rows in another order", lambda: refitted(data[::-1], options)
    if "memory" in options and not at_random:
        in_memory = {key: value for key, value in options.items() if key != "memory"}
        yield "in memory", lambda: refitted(data, in_memory)


def cross(seed, share=1.0):
    """How the combination ended, and its faults. Only this `share` of the questions is asked."""
    case, faults, rng = combination(seed), [], np.random.default_rng(seed)
    before = case.data.copy()

    def attempt(name, call, allowed=()):
        try:
            return call()
        except allowed:
            return None
        except Exception:
            faults.append(
                f"{seed} {case.formula} {case.options} {name}\n{traceback.format_exc(-2)}"
            )
        finally:
            pyplot.close("all")

    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.simplefilter("error")
        for category in vars(lk.errors).values():
            if inspect.isclass(category) and issubclass(category, Warning):
                warnings.simplefilter("ignore", category)
        folder = Path(name)
        model = attempt("fit", lambda: fitted(*case, folder), (*UP_FRONT, lk.SeparationError))
        if model is None:
            return "refused", faults
        for name, check in attempt("predict", lambda: list(invariances(model, case, folder))) or ():
            attempt(name, check)
        for name, ask in questions(model, case.data.query("v > -0.5"), folder):
            if rng.random() < share:
                attempt(name, lambda ask=ask: str(ask()), lk.LogitkitError)
    attempt("the caller's data", lambda: pd.testing.assert_frame_equal(case.data, before))
    return "fitted", faults


if __name__ == "__main__":
    first, count, share = *map(int, sys.argv[1:3]), float([*sys.argv, 1][3])
    ends = Counter()
    for seed in range(first, first + count):
        end, faults = cross(seed, share)
        ends["with faults" if faults else end] += 1
        print(*faults, sep="\n", end="", flush=True)
    print(dict(ends))
