"""Spam from text. The messages are generated."""

import numpy as np
from pictures import arguments, panels, save

import logitkit as lk

given = arguments(__doc__)
rng = np.random.default_rng(0)
spammy = ["free", "winner", "prize", "claim", "urgent", "cash"]
homely = ["lunch", "home", "sorry", "tomorrow", "mum", "meeting"]
common = ["the", "you", "now", "call", "today", "please"]
labels = rng.choice(["ham", "spam"], 1000, p=[0.85, 0.15])
messages = [
    " ".join(
        rng.choice((spammy if label == "spam" else homely) * 3 + spammy + homely + common * 5, 8)
    )
    for label in labels
]

# Every word becomes a column, so a penalty is needed. Missing spam is the lesser evil here.
data = {"label": labels, "message": messages}
model = lk.fit("label ~ text(message)", data, penalty="cv", threshold="costs=3:1")
print(model.explain(), model.cross_validate(), sep="\n\n")
print("\n", model.predict({"message": ["claim your free cash prize", "sorry, home for lunch"]}))

figure, (words, curve) = panels(2)
model.plot.forest(words)
model.plot.precision_recall(curve)
save(figure, given.pictures, "spam")
