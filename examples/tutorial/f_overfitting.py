"""Overfitting: columns of noise are added to one that matters. The data is generated."""

import numpy as np
import pandas as pd
from pictures import arguments, panels, save

import logitkit as lk

given = arguments(__doc__)
rng = np.random.default_rng(0)
data = pd.DataFrame(rng.normal(size=(300, 61))).add_prefix("x")
data.insert(0, "y", rng.logistic(size=300) < 1.5 * data.x0)

rows = {}
for noise in range(0, 61, 10):
    model = lk.fit("y ~ .", data.iloc[:, : noise + 2])
    held_out = model.cross_validate()
    rows[noise] = model.diagnostics().mcfadden_r2, held_out.training.log_loss, held_out.log_loss
table = pd.DataFrame(rows, ["pseudo-R²", "training loss", "held-out loss"]).T
print(table.rename_axis("noise columns").round(3))

lasso = lk.fit("y ~ .", data, penalty="cv", l1_ratio=1)
print(f"\nA lasso keeps {len(lasso.selected)} of 61 columns.")
print(f"Its held-out loss is {lasso.cross_validate().log_loss:.3f}.")

figure, (fit, loss, path) = panels(3)
fit.plot(table["pseudo-R²"], "o-", color="#0072B2")
fit.set(title="The fit only improves", xlabel="Columns of noise", ylabel="Training pseudo-R²")
loss.plot(table["training loss"], "o-", color="#0072B2", label="Training")
loss.plot(table["held-out loss"], "s--", color="#D55E00", label="Held out")
loss.set(title="Predictions get worse", xlabel="Columns of noise", ylabel="Log loss")
loss.legend()
lasso.plot.path(path)
save(figure, given.pictures, "overfitting")
