"""Fish species by softmax. A file needs the species first, then measurements."""

import numpy as np
import pandas as pd
from pictures import arguments, panels, save

import logitkit as lk
from logitkit import learn

given = arguments(__doc__, file=True)
if given.file:
    data = lk.read(given.file)
else:
    print("The data is generated.\n")
    rng = np.random.default_rng(0)
    kind, length = rng.integers(4, size=160), rng.lognormal(0, 0.18, 160)
    length *= np.array([32, 24, 44, 12])[kind]
    height = length * np.array([0.42, 0.27, 0.17, 0.18])[kind] * rng.lognormal(0, 0.08, 160)
    data = pd.DataFrame({"Species": np.array(["Bream", "Perch", "Pike", "Smelt"])[kind]})
    data = data.assign(Weight=0.03 * length * height**2, Length=length, Height=height)
species, *measures = data.columns

# A penalty treats all columns alike, so grams and centimetres are first put between 0 and 1.
model = lk.fit(f"`{species}` ~ .", data, C=1, scale="minmax", test_size=0.2, seed=42)
print(model.test)

# Each species has its own score. Softmax turns a fish's scores into probabilities.
scores = np.r_[1, data[measures].iloc[0]] @ model.coef
print(f"\nThe first fish, by hand: {learn.softmax(scores).round(3)}")
print(f"and from the model:      {model.predict_proba(data[:1])[0].round(3)}")

# C=1 is a strong penalty for so few fish. Cross-validation can choose a better one.
tuned = lk.fit(f"`{species}` ~ .", data, penalty="cv", scale="minmax", test_size=0.2, seed=42)
print(
    f"\nAccuracy: {model.test.accuracy:.2%} with C=1, {tuned.test.accuracy:.2%} with "
    f"C={tuned.C:.3g}"
)

figure, (confusion, regions) = panels(2)
model.plot.confusion(confusion)
lk.fit(f"`{species}` ~ `{measures[1]}` + `{measures[-1]}`", data, C=1).plot.boundary(ax=regions)
save(figure, given.pictures, "fish")
