"""Fit a churn model to generated data. No customer in it is real."""

import numpy as np

import logitkit as lk

rng = np.random.default_rng(0)
rows = 2000
customers = {
    "months": rng.integers(1, 73, rows),
    "bill": rng.lognormal(4, 0.4, rows).round(2),
    "contract": rng.choice(["monthly", "one year", "two years"], rows),
}
log_odds = (
    -3.5
    - 0.03 * customers["months"]
    + 0.8 * np.log(customers["bill"])
    + 1.2 * (customers["contract"] == "monthly")
)
customers["churn"] = np.where(rng.logistic(size=rows) < log_odds, "yes", "no")

model = lk.fit("churn ~ months + log(bill) + contract", customers)
print("Generated data, for illustration.\n")
print(model.summary())

newcomer = {"months": [2], "bill": [90.0], "contract": ["monthly"]}
print(
    f"\nP(churn) for a new monthly customer who pays 90: {model.predict_proba(newcomer)[0, 1]:.2f}"
)
