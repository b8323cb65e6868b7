"""Why a straight line fails as a classifier, and what replaces it. The data is generated."""

import numpy as np
from pictures import arguments, panels, save

import logitkit as lk
from logitkit import learn

given = arguments(__doc__)
rng = np.random.default_rng(1)
hours = rng.uniform(0, 10, 30)
passed = (rng.random(30) < learn.sigmoid(1.5 * (hours - 5))).astype(int)
figure, (lines, curves, losses) = panels(3)
grid = np.linspace(-2, 42, 300)

# One more student studies for 40 hours and passes, which should surprise nobody.
for name, x, y, style in [
    ("30 students", hours, passed, {"color": "#0072B2"}),
    ("with the outlier", np.r_[hours, 40], np.r_[passed, 1], {"color": "#D55E00", "ls": "--"}),
]:
    slope, start = np.polyfit(x, y, 1)
    model = lk.fit("passed ~ hours", {"hours": x, "passed": y})
    print(
        f"{name}: the line predicts up to {start + slope * x.max():.2f} and crosses 0.5 at "
        f"{(0.5 - start) / slope:.2f} hours; the sigmoid at "
        f"{-model.coef.Intercept / model.coef.hours:.2f}"
    )
    lines.plot(grid, start + slope * grid, label=name, **style)
    curves.plot(grid, model.predict_proba({"hours": grid})[:, 1], label=name, **style)
for ax, title in (lines, "A line leaves 0 to 1, and tilts"), (curves, "The sigmoid does neither"):
    ax.scatter(x, y, 15, "black")
    ax.axhline(0.5, color="grey", ls=":")
    ax.set(title=title, xlabel="Hours of study", ylabel="Passed", ylim=(-0.4, 1.6))
    ax.legend(loc="lower right")

print("\nOdds remove the ceiling of 1, and their logarithm removes the floor of 0:")
for p in 0.01, 0.2, 0.5, 0.8, 0.99:
    print(f"  probability {p:4}   odds {learn.odds(p):6.2f}   log-odds {learn.logit(p):5.2f}")

# Squared error goes flat where the model is most wrong, so descent has no slope to follow.
log_odds = np.linspace(-6, 6, 200)
losses.plot(
    log_odds, [learn.cost([z], [[1]], [1]) for z in log_odds], "#0072B2", label="Cross-entropy"
)
losses.plot(log_odds, (1 - learn.sigmoid(log_odds)) ** 2, "#D55E00", ls="--", label="Squared error")
losses.set(title="The loss for a student who passed", xlabel="Predicted log-odds", ylabel="Loss")
losses.legend()
save(figure, given.pictures, "straight_line")
