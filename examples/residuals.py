"""Choose a model of fuel use step by step, and check its residuals."""

import matplotlib.pyplot as plt

import fastreg
from fastreg import datasets

fit = fastreg.step(fastreg.lm("mpg ~ .", datasets.mtcars()), direction="backward")
print(fit.steps)
print(fit.summary())

fit.plot()
plt.show()
