"""Streamed files and Dask give the answer of a fit in memory."""

import gc
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose
from sklearn.base import clone
from surveys import survey

import logitkit as lk
from logitkit.files.table import FileTable
from logitkit.partitions import Partitions

ENDS = [0, 7, 7, 900, 2500, 2501, 5980, 6000]


def table(family="binary"):
    """Sorted by class, with gaps, rows of no weight, and a level that only the last rows have."""
    data = survey(family, 6000).sort_values("y", ignore_index=True)
    last = survey(family, 20, seed=3).assign(g="late")
    data = pd.concat([data[:2990], data[3010:], last], ignore_index=True)
    data.loc[::97, "x"], data.loc[::89, "w"] = np.nan, 0
    return data.assign(
        stamp=1.7e9 + data.c * 60, o=data.z / 3, top=(data.c < 9) * (data.y == 0) * 1
    )


def pieces(data):
    return [data[start:stop] for start, stop in pairwise(ENDS)]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    # A cluster that starts meanwhile keeps its own folder there.
    assert {path.name for path in folder.iterdir()} <= {"dask-scratch-space"}


def folder_of(data, path, kind="csv"):
    path.mkdir()
    for number, part in enumerate(pieces(data)):
        getattr(part, f"to_{kind}")(path / f"{number}.{kind}", index=False)
    return path


def frame_of(data):
    return dd.from_delayed([dask.delayed(part) for part in pieces(data)], meta=data[:0])


@pytest.fixture(params=["folder", "cluster"])
def partitioned(request, tmp_path):
    if request.param == "cluster":
        request.getfixturevalue("client")
        return lambda formula, data, **options: lk.fit(formula, frame_of(data), **options)
    request.getfixturevalue("scratch")
    return lambda formula, data, **options: lk.fit(
        formula, folder_of(data, tmp_path / "parts"), memory="1MB", **options
    )


def passes(model):
    return int(re.search(r"and (\d+) passes", str(model.summary()))[1])


def assert_same_fit(found, expected):
    ours, theirs = found.summary().table, expected.summary().table
    assert ours.index.equals(theirs.index)
    if "se" in theirs:
        assert_allclose((ours.estimate - theirs.estimate) / theirs.se, 0, atol=1e-3)
        assert_allclose(ours.se, theirs.se, rtol=1e-4)
    else:
        assert_allclose(ours.estimate, theirs.estimate, rtol=1e-4, atol=1e-5)
        assert ((ours.estimate == 0) == (theirs.estimate == 0)).all()
    for name in "n", "n_dropped", "classes", "aliased", "separating_columns", "method", "left_out":
        assert getattr(found, name) == getattr(expected, name), name
    assert_allclose([found.loglik, found.null_loglik], [expected.loglik, expected.null_loglik])


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * g + stamp", {}),
        ("y ~ . - top - o", {"weights": "w", "se": "hc3", "reference": {"g": "c"}}),
        ("y ~ scale(x) + C(w) + I(g == 'late')", {"link": "probit", "offset": "o"}),
        ("y ~ x + g", {"family": "multinomial", "sampling_weights": "w", "cluster": "c"}),
        ("y ~ x + g", {"family": "ordinal", "weights": "w", "se": "hc1"}),
        ("y ~ x + z + o + g", {"prevalence": 0.01, "categorical": "z"}),
        ("y ~ x + g + top", {}),
        ("z ~ x + g", {"trials": "w", "se": "hc0"}),
        ("y ~ x + g + stamp", {"penalty": 0.01, "weights": "w"}),
        ("y ~ x + g + c", {"family": "multinomial", "penalty": 0.01, "l1_ratio": 1}),
        ("y ~ x + g", {"family": "ordinal", "C": 0.01, "l1_ratio": 0.5, "scale": "minmax"}),
    ],
    ids=str,
)
def test_partitions_give_the_fit_in_memory(partitioned, formula, options):
    data = table(options.get("family", "binary"))
    found, expected = partitioned(formula, data, **options), lk.fit(formula, data, **options)
    assert_same_fit(found, expected)
    new = data[-5:].assign(w=1)
    assert_allclose(found.predict_proba(new), expected.predict_proba(new), atol=1e-5)


def test_complete_separation_is_named(partitioned):
    data = table().eval("y = z")
    with pytest.raises(lk.SeparationError, match="Separation: 'o' can"):
        partitioned("y ~ x + o + g", data, method="ml")


