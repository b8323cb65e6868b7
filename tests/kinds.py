"""One model of every kind, on generated data."""

import warnings
from functools import cache

import numpy as np
from surveys import survey

import logitkit as lk

WORDS = np.array(["red", "green", "blue", "small", "large"])


def table(family="binary", rows=120, seed=0):
    data = survey(family, rows, seed)
    words = [" ".join(WORDS[[y, 2 + z, w]]) for y, z, w in zip(data.y, data.z, data.w, strict=True)]
    gaps = {"m": data.x.where(data.c % 7 > 0), "h": data.g.where(data.c % 5 > 0)}
    return data.assign(note=words, o=data.w / 7, top=data.y * data.z, **gaps)


FORMULAS = {
    "binary": ("binary", "y ~ x * g + C(w)", {"offset": "o", "cluster": "c", "threshold": "f1"}),
    "learned": (
        "binary",
        "I(y > 0) ~ bs(x, df=4) + poly(w, 2) + cc(c, df=3, constraints='center') + "
        "scale(o):I(g == 'b')",
        {"link": "probit"},
    ),
    "multinomial": ("multinomial", "y ~ x + g", {"sampling_weights": "w"}),
    "ordinal": ("ordinal", "y ~ x + g", {"link": "cloglog", "weights": "w"}),
    "partial": ("ordinal", "y ~ x + z + g", {"nonparallel": ["z", "x"]}),
    "firth": ("binary", "y ~ x + top", {}),
    "conditional": ("binary", "y ~ x + g", {"strata": "c"}),
    "grouped": ("binary", "y ~ x + z + I(2 * z)", {"trials": "w", "prevalence": 0.02}),
    "lasso": ("multinomial", "y ~ x + g + z", {"penalty": "cv", "l1_ratio": 1}),
    "imputed": ("binary", "y ~ m + h * z + C(w)", {"missing": "impute"}),
    "text": ("binary", "y ~ text(note) + x", {"C": 1}),
}
ESTIMATORS = {
    "LogisticRegression": ("multinomial", ["x", "g"], {"C": np.inf}),
    "LogisticRegressionCV": ("binary", ["x", "z"], {"Cs": [0.1, 1], "class_weight": {0: 2}}),
    "OrdinalRegression": ("ordinal", None, {"C": 1, "bounds": (0, None)}),
}
KINDS = [*FORMULAS, *ESTIMATORS]


def rows(kind, seed=1):
    """What a model of that kind predicts from."""
    if kind in FORMULAS:
        return table(FORMULAS[kind][0], seed=seed)
    family, columns, _ = ESTIMATORS[kind]
    data = table(family, seed=seed)
    return data[columns] if columns else data[["x", "z"]].to_numpy()


@cache
def fitted(kind):
    if kind in ESTIMATORS:
        family, _, options = ESTIMATORS[kind]
        return getattr(lk, kind)(**options).fit(rows(kind, seed=0), table(family).y)
    family, formula, options = FORMULAS[kind]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lk.SeparationWarning)
        return lk.fit(formula, table(family), family=family, **options)


def scores(model, data):
    conditional = model.summary().to_dict()["n_strata"]
    return model.predict_linear(data)[:, None] if conditional else model.predict_proba(data)
