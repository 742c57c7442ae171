"""A pytest plugin that runs scikit-learn's own installed tests on fastreg's classes.

`make compatibility` uses it. Tests of scikit-learn's internals and of its particular solvers fail;
docs/scikit-learn.md lists the differences that a program can meet.
"""

import sklearn.kernel_ridge
import sklearn.preprocessing
from sklearn import linear_model

import fastreg

for home in (linear_model, sklearn.kernel_ridge, sklearn.preprocessing):
    for name in set(dir(home)) & set(dir(fastreg)):
        if callable(getattr(home, name)):
            setattr(home, name, getattr(fastreg, name))
