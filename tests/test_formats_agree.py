"""A generated table with awkward names, labels and magnitudes is one table in every format."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import logitkit as lk

ROWS = 240
NAMES = [
    "1", "2024", "class", "Monthly Fee", "Fee", "a:b", "x^2", "größe", "年齢", "net (%)", "a;b",
    "a,b", 'the "best"', "it's", "back`tick", "C(x)", "-x", "a.b", "TRUE", "linear_predictor",
]  # fmt: skip
LABELS = [
    ["north", "south", "east"],
    ["None", "Low", "High"],
    ["008.5", "8.5", "250.00"],
    ["01234", "02139", "90210"],
    ["1.1", "1.10", "3.12"],
    ["a;b", "c,d", 'say "hi"'],
    ["0-9", "10-19", "20+"],
    ["é", "ß", "日本"],
    ["two\nlines", "tab\there", "plain"],
    ["1,3", "1,2,4", "2"],
    ["NA", "EU", "APAC"],
    ["2023-01-15", "soon", "never"],
]
NUMBERS = [
    lambda x: x,
    lambda x: x * 1e-9,
    lambda x: x * 1e12,
    lambda x: (2 + x / 4).round(3),
    lambda x: (5000 + 2000 * x).round().astype(int),
    lambda x: (1e6 + x).round(2),
    lambda x: (x > 0).astype(int),
    lambda x: x > 0.3,
    lambda x: np.where(np.arange(len(x)) % 17 == 3, np.nan, x.round(1)),
]
OUTCOMES = [[0, 1], [False, True], ["no", "yes"], ["bad", "good"], ["car", "bus", "on foot"]]


def json_lines(data, path):
    rows = data.astype(object).where(data.notna(), None).to_dict("records")
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


SAVERS = {
    "commas.csv": lambda data, path: data.to_csv(path, index=False),
    "semicolons.csv": lambda data, path: data.to_csv(
        path, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "tabs.txt": lambda data, path: data.to_csv(path, index=False, sep="\t"),
    "table.xlsx": lambda data, path: data.to_excel(path, index=False, engine="openpyxl"),
    "table.parquet": lambda data, path: data.to_parquet(path),
    "table.arrow": lambda data, path: data.to_feather(path),
    "table.jsonl": json_lines,
}
UNTYPED = ["commas.csv", "semicolons.csv", "tabs.txt"]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    outcome, *names = draw(st.lists(st.sampled_from(NAMES), min_size=3, max_size=5, unique=True))
    columns, latent = {}, rng.logistic(size=ROWS)
    for name in names:
        x = rng.normal(size=ROWS)
        kind = draw(st.sampled_from(LABELS + NUMBERS))
        columns[name] = kind(x) if callable(kind) else np.take(kind, np.digitize(x, [-0.5, 0.5]))
        latent += x / 3
    classes = draw(st.sampled_from(OUTCOMES))
    columns[outcome] = np.take(classes, np.digitize(latent, [0, 1.2][: len(classes) - 1]))
    return pd.DataFrame(columns), "`{}` ~ .".format(outcome.replace("`", "``"))


def what_types_would_say(data):
    """In a text file, NA is missing and 1.10 is a number unless options say otherwise."""
    versions = [name for name in data if data[name].eq("1.10").any()]
    return {"categorical": versions} | ({"na_values": [""]} if data.eq("NA").any().any() else {})


def unless_ambiguous(read, name):
    """The result, or None after a refusal of a text file that names the option to settle it."""
    try:
        return read()
    except lk.DataError as error:
        if name in UNTYPED and re.search("decimal|quote=|separator=", str(error)):
            return None
        raise


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(tables())
@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_frames_model_and_scores(name, tmp_path, table):
    data, formula = table
    expected = lk.fit(formula, data)
    assert not expected.left_out
    SAVERS[name](data, path := tmp_path / name)
    options = what_types_would_say(data) if name in UNTYPED else {}
    model = unless_ambiguous(lambda: lk.fit(formula, path, **options), name)
    assume(model is not None)
    assert model.coef.index.equals(expected.coef.index)
    assert (model.n, model.classes) == (expected.n, expected.classes)
    assert_allclose((model.coef - expected.coef) / expected.se, 0, atol=1e-5)

    complete = data.dropna()
    scores = expected.predict_proba(complete)
    SAVERS[name](complete, path)
    assert_allclose(model.predict_proba(path), scores, atol=1e-6)
    assert_allclose(model.predict_proba(complete), scores, atol=1e-6)
    for row in 0, 7, 100:
        SAVERS[name](complete[row : row + 1], path)
        alone = unless_ambiguous(lambda: model.predict_proba(path), name)
        assert_allclose(scores[row] if alone is None else alone[0], scores[row], atol=1e-6)
