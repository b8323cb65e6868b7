"""A file of each kind that format 2 added. Those files are never written again."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import scores
from numpy.testing import assert_allclose
from test_saving import damage, signed

import logitkit as lk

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
}


def expected(kind):
    known = json.loads((FOLDER / "expected.json").read_text("utf-8"))
    return pd.DataFrame(known["rows"]), known[kind]


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_it_still_opens_whole(kind):
    (rows, known), model = expected(kind), lk.load(FOLDER / f"{kind}.json")
    assert_allclose(scores(model, rows), np.array(known["scores"], float), rtol=1e-10)
    assert_allclose(model.summary().table, np.array(known["table"], float), rtol=1e-10)


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(KINDS)), st.randoms(use_true_random=False))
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


def write_new_kinds():
    """Add the kinds that have no file yet: python tests/test_format_2.py"""
    from crossing import with_outcomes

    data, path = with_outcomes(0), FOLDER / "expected.json"
    data["day"] = data.day.astype(str)
    rows = data.filter(regex="^(?!rep)")[:20]
    known = json.loads(path.read_text()) if path.exists() else {"rows": rows.to_dict("list")}
    for kind in (kind for kind in KINDS if kind not in known):
        model = lk.fit(KINDS[kind][0], data, **KINDS[kind][1])
        model.save(FOLDER / f"{kind}.json")
        table = model.summary().table.to_numpy().tolist()
        known[kind] = {"scores": scores(model, rows).tolist(), "table": table}
    path.write_text(json.dumps(known).replace("NaN", "null") + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", lk.MissingDataWarning)
    write_new_kinds()
