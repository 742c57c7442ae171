"""A pytest plugin that runs scikit-learn's own installed tests on fastreg's classes.

`make compatibility` uses it. Tests of scikit-learn's internals and of its particular solvers fail;
docs/scikit-learn.md lists the differences that a program can meet.
"""

import sklearn.kernel_ridge
import sklearn.preprocessing
from sklearn import linear_model

import fastreg

# Private helpers with which the tests work out what to expect.
LENT = ("_get_loss", "_combinations", "_num_combinations")

for home in (linear_model, sklearn.kernel_ridge, sklearn.preprocessing):
    for name in set(dir(home)) & set(dir(fastreg)):
        theirs, ours = getattr(home, name), getattr(fastreg, name)
        if callable(theirs):
            setattr(home, name, ours)
            for helper in vars(theirs).keys() & LENT:
                setattr(ours, helper, vars(theirs)[helper])
