"""Pictures of fits, drawn with matplotlib. Each accepts `ax=` and returns the axes.

A fit is a fitted estimator, a scikit-learn pipeline that ends in one, or a formula model. A
formula model brings its own rows; the others need `X` and `y`.
"""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(__name__, __file__)
