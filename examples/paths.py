"""How ridge, the lasso and L1 logistic regression shrink their coefficients."""

import matplotlib.pyplot as plt
import numpy as np

import fastreg
from fastreg import datasets, plot

cars = datasets.mtcars()
names = ["cyl", "disp", "hp", "drat", "wt", "qsec"]
X = np.column_stack([cars[name] for name in names])
X = (X - X.mean(axis=0)) / X.std(axis=0)

paths = {
    "Ridge for mpg": fastreg.ridge_path(X, cars["mpg"]),
    "Lasso for mpg": fastreg.lasso_path(X, cars["mpg"], fit_intercept=True),
    "L1 logistic for vs": fastreg.logistic_path(X, cars["vs"]),
}
_, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
for (title, path), ax in zip(paths.items(), axes, strict=True):
    plot.path(path, names=names, ax=ax).set_title(title)
plt.show()
