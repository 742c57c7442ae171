"""Multinomial logistic models: `multinom` of R's nnet."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.glm.family import class_probabilities
from fastreg._parameters import check_choice
from fastreg._tables import Summary
from fastreg._types import Floats
from fastreg.models._likelihood_fit import LikelihoodFit
from fastreg.models.formula import ModelFrame, model_frame
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data


def multinom(formula: Any, data: Any, weights: Any = None) -> "MultinomialModel":
    """Fit log(P(class) / P(first class)) = X·b[class] by maximum likelihood.

    Parameters
    ----------
    formula : R's formula, whose response has a class for each row; or X.
    data : a pandas, polars or Arrow table, or a dict of columns; or y, after X.
    weights : how many cases each row stands for, as an array or a column's name.
    """
    return MultinomialModel(model_frame(formula, data, weights))


class MultinomialModel(LikelihoodFit):
    """The result of `multinom`.

    `classes` lists the response's levels. `coef` holds the coefficients of each class after the
    first in turn, with `names` such as "versicolor:(Intercept)" if there are several;
    `coef_matrix` has a row for each. `bic` counts the cases that the weights stand for.
    """

    _title = "Multinomial model"
    dispersion = 1.0

    def __init__(self, frame: ModelFrame) -> None:
        super().__init__(frame)
        self._check_frame()
        codes, classes = frame.response.classes()
        self._codes, self.classes = codes, list(classes)
        if len(classes) < 2:
            raise ValueError(
                f"The response {self.response_name} has the single class {classes[0]!r}. "
                "Include rows of other classes."
            )
        self._equations = count = len(classes) - 1
        fit, lead = self._maximise(), int(self._matrix.intercept)
        coef = np.column_stack([fit.intercept, fit.coef])
        coef[:, [1 + j for j in fit.aliased]] = np.nan
        self.coef = (coef[1:] - coef[0])[:, 1 - lead :].ravel()
        rows = np.arange(count + 1)[:, None], np.arange(fit.coef.size).reshape(count + 1, -1)
        order = np.hstack([rows[0], count + 1 + rows[1]])[1:, 1 - lead :].ravel()
        self._inverse_root = fit.covariance_root[order]
        if count > 1:
            self.names = [f"{label}:{name}" for label in classes[1:] for name in self.names]
        self.n_params = self.rank = int(np.count_nonzero(~np.isnan(self.coef)))
        self.loglik = -self.deviance / 2

    def _check_frame(self) -> None:
        response = self._frame.response
        if self._frame.offset is not None:
            raise ValueError("A multinomial model takes no offset. Remove it from the formula.")
        if response.kind == "matrix":
            raise ValueError(
                f"The response {response.name} has several columns. Give a row to each class, "
                "with its count as the weight."
            )
        if response.kind == "numeric" and (response.values % 1).any():
            distinct = len(np.unique(response.values))
            if distinct > max(20, len(response.values) / 2):
                raise ValueError(
                    f"The response {response.name} is continuous, with {distinct:,} different "
                    "values. Use lm or glm, or cut() it into classes."
                )

    def _problem(self, design: Design) -> GlmProblem:
        data = Data(design, self._codes, self._weights)
        intercept = self._frame.formula.intercept
        return GlmProblem(data, as_family("multinomial"), intercept, k=len(self.classes))

    @property
    def df_resid(self) -> int:
        return self.nobs * self._equations - self.rank

    @property
    def _sample_size(self) -> float:
        return float(self._weights_or_ones().sum())

    @property
    def response(self) -> Floats:
        """Each fitted row's position in `classes`."""
        return self._codes.astype(np.float64)

    @property
    def coef_matrix(self) -> Floats:
        """`coef` as R prints it, with a row for each class after the first."""
        return self.coef.reshape(self._equations, -1).copy()

    @cached_property
    def fitted(self) -> Floats:
        """The probability of each class, for each row in `rows`."""
        return self.predict()

    def residuals(self, kind: str = "response") -> Floats:
        """Return each class's indicator less its probability; or one "deviance" residual a row."""
        probabilities = self.predict()
        if check_choice("kind", kind, ("response", "deviance")) == "response":
            return (self._codes[:, None] == np.arange(len(self.classes))) - probabilities
        own = probabilities[np.arange(len(self._codes)), self._codes]
        return np.sqrt(-2 * self._weights_or_ones() * np.log(np.maximum(own, 1e-300)))

    def vcov(self, kind: str = "classical") -> Floats:
        """Return the covariance matrix of `coef`: the inverse of the information."""
        check_choice("kind", kind, ("classical",))
        covariance, undefined = self._inverse_root @ self._inverse_root.T, self._without_errors()
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance

    def summary(self) -> Summary:
        """Return a report of the fit, with Wald tests."""
        notes = [f"The log odds are against {self.classes[0]!r}."]
        notes += [*self._alias_notes(), *self._convergence_notes()]
        return Summary(
            self._heading(),
            self._coefficient_table(self.se),
            "\n".join(notes),
            f"Residual deviance: {self.deviance:.7g}\nAIC: {self.aic:.7g}",
        )

    def predict(self, new: Any = None, *, type: str = "response") -> NDArray[Any]:
        """Return the probability of each of `classes` for each row of `new`, NaN if incomplete.

        `new` defaults to the fitted rows. With `type="class"` the result is the most likely class,
        or None; with "link", the log odds against the first class.
        """
        check_choice("type", type, ("response", "probs", "class", "link"))
        rows = self._new_rows(new, None)
        coef = np.nan_to_num(self.coef_matrix)
        coef = np.pad(coef, [(1, 0), (1 - rows.matrix.intercept, 0)])
        scores = np.empty((0, len(coef)))
        if rows.matrix.n_rows:
            scores = products.predict(rows.matrix.design(), coef[:, 1:], coef[:, 0])[0]
        if type != "class":
            return rows.restore(scores if type == "link" else class_probabilities(scores))
        labels: list[Any] = self.classes
        if self._frame.response.kind == "numeric":
            labels = np.unique(self._frame.response.values).tolist()
        elif self._frame.response.kind == "logical":
            labels = [False, True]
        best = np.nan_to_num(rows.restore(scores.argmax(axis=1) + 0.0), nan=-1).astype(np.intp)
        return np.array(labels if rows.kept is None else [*labels, None]).take(best)
