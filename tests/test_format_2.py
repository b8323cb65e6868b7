"""Format 2 is final: every release opens these files, which are never written again.

A new kind of model, term or section needs a new file. List it here, and run
`python tests/test_format_2.py`, which writes those that are missing from generated rows.
"""

import json
import pkgutil
import warnings
from importlib import import_module
from pathlib import Path

import kinds
import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import scores
from numpy.testing import assert_allclose
from test_saving import FORMAT_1, damage, signed

import logitkit as lk
from logitkit import notes
from logitkit.formula.functions import FUNCTIONS
from logitkit.model_file import schema
from logitkit.model_file.plain_data import loaded_matrix

FOLDER = Path(__file__).parent / "format_2"
SURVEY = {"sampling_weights": "weight", "sampling_strata": "region", "cluster": "site"}
REPLICATES = {"sampling_weights": "weight", "replicate_weights": "rep*", "replicate_method": "sdr"}
KINDS = {
    "mixed": ("y ~ x + g + (1 | site)", {}),
    "slopes": ("grade ~ x + (1 + x | site) + (1 | region)", {"family": "ordinal"}),
    "smooth": ("y ~ s(u, k=5, by=z) + te(x, v, k=3) + g", {"categorical": "z"}),
    "gee": ("y ~ x + g", {"cluster": "site", "correlation": "exchangeable"}),
    "flexible": ("y ~ x + u + g + m + day + note", {"flexible": True}),
    "functions": ("y ~ weekday(day) + cut(u, [2, 5]) + clip(x, -1, 1) + is_missing(m)", {}),
    "spellings": ("y ~ ns(u, 2) + rcs(x, 3) + relevel(g, 'a') + offset(log(u))", {}),
    "scorecard": ("y ~ x + u + g + m", {"scorecard": True}),
    "bins": ("y ~ bins(x) + z", {}),
    "survey": ("y ~ x + g", SURVEY | {"subset": "u > 1"}),
    "replicates": ("grade ~ x + z", REPLICATES | {"family": "multinomial"}),
    "multiple": ("y ~ x + m * h", {"missing": "multiple", "imputations": 3}),
    "choices": ("y ~ x + g", {"strata": "site", "cluster": "region"}),
    "group_lasso": ("y ~ x + g + z", {"penalty": 0.02, "penalty_groups": "terms"}),
    "firth": ("y ~ x + top", {}),
    "prior": ("y ~ x + top + (1 | site)", {}),
    "partial": ("grade ~ x + z", {"family": "ordinal", "link": "cloglog", "nonparallel": ["z"]}),
    "nonproportional": ("grade ~ x + I((grade == 1) * v)", {"family": "ordinal"}),
    "tuned": ("y ~ x + g", {"penalty": "cv", "l1_ratio": 1, "threshold": "f1", "folds": 2}),
    "imputed": ("y ~ m + h + text(note)", {"missing": "impute", "C": 1}),
    "trials": ("y ~ x + z + I(2 * z)", {"trials": "count", "se": "quasi", "prevalence": 0.1}),
    "lone_cluster": ("y ~ x + I(site == 0)", {"cluster": "site", "link": "probit"}),
    "ar1": ("y ~ x", {"cluster": "set", "correlation": "ar1", "time": "site"}),
    "clustered_imputations": ("y ~ m", {"missing": "multiple", "imputations": 2, "cluster": "set"}),
    "bases": ("(grade > 1) ~ bs(x, df=4) + cr(v, df=3) + cc(u, df=3) + poly(weight, 2) - 1", {}),
    "transforms": (
        "y ~ scale(x) * center(v) + as.numeric(g) + C(z) + factor(count) + as.factor(region) + "
        "I(g == 'a'):u + woe(weight, special=[5]) + bins(h)",
        {},
    ),
    "dates": ("y ~ year(day) + month(day) + yearday(day) + I(hour(moment) > 11)", {}),
    "curves": ("y ~ s(x, k=4, monotone='up') + s(u, k=5, period=6) + s(far, k=4) + (1 | set)", {}),
    "nested": ("y ~ x + (x || region/z)", {}),
    "random_classes": ("grade ~ x + (1 | site)", {"family": "multinomial"}),
    "tables": ("y ~ .", {"flexible": True}),
    "date_pair": ("y ~ day + z", {"flexible": True}),
    "special": ("y ~ bins(count, special=[3]) + x", {"scorecard": True}),
    "stand_ins": ("y ~ x + twin + z", {}),
    "labelled": ("y ~ .", {"na_values": {"amount": [-9]}}),
    "anonymous": ("y ~ x + (1 | site)", {}),
    "recalibrated": ("y ~ x + g", {"scorecard": True}),
}
ESTIMATORS = {
    "LogisticRegression": ("grade", {"C": np.inf, "class_weight": {0: 2}}),
    "LogisticRegressionCV": ("y", {"Cs": [0.1, 1], "cv": 2}),
    "OrdinalRegression": ("grade", {"C": 1, "bounds": (0, None)}),
    "LogisticRegression_groups": ("y", {"C": 0.1, "l1_ratio": 1, "penalty_groups": {"g": "g"}}),
}
FILES = [*KINDS, *ESTIMATORS, "migrated"]


