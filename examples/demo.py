"""Fit a model to the 1974 Motor Trend cars, print its summary, and draw it in build/demo.png."""

from pathlib import Path

import matplotlib.pyplot as plt

import fastreg
from fastreg import datasets, plot

fit = fastreg.lm("mpg ~ poly(wt, 2) + hp", datasets.mtcars())
print(fit.summary())

figure, panels = plt.subplot_mosaic("CCab;CCcd", figsize=(13, 6), layout="constrained")
plot.curve(fit, interval="both", ax=panels["C"])
fit.plot(ax=[panels[name] for name in "abcd"])

picture = Path("build/demo.png")
picture.parent.mkdir(exist_ok=True)
figure.savefig(picture)
print(f"\nThe figure is in {picture}.")
