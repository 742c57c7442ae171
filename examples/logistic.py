"""Which cars have a manual gearbox? A logistic model, a test of it, and its errors."""

import matplotlib.pyplot as plt

import fastreg
from fastreg import datasets, metrics, plot

cars = datasets.mtcars()
small = fastreg.glm("am ~ wt", cars, family="binomial")
large = fastreg.glm("am ~ cyl + hp + wt", cars, family="binomial")
print(large.summary())
print(fastreg.lrtest(small, large))
print(metrics.confusion_matrix(cars["am"], large.fitted > 0.5))

_, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
plot.curve(small, interval="confidence", ax=axes[0])
plot.confusion(large, ax=axes[1])
plot.roc(large, ax=axes[2])
plt.show()
