"""The front end of the models: from a formula and a table to R's design, and again for new data.

Fitting::

    frame = model_frame("y ~ x * g", data, weights, offset)    # or model_frame(X, y, ...)
    frame.response     # .name .kind .values .levels; .numeric() and .classes() check the kind
    frame.weights, frame.offset, frame.n_rows, frame.n_dropped, frame.kept
    frame.groups("firm")       # (codes, names) on the kept rows; frame.column() for raw values
    matrix = frame.matrix()    # .blocks .names .assign .intercept .coefficient_names .design()

Sub-models on the same rows, without evaluating any variable again::

    formula = frame.formula    # .terms .labels .intercept; str() prints it
    frame.matrix(formula.with_terms(formula.terms[:-1]))

A term is the frozenset of its variables' labels, so `a < b` tests marginality, and terms of
different formulas compare. To go beyond the formula::

    scope = formula.update("~ .^2 + z")
    wide = frame.widened(scope)        # drops more rows if z has gaps: compare n_rows
    wide.matrix(formula.with_terms([*formula.terms, scope.terms[-1]], scope))

Prediction::

    spec = frame.spec()                # or frame.spec(sub_model); pickle spec.to_plain()
    new = Spec.from_plain(plain).apply(table, offset)    # .matrix and .offset of the complete rows
    new.restore(predictions)           # one for each row of the table, NaN where incomplete

A frame has its own copy of the columns that it uses, and goes back to the caller's table only for
others; a spec holds no rows.
"""

from fastreg.models.formula.frame import ModelFrame, Response, model_frame
from fastreg.models.formula.matrix import ModelMatrix
from fastreg.models.formula.spec import NewData, Spec
from fastreg.models.formula.terms import Formula, Term

__all__ = [
    "Formula",
    "ModelFrame",
    "ModelMatrix",
    "NewData",
    "Response",
    "Spec",
    "Term",
    "model_frame",
]