@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_evaluation_and_the_report(partitioned, family):
    data = table(family)
    model, whole = (
        partitioned("y ~ x + g", data, family=family),
        lk.fit("y ~ x + g", data, family=family),
    )
    found = model.cross_validate()
    scores, exact = found.training.scores, whole.evaluate().scores
    # Pooling can swap a row or two at the edge of the top tenth.
    assert scores.pop("lift") == pytest.approx(exact.pop("lift"), abs=0.01)
    assert scores == pytest.approx(exact, abs=1e-3)
    assert (found.kind, found.n) == ("holdout", pytest.approx(1200, rel=0.1))
    assert found.auc == pytest.approx(found.training.auc, abs=0.04)
    assert "g late rather than a" in model.report()
    with pytest.raises(lk.OptionError, match="read in partitions"):
        model.influence()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_one_large_file_takes_few_passes_and_is_parsed_once(
    kind, tmp_path, scratch, run, monkeypatch
):
    data, path = survey(rows=300_000), tmp_path / f"all.{kind}"
    getattr(data, f"to_{kind}")(path, index=False)
    model = lk.fit("y ~ .", path, memory="100MB")
    assert_same_fit(model, lk.fit("y ~ .", data))
    assert passes(model) <= 5
    folds, fold = [], Partitions.map_reduce
    monkeypatch.setattr(
        Partitions,
        "map_reduce",
        lambda own, *job: (fold(own, *job), folds.append(own.traffic.passes))[0],
    )
    result = json.loads(run("fit", path, "--target", "y", "--memory", "100MB", "--json")[1])
    assert result["evaluation"]["kind"] == "holdout"
    assert folds == list(range(2, len(folds) + 2))
    assert folds[-1] <= 8


def test_the_split_does_not_depend_on_the_partitions(tmp_path, scratch):
    data = table()
    data.to_csv(tmp_path / "one.csv", index=False)
    sources = tmp_path / "one.csv", folder_of(data, tmp_path / "parts") / "*.csv"
    one, many = (lk.fit("y ~ x + g", own, memory=1, test_size=0.25, seed=3) for own in sources)
    assert_same_fit(one, many)
    assert one.test.scores == pytest.approx(many.test.scores, abs=1e-5)
    assert one.n + one.test.n == 6000 - one.n_dropped


@pytest.mark.parametrize("memory", [None, 1])
def test_a_folder_merges_spellings_and_keeps_its_keys(tmp_path, scratch, memory):
    data = table().replace({"g": {"a": "north"}})
    for number, (z, part) in enumerate(data.groupby("z")):
        (folder := tmp_path / "parts" / f"z={z}").mkdir(parents=True)
        part = part.drop(columns="z")
        part.iloc[: 9 * number] = part.iloc[: 9 * number].replace({"g": {"north": "NORTH"}})
        part.iloc[:, :: 1 - 2 * number].to_parquet(folder / "0.parquet")
    (tmp_path / "parts" / "_SUCCESS").touch()
    found = lk.fit("y ~ x + z + g", tmp_path / "parts", memory=memory, categorical="z")
    assert_same_fit(found, lk.fit("y ~ x + z + g", data, categorical="z"))


@pytest.mark.parametrize(
    "flags",
    [
        "--penalty cv",
        "--strata c",
        "--missing impute",
        "--threshold f1",
        "--influence",
        "--intervals profile",
    ],
)
def test_what_cannot_run_says_so_before_any_work(tmp_path, run, monkeypatch, flags):
    monkeypatch.delattr("logitkit.streaming.sources.spooled")
    path = folder_of(table(), tmp_path / "parts")
    status, _, err = run("fit", path, "--target", "y", "--memory", "1MB", *flags.split())
    assert (status, "cannot run on partitions" in err) == (2, True)
    assert "knots" in run("fit", path, "--formula", "y ~ bs(x, df=4)", "--memory", "1MB")[2]


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data, path: path.write_bytes(b"PAR1 not really"), r"Cannot read .*3\.parquet"),
        (
            lambda data, path: data.drop(columns="g").to_parquet(path),
            r"3\.parquet differ.*lacks 'g'",
        ),
        (lambda data, path: data.assign(x="big").to_parquet(path), r"words in .*3\.parquet"),
        (
            lambda data, path: data.assign(x=np.inf).to_parquet(path),
            r"infinite at row \d+ of .*3\.parq",
        ),
    ],
)
def test_a_bad_partition_is_named(tmp_path, scratch, request, on_cluster, damage, message):
    path = folder_of(table(), tmp_path / "parts", "parquet")
    damage(table()[:50], path / "3.parquet")
    address = request.getfixturevalue("cluster").scheduler_address if on_cluster else None
    with pytest.raises(lk.DataError, match=message):
        lk.fit("y ~ x + g", path, memory=1, scheduler=address)


