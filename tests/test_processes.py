"""Threads, forks, unwritable folders and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from generated import outcome
from numpy.testing import assert_array_equal
from surveys import survey
from threadpoolctl import threadpool_info

import logitkit as lk
from logitkit.runtime import machine
from logitkit.runtime.threads import map_reduce, using_threads

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

SETUP = """
import numpy as np, logitkit as lk
rng = np.random.default_rng(0)
X = rng.normal(size=(300_000, 40))
y = rng.logistic(size=len(X)) < X[:, 0]
def fit():
    return lk.LogisticRegression(n_jobs=2).fit(X, y).coef_
"""


def python(code, **options):
    finished = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, **options
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize("family", ["binary", "multinomial"])
def test_the_answer_is_the_same_on_any_threads_and_from_several_at_once(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 20))
    lk.LogisticRegression()  # loads the libraries whose limits are compared
    y, blas = outcome(rng, family, "logit", X), threadpool_info()

    def fit(threads):
        return lk.LogisticRegression(n_jobs=threads).fit(X, y).coef_

    alone = fit(1)
    with ThreadPoolExecutor(4) as pool:
        for coef in pool.map(fit, [1, 2, 3, None]):
            assert_array_equal(coef, alone)
    assert threadpool_info() == blas


def test_the_thread_count_can_be_set(monkeypatch):
    monkeypatch.setenv("LOGITKIT_THREADS", "5")
    assert lk.get_threads() == 5
    lk.set_threads(3)
    assert lk.get_threads() == 3
    lk.set_threads(None)
    assert lk.get_threads() == 5
    with pytest.raises(lk.OptionError):
        lk.set_threads(0)


def test_blocks_combine_in_order_and_errors_surface():
    with using_threads(4):
        assert map_reduce(lambda index: [index], 200, list.__add__) == list(range(200))
        with pytest.raises(ZeroDivisionError):
            map_reduce(lambda index: 1 / (index - 77), 200, max)


@posix
def test_a_forked_child_can_fit():
    code = """
import os
first = fit()
if not (child := os.fork()):
    os._exit(int((fit() != first).any()))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert python(SETUP + code) == "0\n"


@posix
def test_no_writable_folder_is_needed(tmp_path):
    # A file in a folder's place stops even the superuser from writing there.
    package = tmp_path / "logitkit"
    shutil.copytree(Path(lk.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *(path for path in package.iterdir() if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], "/dev/null/nothing")
    code = SETUP + "print(round(fit()[0, 0], 1), lk.__file__)"
    assert python(code, cwd=tmp_path, env=os.environ | blocked) == f"1.0 {package}/__init__.py\n"


@posix
@pytest.mark.parametrize(
    "options", ["C=np.inf, solver='gradient-descent', learning_rate=1e-9, max_iter=10**9", "tol=0"]
)
def test_ctrl_c_stops_a_fit_and_leaves_the_library_working(options):
    code = f"""
model = lk.LogisticRegression({options})
expected = fit()
try:
    print("fitting", flush=True)
    while True:
        model.fit(X, y)
except KeyboardInterrupt:
    print((fit() == expected).all())
"""
    command = [sys.executable, "-c", SETUP + code]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=_default_sigint
    ) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "True\n"
        finally:
            child.kill()


def _default_sigint():
    """A test run in the background would pass on its own deafness to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@posix
@pytest.mark.parametrize("first", ["lk.fit('y ~ x', 'a.csv')", "import polars"])
def test_a_forked_child_reads_a_file_or_names_spawn(first, tmp_path):
    (tmp_path / "a.csv").write_text("y,x\n" + "0,1\n1,2\n1,1\n0,2\n" * 9)
    code = f"""
import multiprocessing, logitkit as lk
{first}
def work():
    try:
        print(lk.fit('y ~ x', 'a.csv').n)
    except lk.DataError as error:
        print(error)
child = multiprocessing.get_context('fork').Process(target=work, daemon=True)
child.start()
child.join(60)
"""
    out = python(code, cwd=tmp_path)
    assert out == "36\n" or ("'spawn'" in out and first != "import polars")


def test_a_fit_may_outlive_the_main_thread():
    code = """
import threading
fit()
def late():
    threading.main_thread().join()
    print(fit().shape)
threading.Thread(target=late).start()
"""
    assert python(SETUP + code) == "(1, 40)\n"


def test_the_limit_on_blas_outlasts_the_caller_that_set_it():
    code = """
