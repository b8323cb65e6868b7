"""Threads, forks, unwritable folders and Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from generated import outcome
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

import logitkit as lk
from logitkit.threads import fold, using_threads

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
        assert fold(lambda index: [index], 200, list.__add__) == list(range(200))
        with pytest.raises(ZeroDivisionError):
            fold(lambda index: 1 / (index - 77), 200, max)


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
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], "/dev/null/nothing")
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
