"""Generated patients, and what R's pROC, rms and mice made of them (`patients_by_r.R`)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def by_r():
    return json.loads(Path(__file__).with_name("patients_by_r.json").read_text())


def patients(n=600, seed=0):
    rng = np.random.RandomState(seed)  # this generator's streams never change
    z = rng.normal(size=n)
    x = 0.5 * z + rng.normal(size=n)
    g = (np.outer(x, [0, 0.5, -0.5]) + rng.gumbel(size=(n, 3))).argmax(1)
    eta = 0.8 * x - 0.5 * z + np.array([-0.5, 0.1, -1])[g]
    y = (rng.logistic(size=n) < eta).astype(int)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.array(list("abc"))[g]})


def with_gaps(data):
    """They depend on the outcome and on z, which are known."""
    rng = np.random.RandomState(1)
    lacks_x = rng.logistic(size=len(data)) < -1.3 + data.y + 0.6 * data.z
    lacks_g = rng.logistic(size=len(data)) < -1.5 + 0.8 * data.y - 0.5 * data.z
    return data.assign(x=data.x.mask(lacks_x), g=data.g.mask(lacks_g))


def hot_decks(data, count=6):
    """Completions that do not depend on logitkit's own imputation."""
    rng = np.random.RandomState(2)
    for _ in range(count):
        drawn = {
            name: rng.choice(column.dropna().tolist(), len(data)) for name, column in data.items()
        }
        yield data.fillna(pd.DataFrame(drawn))


if __name__ == "__main__":
    patients().to_csv("train.csv", index=False)
    patients(500, 7).round(1).to_csv("new.csv", index=False)
    (gappy := with_gaps(patients())).to_csv("gappy.csv", index=False)
    pd.concat(hot_decks(gappy), keys=range(1, 7), names=["imp"]).to_csv("decks.csv")
