"""Cross-validation chooses the lasso's penalty, where five columns in sixty matter."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg
from fastreg import plot

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 60))
y = X[:, :5] @ [3, -2.5, 2, -1.5, 1] + rng.normal(0, 2, 100)

model = fastreg.LassoCV(cv=10, rule="1se").fit(X, y)
print("Columns kept:", np.flatnonzero(model.coef_))

_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.cross_validation(model, ax=axes[0])
plot.path(model, X, y, ax=axes[1])
plt.show()
