"""Models that release 0.2.0 saved keep the readings that they were trained with."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import logitkit as lk

FOLDER = Path(__file__).parent / "format_1" / "readings"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("kind", EXPECTED)
def test_scores_and_names_are_as_before_also_after_saving_again(kind, tmp_path):
    expected, path = EXPECTED[kind], tmp_path / "new.csv"
    path.write_text(expected["file"])
    lk.load(FOLDER / f"{kind}.json").save(tmp_path / "again.json")
    for model in lk.load(FOLDER / f"{kind}.json"), lk.load(tmp_path / "again.json"):
        assert_allclose(model.predict_linear(path), expected["linear"], rtol=1e-12)
        assert list(model.coef.index) == expected["terms"]


def test_legacy_attributes_open_in_the_newer_shapes():
    search = lk.load(FOLDER / "legacy_shapes.json")
    assert search.scores_.shape == search.n_iter_.shape == (4, 2, 3)
    best = np.unravel_index(search.scores_.mean(0).argmax(), (2, 3))
    assert (search.l1_ratio_, search.C_) == (search.l1_ratios_[best[0]], search.Cs_[best[1]])
