"""Model files."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kinds import ESTIMATORS, KINDS, fitted, rows, scores, table
from numpy.testing import assert_allclose, assert_array_equal

import logitkit as lk
from logitkit.model_file.envelope import checksum

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_saved_one(kind, tmp_path):
    model, data = fitted(kind), rows(kind)
    model.save(first := tmp_path / "first.json")
    loaded = lk.load(first)
    assert type(loaded) is type(model)
    assert_array_equal(scores(loaded, data), scores(model, data))
    assert str(loaded.summary()) == str(model.summary())
    assert loaded.summary().to_dict() == model.summary().to_dict()
    if kind != "conditional":
        assert_array_equal(loaded.predict(data), model.predict(data))
        if model.summary().to_dict()["se"]:
            assert loaded.predict_intervals(data).equals(model.predict_intervals(data))
    if kind in ESTIMATORS:
        assert loaded.get_params() == model.get_params()
    loaded.save(second := tmp_path / "second.json")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_still_opens_whole(kind):
    """These files are never written again."""
    expected = json.loads((FORMAT_1 / "expected.json").read_text("utf-8"))[kind]
    model, data = lk.load(FORMAT_1 / f"{kind}.json"), expected["rows"]
    data = pd.DataFrame(data) if isinstance(data, dict) else np.array(data)
    assert_allclose(scores(model, data), expected["scores"], rtol=1e-12, atol=1e-15)
    assert_allclose(model.summary().table, np.array(expected["table"], float), rtol=1e-12)


def test_a_file_holds_no_rows_and_predicts_in_a_new_process(tmp_path):
    data = table(rows=5000).assign(secret=[f"patient {i}" for i in range(5000)])
    model = lk.fit("y ~ . - note - m - h - top - o", data)
    model.save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    summaries = [content["model"].pop(key) for key in ("baseline", "ranking")]
    assert len(json.dumps(content, indent=1)) < 6000
    assert len(json.dumps(summaries)) < 2000
    assert "patient" not in path.read_text()
    data[:3].to_csv(tmp_path / "new.csv")
    code = "import logitkit as lk; print(lk.load('model.json').predict_proba('new.csv').tolist())"
    out = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert_allclose(json.loads(out), model.predict_proba(data[:3]), rtol=1e-14)


@pytest.mark.filterwarnings("ignore::logitkit.LeakageWarning")
def test_notes_on_spelling_quote_no_free_text(tmp_path):
    data = table().assign(secret=[f"Patient {i // 2}" + "." * (i % 2) for i in range(120)])
    data.loc[:1, "note"] = "Meet me at noon", "meet me at noon."
    data.to_csv(tmp_path / "table.csv", index=False)
    model = lk.fit("y ~ . - note - secret - top + text(note)", tmp_path / "table.csv", C=1)
    model.save(path := tmp_path / "model.json")
    assert "atient" not in path.read_text()
    assert "at noon" not in path.read_text()


def test_levels_that_json_lacks_are_still_matched(tmp_path):
    data = table().assign(band=lambda d: pd.cut(d.x, [-9, 0, 9]), y=lambda d: d.y > 0)
    (model := lk.fit("y ~ band + C(o) + as.numeric(band):z", data)).save(tmp_path / "model.json")
    assert_array_equal(
        lk.load(tmp_path / "model.json").predict_proba(data), model.predict_proba(data)
    )


def test_an_infinite_level_is_still_matched(tmp_path):
    (model := lk.fit("y ~ C(log(z))", data := table())).save(tmp_path / "model.json")
    loaded = lk.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(data), model.predict_proba(data))
    assert '"None"' not in loaded.to_sql()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "cut off"),
        (lambda text: "", "not a logitkit model"),
        (lambda text: '{"a": 1}', "not a logitkit model"),
        (lambda text: "{" + '"a":[' * 10**5, "cut off"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer model format 3"),
        (lambda text: text.replace('"logit"', '"probit"'), "edited"),
    ],
)
def test_a_bad_file_gets_one_clear_message(change, message, tmp_path, run):
    (path := tmp_path / "model.json").write_text(change((FORMAT_1 / "binary.json").read_text()))
    status, out, err = run("export", path, "--to", "sql")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_spacing_is_no_edit(tmp_path):
    content = json.loads((FORMAT_1 / "imputed.json").read_text())
    (path := tmp_path / "model.json").write_text(json.dumps(content, sort_keys=True))
    assert lk.load(path).coef.equals(lk.load(FORMAT_1 / "imputed.json").coef)


def signed(content, path):
    path.write_text(json.dumps(content | {"sha256": checksum(content["model"])}))
    return path


@pytest.mark.parametrize(("release", "cure"), [("10.0.0", "Upgrade"), ("0.1.0", "Save the model")])
def test_an_unknown_tag_from_a_later_release_asks_for_an_upgrade(release, cure, tmp_path):
    fitted("binary").save(path := tmp_path / "model.json")
    content = json.loads(path.read_text()) | {"written_by": release}
    assert lk.load(signed(content, path)).coef.equals(fitted("binary").coef)
    content["model"]["estimates"]["covariance"]["type"] = "jackknife"
    with pytest.raises(lk.ModelFileError, match=f"jackknife.*{cure}"):
        lk.load(signed(content, path))


def test_an_expression_in_a_file_is_never_run(tmp_path):
    code = f"I(open({str(tmp_path / 'mark')!r}, 'w'))"
    content = json.loads((FORMAT_1 / "learned.json").read_text())
    content["model"]["design"]["variables"][0]["name"] = code
    with pytest.raises(lk.ModelFileError, match="cannot call open"):
        lk.load(signed(content, tmp_path / "model.json"))
    assert not (tmp_path / "mark").exists()


STRAYS = [None, True, -1, 0, 1, 3, 10**30, 0.5, -1e300, "", "x", "bs(x, df=9)", [], [1], [[]], {}]


def damage(content, random):
    """Delete or replace one part of a file's model."""
    parent, key = content, "model"
    while isinstance(own := parent[key], dict | list) and own and random.random() < 0.9:
        parent, key = own, random.choice(list(own) if isinstance(own, dict) else range(len(own)))
    if random.random() < 0.2 and parent is not content:
        del parent[key]
    else:
        parent[key] = random.choice(STRAYS)


@pytest.mark.filterwarnings("ignore::logitkit.MissingDataWarning")
@settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(KINDS), st.randoms(use_true_random=False))
def test_any_edit_under_a_fresh_checksum_loads_or_is_refused(tmp_path, kind, random):
    content = json.loads((FORMAT_1 / f"{kind}.json").read_text())
    damage(content, random)
    try:
        model = lk.load(signed(content, tmp_path / "model.json"))
        assert "Log-likelihood" in str(model.summary())
        assert len(scores(model, rows(kind))) == 120
        assert "SELECT" in model.to_sql()
    except lk.LogitkitError as error:
        assert str(error).endswith(".")  # noqa: PT017


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_skops_needs_to_trust_only_the_estimators_own_class(kind):
    from skops import io

    model, content = fitted(kind), io.dumps(fitted(kind))
    trusted = io.get_untrusted_types(data=content)
    assert trusted == [f"{type(model).__module__}.{kind}"]
    loaded = io.loads(content, trusted=trusted)
    assert_array_equal(loaded.predict_proba(rows(kind)), model.predict_proba(rows(kind)))
    assert str(loaded.summary()) == str(model.summary())
