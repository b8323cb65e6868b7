import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from logitkit.cli import main

os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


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
