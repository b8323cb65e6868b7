"""A generated table, and the forms in which people save it."""

import numpy as np
from surveys import survey

import logitkit as lk

DATA = survey(rows=400).drop(columns="c").assign(x=lambda d: d.x.round(3))


CLEAN = lk.fit("y ~ .", DATA)


RNG = np.random.default_rng(1)


def csv(data, **options):
    return lambda path: data.to_csv(path, **{"index": False} | options)


TYPED = ["frame", "polars", "pyarrow", "xlsx", "parquet", "arrow", "jsonl"]


def text(data, **options):
    return data.to_csv(**{"index": False, "lineterminator": "\n"} | options)


WORDS = DATA.assign(y=DATA.y.map({0: "no", 1: "yes"}))
