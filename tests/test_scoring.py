"""Scoring files, unseen levels and imputation."""

import io
import os
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from kinds import fitted, rows, table
from numpy.testing import assert_allclose
from surveys import survey

import logitkit as lk

NEW = "id,G,x,w\n007,a,1,1\n2,new,1,1\n3,b,,1\n4,b,oops,1\n,,,\n6,c,2,-1\n7, C ,1e3,2\n"
COMMAND = [sys.executable, "-m", "logitkit"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lk.fit("y ~ x + g + log(w)", survey()).save("model.json")
    Path("new.csv").write_text(NEW)
    return tmp_path


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_every_row_keeps_its_place_and_says_why(files, run, output):
    status, out, err = run("predict", "model.json", "new.csv", "-o", output)
    assert (status, out) == (0, "")
    assert "5 of 7 rows could not be scored" in err
    read = {"parquet": pd.read_parquet, "xlsx": partial(pd.read_excel, engine="openpyxl")}.get(
        output[4:], pd.read_csv
    )
    scored = read(output) if "parquet" in output else read(output, dtype={"id": str})
    assert scored.id[0] == "007"
    assert scored.x[3] == "oops"
    assert scored.problem.fillna("").tolist() == [
        "",
        "g has the unseen level 'new'",
        "x is missing",
        "Column 'x' must hold numbers, but has 'oops'",
        "x is missing",
        "log(w) is not a number (NaN)",
        "",
    ]
    expected = lk.load("model.json").predict_proba({"g": ["a", "c"], "x": [1, 1e3], "w": [1, 2]})
    assert_allclose(scored[["probability_0", "probability_1"]].dropna(), expected, rtol=1e-14)
    assert scored.prediction.dropna().tolist() == [1, 1]


def test_a_file_of_faults_alone_is_still_written(files, run):
    Path("new.csv").write_text("g,x,w\nq,1,1\na,,1\n")
    out = run("predict", "model.json", "new.csv", "--reasons")[1]
    assert pd.read_csv(io.StringIO(out)).problem.notna().tolist() == [True, True]


def test_unseen_levels_follow_the_policy():
    data = survey("multinomial")
    model = lk.fit("y ~ x * g + C(z):g", data, family="multinomial", weights="w")
    known = model.predict_linear({"x": 2, "g": list("abc"), "z": 1})
    new, shares = {"x": [2, 2], "g": ["q", "c"], "z": 1}, data.groupby("g").w.sum() / data.w.sum()
    assert_allclose(model.predict_linear(new, unseen="average"), [shares @ known, known[2]])
    assert_allclose(model.predict_linear(new, unseen="reference"), known[[0, 2]])


def test_training_levels_are_not_taken_for_gaps_or_merged(tmp_path):
    data = (
        survey()
        .replace({"g": {"a": "NA", "b": "Yes", "c": "yes"}})
        .eval("k = z")
        .astype({"k": str})
    )
    data["k"] = "0" + data.k
    data.to_csv(path := tmp_path / "new.csv", index=False)
    model = lk.fit("y ~ g + k", data)
    assert_allclose(model.predict_proba(path), model.predict_proba(data))


def test_reasons_add_up_to_the_distance_from_the_average_row(files, run):
    data = survey()
    data.to_csv("new.csv", index=False)
    out = run(
        "predict", "model.json", "new.csv", "--reasons", "--direction=both", "--threshold=0.2"
    )[1]
    scored, model = pd.read_csv(io.StringIO(out)), lk.load("model.json")
    sizes, eta = scored.filter(like="contribution"), model.predict_linear(data)
    assert_allclose(sizes.sum(axis=1), eta - eta.mean(), atol=1e-12)
    assert (np.diff(abs(sizes), axis=1) <= 0).all()
    own = scored.reason_1 == "x"
    assert_allclose(scored.contribution_1[own], model.coef.x * (data.x - data.x.mean())[own])
    assert (scored.prediction == (scored.probability_1 >= 0.2)).all()


def test_a_binary_models_reasons_are_never_in_the_rows_favour(files, run):
    survey().to_csv("new.csv", index=False)

    def reasons(*flags):
        scored = pd.read_csv(io.StringIO(run("predict", "model.json", "new.csv", *flags)[1]))
        assert (scored.reason_3.isna() == scored.contribution_3.isna()).all()
        return scored.filter(like="contribution")

    towards, both = reasons("--reasons"), reasons("--reasons", "--direction", "both")
    assert towards.min().min() > 0 > reasons("--reasons", "--direction", "away").max().max()
    assert_allclose(towards.fillna(0), -np.sort(-both.clip(lower=0), axis=1))
    assert run("predict", "model.json", "new.csv", "--direction", "up")[0] == 2


@pytest.mark.parametrize("kind", ["lasso", "partial", "text", "conditional", "LogisticRegression"])
def test_every_kind_scores_a_file_with_reasons(kind, tmp_path):
    rows(kind).to_parquet(tmp_path / "in.parquet")
    result = fitted(kind).predict_file(
        tmp_path / "in.parquet", tmp_path / "out.parquet", reasons=2, direction="both"
    )
    scored = pd.read_parquet(tmp_path / "out.parquet")
    assert (result.n_rows, result.n_unscored, scored.reason_1.count()) == (120, 0, 120)
    if kind != "conditional":
        assert (scored.prediction == fitted(kind).predict(rows(kind))).all()


def test_added_text_cannot_become_a_formula(tmp_path):
    data = survey().rename(columns={"x": "=x"}).replace({"y": {0: "=1+1", 1: "@SUM(A1)"}})
    data = data.assign(prediction="=2+2", phone="+44 20")
    data.to_parquet(source := tmp_path / "in.parquet")
    model = lk.fit("y ~ `=x`", data)
    for name in "out.csv", "out.xlsx":
        model.predict_file(source, tmp_path / name, reasons=1)
    scored = pd.read_csv(tmp_path / "out.csv", header=None, dtype=str)
    assert not scored.stack().str.match("[=@]").any()
    assert "+44 20" in scored.iloc[1].tolist()
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert {"prediction", "prediction_2"} <= {cell.value for cell in sheet[1]}


def test_nothing_overwrites_an_input(files, run):
    Path("link.csv").symlink_to("new.csv")
    for command in (
        "predict model.json new.csv -o link.csv",
        "predict model.json new.csv -o model.json",
        "fit new.csv --target x --save ./new.csv",
        "fit new.csv --target x --save a --report a",
        "export model.json --to sql -o model.json",
    ):
        status, _, err = run(*command.split())
        assert (status, "would overwrite" in err) == (2, True)
    assert Path("new.csv").read_text() == NEW


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size")
@pytest.mark.parametrize(
    "command",
    [
        *(f"predict model.json all.csv -o old.{kind}" for kind in ("csv", "parquet", "xlsx")),
        "fit all.csv --target y --save old.json",
    ],
)
def test_a_full_disk_leaves_the_old_file_whole(files, command):
    survey(rows=3000).to_csv("all.csv", index=False)
    (old := Path(command.split()[-1])).write_text("precious")
    before = set(files.iterdir())
    limit = (
        "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999)); import logitkit.__main__"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", limit, *command.split()], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert done.stderr.startswith(f"Error: Cannot write {old}")
    assert (old.read_text(), set(files.iterdir())) == ("precious", before)


def test_pipes_in_and_out(files):
    text = survey(rows=20_000).to_csv(index=False).encode()
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    fit = subprocess.run([*COMMAND, "fit", "-", "--target", "y"], input=text, **pipes)
    assert (b"Observations: 20,000" in fit.stdout, fit.stderr) == (True, b"")
    Path("all.csv").write_bytes(text)
    with subprocess.Popen([*COMMAND, "predict", "model.json", "all.csv"], **pipes) as process:
        assert process.stdout.readline().startswith(b"x,z,g")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_memory_does_not_grow_with_the_file(files, monkeypatch):
    monkeypatch.setattr("logitkit.files.delimited._CHUNK", 50_000)
    model, peaks = lk.load("model.json"), []
    for count in 5000, 5000, 50_000:
        survey(rows=count).to_csv("all.csv", index=False)
        tracemalloc.start()
        assert model.predict_file("all.csv", "out.csv").n_rows == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_imputation_is_medians_an_indicator_and_a_level():
    data, new = table(), table(seed=1)
    new.loc[0, "z"] = np.nan

    def filled(own):
        gaps = {"m": data.m.median(), "h": "zz", "z": data.z.median()}
        return own.fillna(gaps).assign(gap=own.m.isna())

    model, by_hand = (
        lk.fit("y ~ m + h + z", data, missing="impute"),
        lk.fit("y ~ m + h + z + gap", filled(data)),
    )
    assert model.coef.index[-3:].tolist() == ["h[T.(missing)]", "z", "missing(m)"]
    assert_allclose(model.coef, by_hand.coef)
    assert_allclose(model.predict_proba(new), by_hand.predict_proba(filled(new)))
    assert (model.n, model.p_values.isna().all()) == (120, True)
    assert "pool" in str(model.summary())


def test_a_gap_that_training_never_had_gets_the_average_level():
    model = lk.fit("y ~ g", survey(), missing="impute")
    assert_allclose(
        model.predict_linear({"g": [None, "a"]})[0], model.predict_linear(survey()).mean()
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + C(g)", {}),
        ("y ~ x + g - 1", {"offset": "z"}),
        ("y ~ x + g", {"missing": "impute"}),
        ("y ~ x * g + I(z^2)", {}),
    ],
)
@pytest.mark.parametrize("family", ["binary", "ordinal"])
def test_one_record_scores_as_its_row_of_a_table_does(formula, options, family):
    data = survey(family)
    model = lk.fit(
        formula, data.assign(x=data.x.mask(data.index % 10 == 9)), family=family, **options
    )
    for place, expected in enumerate(model.predict_proba(data[:6])):
        row = data[place : place + 1]
        for record in row.to_dict("records")[0], row.to_dict("list"):
            assert_allclose(model.predict_proba(record), [expected], rtol=1e-12)


def test_a_record_that_needs_reading_is_read():
    model = lk.fit("y ~ x + g", data := survey("binary"))
    record = {"x": 0.5, "g": data.g[0]}
    assert_allclose(model.predict_proba(record | {"x": "0.5"}), model.predict_proba(record))
    with pytest.warns(lk.MissingDataWarning):
        assert np.isnan(model.predict_proba(record | {"x": np.nan})).all()
    for faulty, message in [
        (record | {"g": "other"}, "unseen level 'other'"),
        (record | {"x": np.inf}, "x is infinite"),
        ({"x": 0.5}, "no column 'g'"),
        ({"x": [0.5], "g": [data.g[0]] * 2}, "do not make a table"),
    ]:
        with pytest.raises(lk.DataError, match=message):
            model.predict_proba(faulty)


def test_a_boolean_prediction_is_spelled_as_its_class_is(tmp_path):
    data = survey().assign(y=lambda d: d.y > 0)
    data.to_csv(tmp_path / "new.csv", index=False)
    lk.fit("y ~ x", data).predict_file(tmp_path / "new.csv", tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert set(scored.prediction) == set(scored.y) == {"False", "True"}
