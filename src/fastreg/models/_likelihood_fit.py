"""What `glm` and `multinom` share: the maximum of a likelihood, and what may be wrong with it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.exceptions import ConvergenceWarning, SeparationWarning, warn
from fastreg.models._formula_fit import FormulaFit
from fastreg.models.formula import ModelMatrix
from fastreg.models.formula.spelling import listing
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._result import LinearFit


class LikelihoodFit(FormulaFit):
    """A model that Newton's method fits.

    Attributes
    ----------
    converged : whether the optimum was reached. False if there is no finite one.
    n_iter : the number of Newton steps.
    separated : the columns whose best coefficients are infinite. Those in `coef` are merely
        large, and have no standard errors.
    """

    _equations = 1  # the sets of coefficients

    def _problem(self, design: Any) -> GlmProblem:
        raise NotImplementedError

    def _start(self, matrix: ModelMatrix) -> LinearFit | None:
        """Where to begin the search for a model with these columns."""
        return None

    def _maximise(self, start: LinearFit | None = None) -> GlmFit:
        fit = fit_glm(replace(self._problem(self._design), inference=True), start)
        self.converged, self.n_iter, self.deviance = fit.converged, fit.n_iter, fit.deviance
        self.separated = [self._matrix.names[j] for j in fit.separated]
        self._on_boundary, self._infinite_intercept = fit.on_boundary, fit.infinite_intercept
        for note in self._convergence_notes():
            category = SeparationWarning if self.separated else ConvergenceWarning
            warn(note, UserWarning if self.converged else category)
        return fit

    def _convergence_notes(self) -> list[str]:
        if self.separated:
            return [
                f"Separation: some responses are predicted perfectly by {listing(self.separated)}. "
                f"The best coefficients there{' and the intercept' * self._infinite_intercept} "
                "are infinite: those shown are merely large, and have "
                "no standard errors. Test such terms with drop1, or drop or merge them."
            ]
        if not self.converged:
            return [
                f"The fit did not converge in {self.n_iter} iterations. "
                "Check the data for extreme values, or use another link."
            ]
        edge = (
            "Some fitted means are at the edge of their range, so the standard errors are "
            "unreliable and new rows may get impossible means. Consider another link."
        )
        return [edge] if self._on_boundary else []

    def _without_errors(self) -> Any:
        """Which coefficients are aliased or infinite."""
        undefined = np.isnan(self.coef)
        if self.separated:
            infinite = np.isin(self._matrix.coefficient_names, self.separated)
            infinite[0] |= self._infinite_intercept
            undefined |= np.tile(infinite, self._equations)
        return undefined

    def _deviance_with(self, matrix: ModelMatrix) -> tuple[float, int]:
        try:
            fit = fit_glm(self._problem(matrix.design()), self._start(matrix))
        except ValueError:  # no coefficients give every row a valid mean, as η = 0 does not for 1/η
            return math.inf, self._equations * len(matrix.coefficient_names)
        if not (fit.converged or fit.separated):
            warn("The fit of a related model did not converge.", ConvergenceWarning)
        return fit.deviance, self._equations * (len(matrix.coefficient_names) - len(fit.aliased))

    def _rows_of_root(self, fit: GlmFit) -> Floats:
        """The covariance's root, without the zero rows of absent intercepts."""
        return fit.covariance_root[0 if self._matrix.intercept else np.size(fit.intercept) :]
