"""A line, a polynomial, the same polynomial shrunk by ridge, and a kernel smoother."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg
from fastreg import plot

x = np.linspace(-4, 4, 81)
y = 1 + 0.5 * x + 1.5 * np.sin(1.6 * x) + np.random.default_rng(0).normal(0, 0.5, len(x))
table = {"y": y, "x": x} | {f"x{k}": x**k for k in range(2, 11)}

fits = {
    "line": fastreg.lm("y ~ x", table),
    "degree 10": fastreg.lm("y ~ .", table),
    "degree 10, ridge": fastreg.ridge("y ~ .", table, lam=0.01),
    "kernel": fastreg.KernelRegression().fit(x[:, None], y),
}
plot.curve(fits)
plt.show()