import threading, scipy.linalg, threadpoolctl
from logitkit.runtime.threads import serial_blas
def limits():
    return {each['num_threads'] for each in threadpoolctl.threadpool_info()}
before, entered, left = limits(), threading.Event(), threading.Event()
def later():
    with serial_blas():
        entered.set()
        left.wait()
        print(limits())
with serial_blas():
    print(limits())
    (thread := threading.Thread(target=later)).start()
    entered.wait()
left.set()
thread.join()
print(limits() == before)
"""
    assert python(code).split() == ["{1}", "{1}", "True"]


def test_blas_is_held_to_one_thread_inside_a_limit_of_the_caller():
    code = """
import scipy.linalg, threadpoolctl
from logitkit.runtime.threads import serial_blas
with threadpoolctl.threadpool_limits(2), serial_blas():
    print({each['num_threads'] for each in threadpoolctl.threadpool_info()})
"""
    assert python(code) == "{1}\n"


def test_a_blas_need_not_name_its_threading_layer():
    code = """
import threadpoolctl
info = threadpoolctl.LibController.info
threadpoolctl.LibController.info = lambda self, **options: {
    key: value for key, value in info(self, **options).items() if key != 'threading_layer'
}
"""
    assert python(code + SETUP + "print(fit().shape)") == "(1, 40)\n"


def test_folds_in_threads_leave_the_warnings_filters_alone():
    models = [lk.fit("y ~ x + g", survey(seed=seed), penalty="cv") for seed in range(4)]
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert all(each.auc > 0.6 for each in pool.map(lk.Model.cross_validate, models))
    assert warnings.filters == before


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/a/b", {"a/memory.max": "1000000", "a/b/memory.max": "max"}),
        ("0::/elsewhere", {"memory.max": "1000000"}),
        ("5:cpu:/\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_a_containers_memory_is_the_least_of_its_limits(membership, limits, tmp_path, monkeypatch):
    for name, content in {**limits, "cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    assert machine.memory() == 1_000_000


def test_a_cpu_quota_limits_the_threads(monkeypatch):
    monkeypatch.setattr(machine, "_limits", lambda *_: ["50000"])
    monkeypatch.setattr(machine, "_cores_in_quota", machine._cores_in_quota.__wrapped__)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert machine.cores() == 1


@pytest.fixture
def scoring(tmp_path):
    """The command that scores standard input, which the test holds open."""
    lk.fit("y ~ x", survey()).save(tmp_path / "model.json")
    command = [sys.executable, "-m", "logitkit", "predict", "model.json", "-", "-o", "out.csv"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        yield process
        process.kill()


@posix
@pytest.mark.parametrize("number", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_leaves_no_draft(scoring, tmp_path, number):
    while not list(tmp_path.glob(".logitkit-*")):
        assert scoring.poll() is None
        time.sleep(0.02)
    scoring.send_signal(number := getattr(signal, number))
    assert (scoring.wait(60), scoring.stderr.read().strip()) == (128 + number, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@posix
@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_while_loading_gives_no_traceback(module):
    code = f"""
import signal, sys
from logitkit.cli import main
class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError(name)
sys.meta_path.insert(0, Interrupting())
sys.argv = ['logitkit', 'describe', 'a.csv']
main()
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (finished.returncode, finished.stderr) == (130, b"")


def test_an_input_that_is_cut_short_while_scored_is_an_error(tmp_path, monkeypatch):
    model, path = lk.fit("y ~ x", survey()), tmp_path / "new.csv"
    path.write_text("x\n" + "0.5\n" * 100_000)
    monkeypatch.setattr("logitkit.files.delimited._CHUNK", 20_000)
    monkeypatch.setattr(
        "logitkit.runtime.progress.Progress.reach", lambda *_: os.truncate(path, 200_002)
    )
    with pytest.raises(lk.DataError, match="changed while it was read"):
        model.predict_file(path, tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [path]


def test_a_small_fit_on_the_command_line_loads_no_scipy(tmp_path):
    rows = "".join(f"{i % 7},{'abc'[i % 3]},{i * i % 5 % 2}\n" for i in range(200))
    (tmp_path / "table.csv").write_text("x,g,y\n" + rows)
    command = [
        sys.executable,
        *["-X", "importtime", "-m", "logitkit", "fit", "table.csv", "--target", "y"],
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Log-likelihood" in done.stdout
    assert "scipy" not in done.stderr
