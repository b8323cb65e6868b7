import os
from pathlib import Path

import pytest
from hypothesis import settings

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
