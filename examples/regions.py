"""Two classes, divided by a straight line and by a polynomial."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg
from fastreg import plot

rng = np.random.default_rng(0)
x1, x2 = rng.uniform(-4, 4, (2, 400))
above = x2 + rng.logistic(0, 0.5, 400) > 1.3 * x1 - 0.12 * x1**3
table = {"x1": x1, "x2": x2, "side": np.where(above, "north", "south")}

_, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
for formula, ax in zip(["side ~ x1 + x2", "side ~ poly(x1, 4) + x2"], axes, strict=True):
    plot.regions(fastreg.glm(formula, table, family="binomial"), ax=ax).set_title(formula)
plt.show()
