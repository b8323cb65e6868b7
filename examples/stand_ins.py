"""Write generated files with the columns that the how-to pages use. No row in them is real."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def births(count=300):
    table = pd.DataFrame(
        {
            "age": rng.integers(15, 42, count),
            "lwt": rng.normal(130, 25, count).round(),
            "race": rng.choice(["white", "black", "other"], count),
            "smoke": rng.binomial(1, 0.4, count),
            "ht": rng.binomial(1, 0.1, count),
            "ui": rng.binomial(1, 0.15, count),
        }
    )
    log_odds = table.eval("0.5 - 0.015 * lwt + smoke + 1.5 * ht + 0.8 * ui")
    return table.assign(low=(rng.logistic(size=count) < log_odds).astype(int))


def customers(count=3000):
    table = pd.DataFrame(
        {
            "customerID": [f"C-{number:05}" for number in range(count)],
            "tenure": rng.integers(1, 73, count),
            "Contract": rng.choice(["Month-to-month", "One year", "Two year"], count),
            "MonthlyCharges": rng.uniform(20, 110, count).round(2),
        }
    )
    log_odds = table.eval("0.02 * MonthlyCharges - 0.04 * tenure - 2")
    log_odds += 1.5 * (table.Contract == "Month-to-month")
    return table.assign(Churn=np.where(rng.logistic(size=count) < log_odds, "Yes", "No"))


def residents(count=1700):
    grades = np.array(["Low", "Medium", "High"])
    influence = rng.integers(3, size=count)
    table = pd.DataFrame(
        {
            "Sat": grades[np.digitize(0.6 * influence + rng.logistic(size=count), [0, 1.2])],
            "Infl": grades[influence],
            "Type": rng.choice(["Tower", "Apartment", "Atrium", "Terrace"], count),
            "Cont": rng.choice(["Low", "High"], count),
        }
    )
    return table.value_counts().rename("Freq").reset_index()


def respondents(count=3000):
    unit, age = rng.integers(30, size=count), rng.integers(4, size=count)
    log_odds = 0.7 * age - 3.3 + rng.normal(0, 0.3, 30)[unit]
    high = pd.Series(rng.logistic(size=count) < log_odds, dtype="Int64")
    return pd.DataFrame(
        {
            "high": high.mask(rng.random(count) < 0.05),
            "race": rng.choice(["black", "hispanic", "other", "white"], count),
            "age": np.array(["0-19", "20-39", "40-59", "60+"])[age],
            "sex": rng.choice(["female", "male"], count),
            "psu": 1 + unit % 2,
            "stratum": 1 + unit // 2,
            "weight": rng.lognormal(10, 0.6, count).round(2),
        }
    )


def loans(count=8000, start="2023-01-01", days=730, downturn=0.0):
    rng = np.random.default_rng([7, count])
    homes = {"own": -0.4, "mortgage": -0.3, "rent": 0.4, "parents": 0.5}
    waited = pd.to_timedelta(np.sort(rng.integers(days, size=count)), "D")
    table = pd.DataFrame(
        {
            "opened": pd.Timestamp(start) + waited,
            "age": rng.integers(18, 76, count),
            "income": rng.lognormal(10.4, 0.5, count).round(-2),
            "debt_ratio": (rng.beta(2, 5, count) + 0.3 * downturn).round(2),
            "home": rng.choice([*homes], count, p=[0.3, 0.35, 0.25, 0.1]),
            "arrears": rng.poisson(0.3, count),
            "channel": rng.choice(["branch", "broker", "web"], count),
        }
    )
    log_odds = table.eval("3 * debt_ratio - log(income / 33000) - 0.02 * age + 0.8 * arrears - 2.8")
    unknown = rng.random(count) < 0.08
    log_odds += table.home.map(homes) + 0.6 * unknown + downturn
    bad = (rng.logistic(size=count) < log_odds).astype(int)
    return table.assign(income=table.income.mask(unknown), bad=bad)


def patients(count=602):
    rng = np.random.default_rng(11)
    table = pd.DataFrame(
        {
            "site": rng.choice(["1_UM", "2_IU", "3_UK"], count, p=[0.3, 0.6, 0.1]),
            "rx": rng.choice(["0_placebo", "1_indomethacin"], count),
            "age": rng.normal(45, 13, count).round().clip(18),
            "gender": rng.choice(["1_female", "2_male"], count, p=[0.8, 0.2]),
            "risk": rng.integers(2, 11, count) / 2,
        }
    )
    log_odds = 0.45 * (table.risk - 2.4) - 2.4 + (table.site == "1_UM")
    log_odds -= 0.75 * (table.rx == "1_indomethacin")
    return table.assign(outcome=np.where(rng.logistic(size=count) < log_odds, "1_yes", "0_no"))


FILES = {"birthwt": births, "telco_churn": customers, "housing": residents, "nhanes": respondents}
FILES |= {"loans": loans, "later_loans": lambda: loans(4000, "2025-01-01", 181, downturn=0.3)}
FILES |= {"indo_rct": patients}
for name, make in FILES.items():
    try:
        make().to_csv(f"{name}.csv", index=False, mode="x")
        print(f"Wrote generated rows to {name}.csv.")
    except FileExistsError:
        print(f"Kept the existing {name}.csv.")
