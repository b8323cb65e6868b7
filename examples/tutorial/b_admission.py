"""Admission from two exam scores. A file needs three columns: two scores, then 0 or 1."""

import numpy as np
import pandas as pd
from pictures import arguments, panels, save
from scipy.optimize import fmin_tnc

import logitkit as lk
from logitkit import learn

given = arguments(__doc__, file=True)
if given.file:
    data = lk.read(given.file).dropna()
else:
    print("The data is generated.\n")
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(30, 100, (100, 2)).round(), columns=["exam1", "exam2"])
    data["admitted"] = (rng.logistic(size=100) < 0.15 * (data.exam1 + data.exam2) - 19).astype(int)
first, second, outcome = data.columns[:3]
formula = f"`{outcome}` ~ `{first}` + `{second}`"
print(lk.describe(data, target=outcome))

X, y = np.column_stack([np.ones(len(data)), data[first], data[second]]), data[outcome]
zero = np.zeros(3)
print(f"\nCost at zero: {learn.cost(zero, X, y):.8f}; gradient: {learn.gradient(zero, X, y)}")

# Descent crawls on raw scores, so it gets standardised ones.
scaled = np.column_stack([X[:, 0], (X[:, 1:] - X[:, 1:].mean(0)) / X[:, 1:].std(0)])
descent = learn.gradient_descent(zero, scaled, y, learning_rate=1, steps=2000)
tnc = fmin_tnc(learn.cost, zero, learn.gradient, (X, y), disp=0)[0]
model = lk.fit(formula, data)
print(f"Gradient descent: cost {descent.history[-1]:.8f} after 2,000 steps")
print(f"SciPy's TNC:      cost {learn.cost(tnc, X, y):.8f} at {tnc}")
print(f"logitkit:         cost {learn.cost(model.coef, X, y):.8f} at {model.coef.to_numpy()}")
right = (learn.predict(model.coef, X) == y).sum()
print(f"Right: {right} of {len(y)} ({right / len(y):.2%})\n")

# Those rows chose the coefficients, so they flatter. A quarter of them is now kept back.
tested = lk.fit(formula, data, C=1, test_size=0.25, seed=0)
print(tested.test)

figure, (boundary, history, confusion) = panels(3)
model.plot.boundary(ax=boundary)
history.semilogx(np.arange(1, 2002), descent.history, "#0072B2")
history.set(title="Gradient descent", xlabel="Step, from 1", ylabel="Cost")
tested.plot.confusion(confusion)
save(figure, given.pictures, "admission")
