"""A generated table with one column of each kind."""

import numpy as np
import pandas as pd


def survey(family="binary", rows=300, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "z": rng.integers(2, size=rows),
            "g": rng.choice(list("abc"), rows),
            "w": rng.integers(1, 5, rows),
            "c": np.arange(rows) // 5,
        }
    )
    latent = 0.8 * data.x - 0.6 * data.z + (data.g == "c") + rng.logistic(size=rows)
    cuts = {"binary": [0], "multinomial": [-1, 1], "ordinal": [-1, 0, 1.5]}[family]
    return data.assign(y=np.digitize(latent, cuts))
