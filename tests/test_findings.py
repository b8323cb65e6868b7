"""Which changes the sentences and the verdict tell of."""

import numpy as np
import pandas as pd
from test_answers import DATA

import logitkit as lk


def test_a_number_with_two_values_goes_from_one_to_the_other():
    data = DATA.assign(centre=1 + 2 * (DATA.late > 0))
    coded, switch = (
        lk.fit("y ~ centre + income", d) for d in (data, data.assign(centre=data.centre // 2))
    )
    effect = f"{100 * switch.risk_differences('centre').risk_difference.iloc[0]:+.1f}"
    assert f"3 vs 1: {effect}" in str(coded.verdict())


def test_the_levels_that_are_told_are_those_with_most_evidence():
    rng = np.random.default_rng(0)
    counts = {"base": (2000, 200), "rare": (4, 1), "tiny": (3, 1), "wee": (4, 1)}
    counts |= {f"common{n}": (600, 85 + n) for n in range(5)}
    rows = [(name, row < events) for name, (n, events) in counts.items() for row in range(n)]
    data = pd.DataFrame(rows, columns=["g", "y"]).sample(frac=1, random_state=rng)
    text = lk.fit("y ~ g", data).explain()
    assert all(f"common{n}" in text for n in range(5))
    assert "tiny" not in text