def expected(kind):
    known = json.loads((FOLDER / "expected.json").read_text("utf-8"))
    return pd.DataFrame(known[kind].get("rows", known["rows"])), known[kind]


def content_of(path):
    return json.loads(path.read_text("utf-8"))["model"]


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@pytest.mark.parametrize("kind", FILES)
def test_it_still_opens_whole(kind, tmp_path):
    (rows, known), model = expected(kind), lk.load(FOLDER / f"{kind}.json")
    assert_allclose(scores(model, rows), np.array(known["scores"], float), rtol=1e-10)
    assert_allclose(model.summary().table, np.array(known["table"], float), rtol=1e-10)
    model.save(tmp_path / "again.json")
    assert is_within(content_of(FOLDER / f"{kind}.json"), content_of(tmp_path / "again.json"))


def is_within(old, new):
    """Whether nothing is lost or changed. A later release may add keys."""
    if isinstance(old, dict) and old.keys() == {"pairs"} == new.keys():  # a dict with any keys
        old, new = ({json.dumps(key): value for key, value in each["pairs"]} for each in (old, new))
    if isinstance(old, dict):
        return all(key in new and is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def parts_of(value):
    """A saved model's sections, at any depth."""
    if isinstance(value, msgspec.Struct):
        yield value
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from parts_of(each)


def types_of(node):
    """The same for the schema."""
    if isinstance(node, msgspec.inspect.StructType):
        yield node.cls
    for each in getattr(node, "fields", ()):
        yield from types_of(each.type)
    for name in "type", "types", "item_type", "item_types", "value_type":
        inner = getattr(node, name, ())
        for each in inner if isinstance(inner, tuple) else [inner]:
            yield from types_of(each)


def test_the_files_hold_every_section_field_and_function():
    contents = [content_of(FOLDER / f"{kind}.json") for kind in FILES]
    parts = [
        *parts_of([msgspec.convert(c, schema.Model, dec_hook=loaded_matrix) for c in contents])
    ]
    sections = set(types_of(msgspec.inspect.type_info(schema.Model)))
    assert sections == set(map(type, parts))
    unused = []
    for section in sections:
        instances = [part for part in parts if isinstance(part, section)]
        inherited = getattr(section.__base__, "__struct_fields__", ())
        for name in set(section.__struct_fields__).difference(inherited):
            values = (getattr(each, name) for each in instances)
            if not any(isinstance(value, np.ndarray) or value for value in values):
                unused.append((section.__name__, name))
    assert not unused
    calls = {call.split("(")[0] for each in contents for call in each["design"]["learned"]}
    assert {name for name, function in FUNCTIONS.items() if function.learns} <= calls


def test_the_kinds_of_saved_notes_keep_their_names():
    for module in pkgutil.iter_modules(notes.__path__):
        import_module(f"{notes.__name__}.{module.name}")
    known = [notes.Note]
    for kind in known:
        known += kind.__subclasses__()
    fits = (content_of(FOLDER / f"{kind}.json")["fit"] for kind in FILES)
    saved = {kind for fit in fits for kind, _ in (*fit["warnings"], *fit["notes"]) if kind}
    assert saved <= {kind.__name__ for kind in known}
    assert "Separation" in saved


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(FILES), st.randoms(use_true_random=False))
def test_any_edit_under_a_fresh_checksum_loads_or_is_refused(tmp_path, kind, random):
    content, rows = json.loads((FOLDER / f"{kind}.json").read_text()), expected(kind)[0]
    damage(content, random)
    try:
        model = lk.load(signed(content, tmp_path / "model.json"))
        assert str(model.summary())
        assert len(scores(model, rows)) == len(rows)
        assert "SELECT" in model.to_sql()
    except lk.LogitkitError as error:
        assert str(error).endswith(".")  # noqa: PT017


