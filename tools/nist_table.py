"""Print the table of correct digits in docs/accuracy.md."""

import os
from pathlib import Path

import numpy as np
from sklearn import linear_model

import fastreg
from tests import nist

print(
    "| Problem | Possible | fastreg | Its standard errors | scikit-learn | `numpy.linalg.lstsq` |"
)
print("|---|--:|--:|--:|--:|--:|")
for name, possible in nist.BEST_DIGITS.items():
    X, y, has_intercept, coef, se = nist.load(Path(os.environ["FASTREG_REFERENCE_DATA"]), name)
    first = 1 - has_intercept
    ours, theirs = (
        library.LinearRegression(fit_intercept=has_intercept).fit(X, y)
        for library in (fastreg, linear_model)
    )
    columns = {f"x{j}": column for j, column in enumerate(X.T)}
    model = fastreg.lm("y ~ ." if has_intercept else "y ~ 0 + .", {"y": y, **columns})
    cells = [
        possible,
        nist.digits(np.r_[ours.intercept_, ours.coef_][first:], coef),
        nist.digits(model.se, se),
        nist.digits(np.r_[theirs.intercept_, theirs.coef_][first:], coef),
        nist.digits(np.linalg.lstsq(np.c_[np.ones(len(y)), X][:, first:], y)[0], coef),
    ]
    print(f"| {name} | {' | '.join(f'{abs(max(cell, 0)):.1f}' for cell in cells)} |")
