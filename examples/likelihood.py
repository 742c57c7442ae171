"""Minimise a sum of squares with optim, and fit a normal distribution with mle."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg


def rss(line, x, y):
    return np.sum((y - line[0] - line[1] * x) ** 2)


x, y = np.array([1, 3, 3, 5, 6, 7, 9, 12]), np.array([4, 5, 8, 6, 9, 10, 13, 17])
print("Intercept and slope:", fastreg.optim([0, 1], rss, x=x, y=y).par)

draws = np.random.default_rng(0).normal(2, 3, 1000)


def log_density(values, mean, sigma):
    return -(((values - mean) / sigma) ** 2) / 2 - np.log(sigma * np.sqrt(2 * np.pi))


fit = fastreg.mle(
    lambda mean, sigma: -log_density(draws, mean, sigma).sum(),
    start={"mean": 0, "sigma": 1},
    lower={"sigma": 0},
)
print(fit.summary())

grid = np.linspace(draws.min(), draws.max(), 200)
_, ax = plt.subplots(layout="constrained")
ax.hist(draws, bins=30, density=True, color="lightgrey")
ax.plot(grid, np.exp(log_density(grid, *fit.coef)), color="#0072B2", lw=2)
ax.set(xlabel="Value", ylabel="Density")
plt.show()