def test_a_failing_dask_partition_is_named(client):
    data = table()
    parts = [dask.delayed(data), dask.delayed(pd.read_csv)("/nowhere/at/all.csv")]
    with pytest.raises(lk.DataError, match="partition 1: FileNotFoundError"):
        lk.fit("y ~ x", dd.from_delayed(parts, meta=data[:0]))


def before_pass(monkeypatch, number, action):
    fold = Partitions.map_reduce

    def watched(parts, *job):
        if parts.traffic.passes == number - 1:
            action()
        return fold(parts, *job)

    monkeypatch.setattr(Partitions, "map_reduce", watched)


def test_a_file_that_changes_is_named(tmp_path, scratch, monkeypatch):
    path = folder_of(table(), tmp_path / "parts")
    before_pass(monkeypatch, 3, lambda: table().to_csv(path / "2.csv", index=False))
    with pytest.raises(lk.DataError, match=r"2\.csv has changed"):
        lk.fit("y ~ x", path, memory=1)


def test_an_unreachable_scheduler_is_named(tmp_path, run, monkeypatch):
    monkeypatch.setattr("logitkit.partitions.cluster._PATIENCE", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, err = run(
            "fit", folder_of(table(), tmp_path / "p"), "--target=y", "--scheduler", address
        )
    assert (status, f"Cannot reach a Dask scheduler at {address}" in err) == (2, True)


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_fit_leaves_no_files(tmp_path, scratch, stop):
    path = folder_of(table(), tmp_path / "parts")
    # Short sleeps, as Python 3.15 holds a signal that comes just before one until its end.
    code = """import signal, time, logitkit.partitions as p
signal.signal(signal.SIGINT, signal.default_int_handler)
p.Partitions.map_reduce = lambda *_: (print(flush=True), [time.sleep(0.05) for _ in range(1200)])
import logitkit.__main__"""
    command = [sys.executable, "-c", code, "fit", path, "--target", "y", "--memory", "1"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}
    ) as process:
        process.stdout.readline()
        assert list(scratch.glob("*/*"))
        process.send_signal(stop)
    assert process.returncode


@pytest.mark.parametrize("on_cluster", [False, True])
@pytest.mark.parametrize(
    ("estimator", "family"),
    [
        (lk.LogisticRegression(C=np.inf), "binary"),
        (
            lk.LogisticRegression(C=0.01, l1_ratio=1, class_weight="balanced", tol=1e-7),
            "multinomial",
        ),
        (lk.OrdinalRegression(), "ordinal"),
    ],
)
def test_estimators_take_dask_arrays(request, on_cluster, estimator, family):
    if on_cluster:
        request.getfixturevalue("client")
    data = table(family).dropna()
    X, y, w = data[["x", "z", "c"]].to_numpy(), data.y.to_numpy(), data.w.to_numpy()
    blocks = da.from_array(X, ((7, 0, 3000, len(X) - 3007), (2, 1)))
    found, expected = (
        clone(estimator).fit(blocks, da.from_array(y, 999), w),
        clone(estimator).fit(X, y, w),
    )
    assert_allclose(found.summary().table, expected.summary().table, rtol=2e-3, atol=1e-5)
    if np.inf == estimator.C:
        assert_allclose(
            found.summary(se="hc1").table.se, expected.summary(se="hc1").table.se, rtol=1e-4
        )
    lazy = found.predict_proba(blocks)
    assert lazy.chunks[0] == (7, 3000, len(X) - 3007)
    assert_allclose(lazy.compute(), found.predict_proba(X))
    assert (found.predict(blocks).compute() == found.predict(X)).all()


def test_a_models_predictions_are_lazy(client):
    data = table().dropna()
    model = lk.fit("y ~ x + g", data)
    lazy = model.predict_proba(frame_of(data))
    assert lazy.numblocks[0] == len(ENDS) - 1
    assert_allclose(lazy.compute(), model.predict_proba(data))
    assert (model.predict(frame_of(data)).compute() == model.predict(data)).all()


