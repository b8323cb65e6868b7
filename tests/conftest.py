import gc
import os
import sys
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import settings
from packaging.version import Version
from threadpoolctl import ThreadpoolController

from logitkit.cli import main

os.environ["MPLBACKEND"] = "Agg"
# Each fresh process that a test starts would otherwise compile logitkit's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
gc.set_threshold(200_000)  # as the command line does: the imports make millions of lasting objects

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_runtest_setup(item):
    for mark in item.iter_markers("oracle"):
        package, oldest = mark.args
        if Version(version(package)) < Version(oldest):
            pytest.skip(f"the oracle needs {package} {oldest}")


@pytest.fixture(scope="session")
def thread_pools():
    return ThreadpoolController()


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread(request, thread_pools):
    """BLAS's idle threads spin, at the cost of the other workers. logitkit keeps its own threads.

    The tests of processes and threads see BLAS as users have it.
    """
    as_users = request.path.name == "test_processes.py"
    with nullcontext() if as_users else thread_pools.limit(limits=1):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and R's answers, which is not part of the project."""
    if not (SHARED / "reference").is_dir():
        (pytest.fail if os.environ.get("LOGITKIT_REQUIRE_SHARED") else pytest.skip)(
            "../shared is absent"
        )
    return SHARED


@pytest.fixture
def run(monkeypatch, capsys):
    """The command line, in this process: its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["logitkit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


SAVERS = {
    "csv": lambda data, path: data.to_csv(path, index=False),
    "xlsx": lambda data, path: data.to_excel(path, index=False, engine="openpyxl"),
    "parquet": lambda data, path: data.to_parquet(path),
    "arrow": lambda data, path: data.to_feather(path),
    "jsonl": lambda data, path: data.to_json(path, orient="records", lines=True),
}


@pytest.fixture
def as_(tmp_path):
    def convert(form, data):
        if form in SAVERS:
            SAVERS[form](data, path := tmp_path / f"table.{form}")
            return path
        return {"frame": pd.DataFrame, "polars": pl.from_pandas, "pyarrow": pa.table}[form](data)

    return convert


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (path := tmp_path / name).write_text(text, "utf-8")
        return path

    return write
