"""What grouped, stacked and rolling fits return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastreg._limits import require_memory
from fastreg._parameters import check_flag
from fastreg._saving import Saved
from fastreg._types import Floats


@dataclass(eq=False)
class ManyFits(Saved):
    """Least-squares or ridge fits, with a row or an entry for each.

    Attributes
    ----------
    coef, intercept : as `ols` or `ridge` gives them for that fit's rows; NaN if there is no fit.
    rank : the rank of the centred X.
    nobs : the number of rows with positive weight.
    se, intercept_se : the standard errors, or None unless they were asked for. They are NaN where
        the rows do not determine a coefficient, or leave no degrees of freedom.
    fit_intercept : whether the fits have an intercept.
    """

    coef: Floats
    intercept: Floats
    rank: NDArray[np.int32]
    nobs: NDArray[np.int32]
    se: Floats | None
    intercept_se: Floats | None
    fit_intercept: bool

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """For each fit, one of four words.

        "ok" : the solution is unique.
        "singular" : columns are constant or collinear, and `coef` is the shortest solution.
        "short" : the same, because there are fewer rows than coefficients.
        "none" : there is no fit.
        """
        p = self.coef.shape[1]
        codes = (self.rank < p) * (1 + (self.nobs < p + self.fit_intercept))
        codes[np.isnan(self.intercept)] = 3
        return np.array(["ok", "singular", "short", "none"])[codes]

    @classmethod
    def _allocate(
        cls, count: int, p: int, fit_intercept: bool, standard_errors: bool, *rest: Any
    ) -> Self:
        fit_intercept = check_flag("fit_intercept", fit_intercept)
        errors = check_flag("standard_errors", standard_errors)
        require_memory(
            8.0 * count * p * (1 + errors), f"{count:,} fits of {p:,} columns", "Fit a part."
        )
        return cls(
            np.empty((count, p)),
            np.empty(count),
            np.empty(count, np.int32),
            np.empty(count, np.int32),
            np.empty((count, p)) if errors else None,
            np.empty(count) if errors else None,
            fit_intercept,
            *rest,
        )