def generated(kind):
    from crossing import with_outcomes

    data, rng = with_outcomes(0), np.random.default_rng(0)
    by_group = sum(rng.normal(size=50)[data[name]] for name in ("site", "set", "region"))
    data["y"] = (data.x + np.sin(data.u) + by_group + rng.logistic(size=400) > 0).astype(int)
    data["moment"] = (data.day + pd.to_timedelta(data.set, "h")).astype(str)
    data["day"], data["top"] = data.day.astype(str), data.y * (data.index % 20 == 0)
    data["far"] = data.v.mask(data.index == 0, 1e6)
    data["twin"] = data.x + 0.2 * data.v
    if kind == "random_classes":
        data["grade"] = np.digitize(by_group + rng.logistic(size=400), [-1, 1])
    if kind == "special":
        data["count"] = np.minimum(data["count"] + data.y, 3)
    if kind == "date_pair":
        data["y"] = data.z ^ (data.day > "2022-03") ^ (rng.random(len(data)) < 0.1)
    if kind == "labelled":
        amounts = [f"${1000 * x:,.0f}" if x > 1 else "-9" for x in data.u]
        answers = rng.choice(["yes", "Yes", "no"], len(data))
        data = data[["y", "x"]].assign(amount=amounts, answer=answers, constant=1)
        data.attrs["variable_labels"] = {"x": "A generated number"}
    if kind == "tables":
        a, b, dose, day = rng.integers([2, 9, 80, 4], size=(3000, 4)).T
        word = rng.choice(["good", "bad"], 3000)
        texts = [f"a {each} day {number}th" for each, number in zip(word, b * dose, strict=True)]
        latent = 3 * (a == (b > 4)) + dose / 30 + 2 * (word == "bad") + 2 * (day == 1) - 4
        data = pd.DataFrame({"a": a, "b": b, "dose": [f"<{x}" for x in dose], "note": texts})
        data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 40, "D")
        data["y"] = (latent + rng.logistic(size=3000) > 0).astype(int)
    return data


def new_model(kind):
    """A model of that kind, and any rows of its own."""
    data = generated(kind)
    if kind == "migrated":
        return lk.load(FORMAT_1 / "imputed.json"), kinds.rows("imputed")[:20]
    if kind in ESTIMATORS:
        outcome, options = ESTIMATORS[kind]
        inputs = data[["x", "g"]]
        estimator = getattr(lk, kind.partition("_")[0])(**options)
        return estimator.fit(inputs, data[outcome]), inputs[:20]
    model = lk.fit(KINDS[kind][0], data, **KINDS[kind][1])
    if kind == "anonymous":
        model = model.without_groups()
    if kind == "recalibrated":
        model = model.recalibrate(data[:200], slope=True)
    scorer = model._fitted.scorer
    return model, data[[*scorer.sources(), *scorer.offset_columns]][:20]


def write_new_kinds():
    known = json.loads((path := FOLDER / "expected.json").read_text())
    for kind in (kind for kind in FILES if kind not in known):
        model, rows = new_model(kind)
        model.save(FOLDER / f"{kind}.json")
        known[kind] = {
            "rows": rows.to_dict("list"),
            "scores": scores(model, rows).tolist(),
            "table": model.summary().table.to_numpy().tolist(),
        }
    path.write_text(json.dumps(known, default=str).replace("NaN", "null") + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_new_kinds()
