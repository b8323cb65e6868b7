"""From a table to a report. The customers are generated, not real."""

import numpy as np
import pandas as pd

import logitkit as lk

rng, count = np.random.default_rng(0), 3000
customers = pd.DataFrame(
    {
        "customer_id": np.arange(count),
        "months": rng.integers(1, 73, count),
        "monthly_fee": rng.uniform(20, 110, count).round(2),
        "contract": rng.choice(["monthly", "one year", "two years"], count, p=[0.5, 0.3, 0.2]),
        "support_calls": rng.poisson(1.2, count),
    }
)
log_odds = customers.eval(
    "-1 - 0.04 * months + 0.02 * monthly_fee + 0.35 * support_calls"
) + customers.contract.map({"monthly": 0, "one year": -0.9, "two years": -1.7})
customers["churn"] = np.where(rng.logistic(size=count) < log_odds, "yes", "no")

print("A model of generated data.\n")
model = lk.fit("churn ~ .", customers)
print(model.verdict(), model.summary(), sep="\n\n")
model.report("report.html")
print("\nOpen report.html in a browser for the findings and the plots.")
