"""A straight line: fit it to seven salaries, and test it on the other three."""

import matplotlib.pyplot as plt

import fastreg
from fastreg import datasets, metrics, plot

train, test = fastreg.train_test_split(datasets.salary(), train_size=0.7, random_state=0)
fit = fastreg.lm("Salary ~ YearsExperience", train)
print(fit.summary())
print("Test RMSE:", metrics.rmse(test["Salary"], fit.predict(test)))

plot.curve(fit, test=test, interval="both")
plt.show()
