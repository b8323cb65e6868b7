"""Robust errors beside a large factor, whose rows are summed before they are whitened."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import logitkit as lk
from logitkit.formula import assembly
from logitkit.inference import jackknife, scores


def shops(rows=2400, count=60):
    """Generated. The first three shops trade in one region only, and time is far from zero."""
    rng = np.random.default_rng(0)
    shop, x = np.arange(rows) % count, rng.normal(size=rows)
    data = pd.DataFrame({"shop": [f"s{n:02}" for n in (count - 1 - shop)], "time": 1.7e9 + 50 * x})
    data["region"] = np.where(shop < 3, shop, rng.integers(12, size=rows))
    data["customer"], data["w"] = rng.integers(700, size=rows), rng.uniform(0.5, 2, rows)
    latent = 0.5 * x + rng.logistic(size=rows)
    return data.assign(y=latent > 0, grade=np.digitize(latent, [-0.7, 0.7]), half=data.region % 2)


@pytest.mark.parametrize(
    ("outcome", "family"), [("y", "binary"), ("grade", "multinomial"), ("grade", "ordinal")]
)
@pytest.mark.parametrize(
    "options",
    [
        {"se": "hc3"},
        {"sampling_weights": "w"},
        {"cluster": "customer"},
        {"cluster": "shop"},
        {"cluster": "region"},
        {"cluster": "region", "se": "hc2"},
        {"sampling_weights": "w", "sampling_strata": "half"},
        {"sampling_weights": "w", "sampling_strata": "half", "cluster": "region"},
    ],
    ids=str,
)
def test_sparse_sums_give_what_whitened_rows_give(outcome, family, options, monkeypatch):
    def errors():
        return lk.fit(f"{outcome} ~ time + shop", shops(), family=family, **options).se

    expected, calls = errors(), []
    monkeypatch.setattr(assembly, "_SMALL_CELLS", 0)
    monkeypatch.setattr(scores, "_FEWEST_SPARSE_VALUES", 0)
    monkeypatch.setattr(jackknife, "_MOST_DECOMPOSED", 0)
    by_row = scores.SparseScores.by_row
    monkeypatch.setattr(scores.SparseScores, "by_row", lambda *a: calls.append(1) or by_row(*a))
    assert_allclose(errors(), expected, rtol=1e-6)
    assert calls


@pytest.mark.parametrize("options", [{"cluster": "region"}, {"cluster": "customer"}], ids=str)
def test_sparse_sums_add_up_over_partitions(options, monkeypatch):
    import dask.dataframe as dd

    expected = lk.fit("y ~ time + shop", shops(), **options).se
    monkeypatch.setattr(assembly, "_SMALL_CELLS", 0)
    monkeypatch.setattr(scores, "_FEWEST_SPARSE_VALUES", 0)
    model = lk.fit("y ~ time + shop", dd.from_pandas(shops(), npartitions=3), **options)
    assert_allclose(model.se, expected, rtol=1e-5)


@pytest.mark.parametrize("separated", ["s00", "s07"])
def test_sparse_sums_find_the_same_blanks_at_the_limit_of_separated_data(separated, monkeypatch):
    def errors():
        data = shops().assign(y=lambda d: d.y & (d.shop != separated))
        with pytest.warns(lk.SeparationWarning):
            model = lk.fit("y ~ time + shop", data, cluster="region")
        return model.contrast(["time", "shop[T.s58] - shop[T.s01]", "shop[T.s02] - shop[T.s01]"]).se

    expected = errors()
    assert expected.isna().tolist() == [False, True, False]
    monkeypatch.setattr(assembly, "_SMALL_CELLS", 0)
    monkeypatch.setattr(scores, "_FEWEST_SPARSE_VALUES", 0)
    assert_allclose(errors(), expected, rtol=1e-5)
