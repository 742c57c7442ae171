"""Ridge over a grid of penalties: the path, and the choice of one."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from fastreg._parameters import (
    ParameterError,
    check_choice,
    check_flag,
    check_integer,
    check_penalties,
)
from fastreg._types import Floats
from fastreg.estimators._base import Regressor
from fastreg.estimators._scoring import make_scorer
from fastreg.estimators.least_squares import Ridge, RidgeRegressor
from fastreg.solvers._conversion import take_rows
from fastreg.solvers._folds import RULES, choose_penalty, make_folds
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge, penalty_factors
from fastreg.solvers._linear.ridge_path import (
    default_alphas,
    fold_scores,
    path_errors,
    solve_path,
    spectrum_of,
)
from fastreg.solvers._linear.spectrum import Spectrum
from fastreg.solvers._result import LinearFit, RidgePath


def ridge_path(
    X: Any,
    y: Any,
    alphas: Any = 100,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    standardize: bool = False,
) -> RidgePath:
    """`Ridge`'s solution for each penalty, as (alphas, coefs, intercepts).

    Parameters
    ----------
    alphas : the penalties, whose order is kept; or how many to spread over the useful range.
    X, y, fit_intercept, sample_weight, standardize : as for `Ridge`.
    """
    data = Data(X, y, sample_weight, several_targets=True)
    if isinstance(alphas, Integral):
        alphas = default_alphas(data, check_integer("alphas", alphas), standardize)
    alphas = check_penalties("alphas", alphas)
    coefs, intercepts = solve_path(
        data, alphas, check_flag("fit_intercept", fit_intercept), standardize
    )
    targets = 0 if data.y.ndim == 1 else slice(None)
    return RidgePath(alphas, np.moveaxis(coefs, 0, -1)[targets], intercepts.T[targets])


class _Predictions(Regressor):
    """Lets a scorer, which wants an estimator, score predictions that are already made."""

    def predict(self, X: Any) -> Any:
        return X


class RidgeCV(RidgeRegressor):
    """`Ridge`, with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : the penalties to try.
    cv : None for exact leave-one-out, at about the cost of one fit; "gcv" for generalised
        cross-validation, n·RSS / (n - df)²; or a number of folds, a scikit-learn splitter or
        (train, test) pairs.
    scoring : a scikit-learn scorer or its name. By default folds are scored by R². The other
        two, and folds that leave R² undefined, are scored by the negated mean squared error.
    rule : "min" takes the best score; "1se" the largest alpha within a standard error of it.
    store_cv_results : keep `cv_results_` (leave-one-out only).
    alpha_per_target : choose an alpha for each target (not with folds).
    fit_intercept, standardize : as for `Ridge`. Each fold is standardised by its training rows,
        and leave-one-out and GCV by all rows.
    gcv_mode : accepted for scikit-learn's sake.

    Attributes
    ----------
    alpha_, best_score_ : the choice and its score.
    scores_ : the score of every alpha; with `alpha_per_target`, a row for each target.
    coef_, intercept_ : the fit to all rows.
    cv_results_ : rows x (targets x) alphas. The squared leave-one-out errors, or with `scoring`
        the leave-one-out predictions.
    """

    alpha_: Any
    best_score_: Any

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        standardize: bool = False,
        rule: str = "min",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.standardize = standardize
        self.rule = rule

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha and fit. `groups` goes to the splitter."""
        uses_gcv = isinstance(self.cv, str) and self.cv == "gcv"
        uses_folds = self.cv is not None and not uses_gcv
        alphas = self._checked_alphas(uses_gcv, uses_folds, groups)
        data = self._training_data(X, y, sample_weight)
        if uses_folds:
            scores = self._fold_scores(X, data, alphas, groups)
            best = choose_penalty(-scores, alphas, self.rule)
            factors = penalty_factors(data, self.standardize, None)
            fit = fit_ridge(data, alphas[best], self.fit_intercept, factors)
            self._choose(alphas, scores.mean(axis=1)[None], [best])
            return self._store(data, fit)

        if data.design.n < 2:
            raise ValueError("Cross-validation needs two rows or more, but X has 1 sample.")
        spectrum = spectrum_of(data, alphas, bool(self.fit_intercept), self.standardize)
        if uses_gcv:
            scores = -self._pool(spectrum.gcv(alphas))
            chosen = list(scores.argmax(axis=1))
        else:
            scores, chosen = self._leave_one_out(spectrum, alphas)
        coefs, intercepts = spectrum.solve(alphas[chosen])
        targets = np.arange(coefs.shape[1])
        own = targets if len(chosen) > 1 else 0
        self._choose(alphas, scores, chosen)
        solution = LinearFit(coefs[own, targets], intercepts[own, targets])
        return self._store(data, solution.for_targets(data.y))

    def _checked_alphas(self, uses_gcv: bool, uses_folds: bool, groups: Any) -> Floats:
        for name in ("fit_intercept", "store_cv_results", "alpha_per_target"):
            check_flag(name, getattr(self, name))
        check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        check_choice("rule", self.rule, RULES)
        alphas = check_penalties("alphas", self.alphas)
        has_scorer, one_se = self.scoring is not None, self.rule == "1se"
        for conflict, what in (
            (self.cv is not None and self.store_cv_results, "cv!=None and store_cv_results=True"),
            (uses_folds and self.alpha_per_target, "cv!=None and alpha_per_target=True"),
            (uses_gcv and (has_scorer or one_se), "cv='gcv' and scoring or rule='1se'"),
            (not uses_folds and has_scorer and one_se, "scoring and rule='1se' without folds"),
            (not uses_folds and groups is not None, "groups and a cv that is no splitter"),
            (not uses_folds and not alphas.all(), "alphas of zero and a cv without folds"),
        ):
            if conflict:
                raise ParameterError(f"{what} are incompatible. Change one of them.")
        return alphas

    def _pool(self, values: Floats) -> Floats:
        """Average over the targets, the first axis, unless each has its own alpha."""
        return values if self.alpha_per_target else values.mean(axis=0, keepdims=True)

    def _choose(self, alphas: Floats, scores: Floats, chosen: list[int]) -> None:
        best = scores[np.arange(len(chosen)), chosen]
        if len(chosen) > 1:
            self.alpha_, self.best_score_, self.scores_ = alphas[chosen], best, scores
        else:
            self.alpha_, self.best_score_ = alphas[chosen[0]], best[0]
            self.scores_ = scores[0]

    def _leave_one_out(self, spectrum: Spectrum, alphas: Floats) -> tuple[Floats, list[int]]:
        data, n = spectrum.data, spectrum.data.design.n
        keep = self.store_cv_results or self.scoring is not None or self.rule == "1se"
        sums, errors = spectrum.leave_one_out(alphas, keep)
        scores, results = -self._pool(sums) / n, None if errors is None else errors**2
        if errors is not None and self.scoring is not None:
            Y = data.y.reshape(n, -1).T
            if data.weights is not None:
                errors /= np.sqrt(np.where(data.weights > 0, data.weights, 1))
            results = Y[:, None] - errors
            scores = self._score_predictions(data, results)
        losses = self._pool(results) if results is not None and self.rule == "1se" else None
        if results is not None and self.store_cv_results:
            self.cv_results_ = results[0].T if data.y.ndim == 1 else np.moveaxis(results, -1, 0)
        by_target = -scores[..., None] if losses is None else losses
        return scores, [choose_penalty(loss, alphas, self.rule) for loss in by_target]

    def _score_predictions(self, data: Data, predictions: Floats) -> Floats:
        score = make_scorer(self.scoring)
        groups: Any = [(data.y, np.moveaxis(predictions, 0, -1).reshape(-1, *data.y.shape))]
        if self.alpha_per_target and data.y.ndim == 2:
            groups = zip(data.y.T, predictions, strict=True)
        return np.array(
            [[score(_Predictions(), p, y, data.weights) for p in each] for y, each in groups]
        )

    def _fold_scores(self, X: Any, data: Data, alphas: Floats, groups: Any) -> Floats:
        """alphas x folds"""
        data.require_finite()
        scores: list[Any] = []
        for train, rows in make_folds(self.cv, X, data.y, data.design.n, groups):
            path = solve_path(data.take(train), alphas, bool(self.fit_intercept), self.standardize)
            test = data.take(rows)
            if self.scoring is None:
                scores.append(path_errors(test, *path))
                continue
            score, X_test = make_scorer(self.scoring), take_rows(X, rows)
            models = [
                Ridge(alpha)._store(data, LinearFit(coef, intercept).for_targets(data.y))
                for alpha, coef, intercept in zip(alphas, *path, strict=True)
            ]
            scores.append(np.array([score(m, X_test, test.y, test.weights) for m in models]))
        return fold_scores(scores) if self.scoring is None else np.transpose(scores)
