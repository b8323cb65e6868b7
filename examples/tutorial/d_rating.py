"""An ordered rating. The data is generated."""

import numpy as np
import pandas as pd
from pictures import arguments, panels, save

import logitkit as lk

given = arguments(__doc__)
rng = np.random.default_rng(0)
levels = ["poor", "fair", "good", "excellent"]
data = pd.DataFrame({"wait": rng.uniform(0, 40, 600), "seat": rng.choice(["bar", "window"], 600)})
mood = 2 - 0.1 * data.wait + 0.8 * (data.seat == "window") + rng.logistic(size=600)
data["rating"] = np.array(levels)[np.digitize(mood, [-1.5, 0, 1.5])]

# One slope per column moves a hidden scale, which thresholds cut into the ratings.
model = lk.fit("rating ~ wait + seat", data, family="ordinal", levels=levels)
print(model.summary(), model.explain(), sep="\n\n")
print("\nAre the slopes the same at every threshold? A small p-value would say no.")
print(model.proportional_odds_test())
held_out = model.cross_validate()
print(f"\nA prediction is {held_out.mean_absolute_error:.2f} levels off on average.")

figure, (effect, confusion) = panels(2)
model.plot.effect("wait", effect)
model.plot.confusion(confusion)
save(figure, given.pictures, "rating")
