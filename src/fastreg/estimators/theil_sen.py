"""The Theil-Sen estimator."""

from typing import Any, Self

from fastreg._parameters import check_number
from fastreg.estimators._base import LinearRegressor
from fastreg.solvers._robust.theil_sen import fit_theil_sen


class TheilSenRegressor(LinearRegressor):
    """The spatial median of (intercept, coef) over least-squares fits to subsets of the rows.

    Parameters
    ----------
    fit_intercept : whether there is an intercept.
    max_subpopulation : if there are more subsets than this, so many are drawn at random.
    n_subsamples : the rows in a subset; by default as many as there are unknowns, which
        withstands the most outliers. With all rows, the fit is least squares.
    max_iter : the most iterations for the spatial median.
    random_state : a seed, RandomState or Generator.
    verbose : whether to print the breakdown point and the number of subsets.
    tol, n_jobs : accepted for scikit-learn's sake. The median is found to about ten digits.

    Attributes
    ----------
    coef_, intercept_ : the median.
    breakdown_ : the share of outliers at which half of the subsets hold one.
    n_iter_, n_subpopulation_ : the numbers of iterations and of subsets.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_subpopulation: float = 1e4,
        n_subsamples: int | None = None,
        max_iter: int = 300,
        tol: float = 1e-3,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_subpopulation = max_subpopulation
        self.n_subsamples = n_subsamples
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (n x p) and y (n values)."""
        check_number("tol", self.tol)
        data = self._training_data(X, y)
        fit = fit_theil_sen(
            data,
            self.fit_intercept,
            self.n_subsamples,
            self.max_subpopulation,
            self.max_iter,
            self.random_state,
        )
        self.breakdown_, self.n_iter_ = fit.breakdown, fit.n_iter
        self.n_subpopulation_ = fit.n_subsets
        if self.verbose:
            print(
                f"{fit.n_subsets} subsets of {data.design.n} rows. Breakdown point "
                f"{fit.breakdown:.3g}: up to {int(fit.breakdown * data.design.n)} outliers."
            )
        return self._store(data, fit)
