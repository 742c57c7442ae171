"""What the estimators of generalised linear models share."""

from typing import Any

import numpy as np

from fastreg._parameters import check_flag, check_integer, check_number
from fastreg._types import Floats
from fastreg.estimators._base import Estimator, warn_of_column_vector
from fastreg.solvers._glm.families import Family
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data, as_row_values, linear_predictor
from fastreg.solvers._result import LinearFit


class GlmEstimator(Estimator):
    coef_: Any
    intercept_: Any
    fit_intercept: bool
    max_iter: int
    tol: float
    verbose: int
    _needs_offset = False

    def _problem(self, data: Any, family: Family, offset: Any, k: int = 1) -> GlmProblem:
        check_integer("verbose", self.verbose, 0)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        if isinstance(data, Data):
            offset = None if offset is None else as_row_values(offset, data.design.n, "offset")
            problem = GlmProblem(data, family, fit_intercept, offset, k)
        else:
            problem = data.problem(family, fit_intercept, k)
        problem.max_iter = check_integer("max_iter", self.max_iter, 0) or 1
        problem.tolerance = check_number("tol", self.tol)
        return problem

    def _survey_partitions(self, X: Any, y: Any, *arguments: Any) -> tuple[Any, Any]:
        from fastreg.solvers._glm.partitions import survey_partitions

        surveyed = survey_partitions(X, y, *arguments)
        if np.ndim(y) == 2:
            warn_of_column_vector()
        return surveyed

    def _warm_start(self, warm_start: Any, problem: GlmProblem) -> LinearFit | None:
        if not check_flag("warm_start", warm_start) or "coef_" not in self.__dict__:
            return None
        coef, intercept = self._dense_coef(), np.ravel(self.intercept_)
        if (coef.size, intercept.size) != (problem.k * problem.data.design.p, problem.k):
            return None
        return (
            LinearFit(coef, intercept) if problem.k > 1 else LinearFit(coef.ravel(), intercept[0])
        )

    def _record_problem(self, problem: GlmProblem) -> None:
        self._needs_offset = problem.offset is not None
        self._record_columns(problem.data.design.p, problem.data.labels)

    def _dense_coef(self) -> Floats:
        coef = self.coef_
        return coef.toarray() if hasattr(coef, "toarray") else np.asarray(coef)

    def _linear_predictor(self, X: Any, offset: Any) -> Floats:
        """A value per row, or with more than two classes a column for each."""
        design = self._prediction_design(X)
        coef = self._dense_coef()
        eta = linear_predictor(
            X, design, coef[0] if coef.shape[:-1] == (1,) else coef, self.intercept_
        )
        if offset is not None:
            if eta.ndim == 2:
                raise ValueError("A model of more than two classes takes no offset.")
            eta += as_row_values(offset, design.n, "offset")
        elif self._needs_offset:
            raise ValueError(
                f"This {type(self).__name__} was fitted with an offset, so its predictions need "
                "one. Pass offset= with a value for each row, or offset=0 to leave it out."
            )
        return eta