def test_killing_a_worker_changes_nothing(client, tmp_path, monkeypatch):
    frame = dd.read_parquet(folder_of(table(), tmp_path / "parts", "parquet"))
    expected, victims = lk.fit("y ~ x * g", frame), []

    def kill():
        holdings = client.has_what()
        victims.append(client.run(os.getpid)[max(holdings, key=lambda own: len(holdings[own]))])
        os.kill(victims[0], signal.SIGKILL if os.name != "nt" else signal.SIGTERM)

    before_pass(monkeypatch, 4, kill)
    found = lk.fit("y ~ x * g", frame)
    assert len(victims) == 1
    assert found.summary().table.equals(expected.summary().table)
    client.wait_for_workers(2)


def test_lengths_and_classes_are_checked_over_all_partitions():
    X, y = da.ones((2400, 1), chunks=600), da.arange(2400, chunks=600) // 2
    with pytest.raises(lk.DataError, match="X has 2,400 rows but y has 2,399"):
        lk.LogisticRegression().fit(X, y[1:])
    with pytest.raises(lk.DataError, match="1,200 classes; the limit is 1,000"):
        lk.LogisticRegression().fit(X, y)
    frame = dd.from_pandas(pd.DataFrame({"x": 1.0, "y": y.compute()}), npartitions=4)
    with pytest.raises(lk.DataError, match="1,200 classes; the limit is 1,000"):
        lk.fit("y ~ x", frame)


def shares(data):
    return data.assign(n=8, p=(data.y + data.z * 2 + data.c % 3) / 8)


@pytest.mark.filterwarnings("ignore::logitkit.SeparationWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g", {"weights": "fraction"}),
        ("p ~ x + g", {"weights": "n"}),
        ("spread ~ x + g", {"trials": "n"}),
        ("y ~ x + g", {"cluster": "few"}),
        ("y ~ x + g", {"cluster": "spelled"}),
        ("y ~ x + g + top", {"se": "hc0"}),
    ],
    ids=str,
)
def test_partitions_choose_the_errors_that_memory_does(partitioned, formula, options):
    data = shares(table()).assign(
        fraction=lambda d: 0.5 + d.c / 7,
        spread=lambda d: d.y * 7 + d.z,
        few=lambda d: d.c % 9,
        spelled=lambda d: np.where(d.z, "Site", "site") + (d.c % 40).astype(str),
    )
    found, expected = partitioned(formula, data, **options), lk.fit(formula, data, **options)
    assert found.n == expected.n
    for column in "estimate", "se", "p_value":
        ours, theirs = found.summary().table[column], expected.summary().table[column]
        assert_allclose(ours, theirs, rtol=2e-3, atol=1e-4)


def test_an_estimator_on_dask_takes_fractions_as_sampling_weights():
    data = survey(rows=3000)
    X, weights = data[["x", "z"]].to_numpy(float), (0.5 + data.c / 7).to_numpy()
    arrays = X, data.y.to_numpy(), weights
    found = lk.LogisticRegression(C=np.inf).fit(*(da.from_array(each, 700) for each in arrays))
    expected = lk.LogisticRegression(C=np.inf).fit(*arrays)
    assert_allclose(found.summary().table.se, expected.summary().table.se, rtol=1e-4)
    assert found.summary().to_dict()["n"] == 3000


def test_files_stay_local_beside_an_open_client(client, tmp_path, scratch):
    with get_task_stream(client) as stream:
        model = lk.fit("y ~ x + g", folder_of(table(), tmp_path / "parts"), memory="1MB")
    assert passes(model) > 0
    assert stream.data == []


@pytest.mark.parametrize("weighted", [False, True])
def test_an_estimator_scores_a_dask_frame(weighted):
    data = table().dropna().reset_index(drop=True)
    estimator = lk.LogisticRegression().fit(data[["x", "g"]], data.y)
    scores = [
        estimator.score(each[["x", "g"]], each.y, each.w if weighted else None)
        for each in (data, dd.from_pandas(data, npartitions=4))
    ]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_batch_is_freed_without_the_collector(tmp_path, ending):
    """A large file makes few objects, so the collector would let hundreds of batches pile up."""
    path = tmp_path / f"rows.{ending}"
    getattr(survey("binary", 40_000), f"to_{ending}")(path, index=False)
    gc.collect()
    gc.disable()
    try:
        before = sum(type(each) is FileTable for each in gc.get_objects())
        model = lk.fit("y ~ x + z + g", path, memory="1MB")
        after = sum(type(each) is FileTable for each in gc.get_objects())
    finally:
        gc.enable()
    assert "partitions" in str(model.summary())
    assert after == before
