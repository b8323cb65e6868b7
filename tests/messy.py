"""A generated table with all that a flexible model has to cope with."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Messy(NamedTuple):
    table: pd.DataFrame
    chances: np.ndarray


def messy_table(n, seed):
    random = np.random.default_rng(seed)
    age = np.where(random.random(n) < 0.04, 999, random.integers(18, 81, n))
    income = np.where(random.random(n) < 0.2, 0, random.lognormal(10, 1, n).round(2))
    income[random.random(n) < 0.1] = np.nan
    city, visits, plan = (random.integers(0, count, n) for count in (60, 8, 2))
    seen = pd.Series(
        pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 10**6, n), "min")
    )
    words = random.choice(["fine", "late", "Ärger", *(f"word{i}" for i in range(30))], (n, 4))
    level = random.uniform(0, 9, n).round(2)
    eta = (
        np.where(age == 999, -1.5, ((age - 45) / 25) ** 2 + plan * (age - 49) / 15)
        + np.where(np.isnan(income), 1.2, 0.1 * np.log1p(np.nan_to_num(income)) - 0.8)
        + np.random.default_rng(99).normal(0, 0.6, 60)[city]
        + 0.15 * visits
        + 0.8 * (seen.dt.day_of_week > 4)
        + 0.6 * np.cos(seen.dt.hour / 24 * 2 * np.pi)
        + 1.5 * (words == "Ärger").any(1)
        + 0.2 * level
        - 2.5
    )
    chances = 1 / (1 + np.exp(-eta.to_numpy()))
    table = {
        "id": np.arange(n),
        "age": age,
        "income": income,
        "city": [f"c{each}" for each in city],
        "visits": np.array(["<2", "2", "3", "4", "5", "6", "7", "8+"])[visits],
        "plan": np.array(["basic", "gold"])[plan],
        "seen": seen,
        "note": [" ".join(row) + "." for row in words],
        "level": np.where(level < 0.5, "<0.5", level.astype(str)),
        "noise": random.normal(size=n),
        "y": (random.random(n) < chances).astype(int),
    }
    return Messy(pd.DataFrame(table), chances)


def loss_of(chances, y):
    return -np.mean(np.log(np.where(y, chances, 1 - chances)))
