"""A cluster of outliers tilts least squares, and leaves RANSAC where it belongs."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg
from fastreg import plot

rng = np.random.default_rng(0)
X = rng.normal(size=(500, 1))
y = 80 * X[:, 0] + rng.normal(0, 10, 500)
X[:40], y[:40] = rng.normal(3, 0.5, (40, 1)), rng.normal(-3, 10, 40)

model = fastreg.RANSACRegressor(random_state=0).fit(X, y)
print("RANSAC slope:", model.estimator_.coef_[0])
print("Least-squares slope:", fastreg.LinearRegression().fit(X, y).coef_[0])

plot.outliers(model, X, y)
plt.show()
