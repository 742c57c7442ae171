"""Logistic regression with its penalty chosen by cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from fastreg._parameters import (
    ParameterError,
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from fastreg._types import Floats, Indices
from fastreg.estimators._classifier import (
    PENALTIES,
    LogisticClassifier,
    likeliest,
    log_probabilities,
)
from fastreg.estimators._scoring import make_scorer
from fastreg.estimators.logistic import LogisticRegression
from fastreg.estimators.logistic_paths import check_Cs
from fastreg.solvers._conversion import take_rows
from fastreg.solvers._folds import RULES, choose_penalty, make_folds
from fastreg.solvers._glm.classes import as_labels
from fastreg.solvers._glm.path import fit_path
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._glm.solver import fit_and_warn, penalty_factors, set_penalty
from fastreg.solvers._input import as_weights, check_length
from fastreg.solvers._progress import progress
from fastreg.solvers._result import LinearFit

_ACCURACY = (None, "warn", "accuracy")


def _is_unset(value: Any) -> bool:
    """scikit-learn's default, which its `get_params` gives, is "warn"."""
    return value is None or (isinstance(value, str) and value == "warn")


def _rows_of(problem: GlmProblem, rows: Indices) -> GlmProblem:
    offset = None if problem.offset is None else problem.offset[rows]
    return replace(problem, data=problem.data.take(rows), offset=offset)


def _fit_to_one_class(part: GlmProblem) -> GlmFit | None:
    """The stand-in for a training fold with one of two classes, whose best intercept is infinite.

    It is the same at every penalty: no slopes, and the odds with half a row of the other class.
    """
    y = part.data.y if part.data.weights is None else part.data.y[part.data.weights > 0]
    if part.k > 1 or not part.fit_intercept or y.min() < y.max():
        return None
    intercept = (2 * y[0] - 1) * np.log(2 * len(y) + 1)
    return GlmFit(np.zeros(part.data.design.p), intercept, n_iter=0, family=part.family)


def _mean_log_probability(eta: Floats, codes: Indices, weights: Floats | None) -> float:
    return np.average(log_probabilities(eta)[np.arange(len(eta)), codes], weights=weights)


class LogisticRegressionCV(LogisticClassifier):
    """`LogisticRegression` at the C and l1_ratio that score best in cross-validation.

    Parameters
    ----------
    Cs : the values to try, or how many to spread on a log scale from 1e-4 to 1e4.
    l1_ratios : the shares of L1 to try. None means L2 alone.
    penalty : "l1", "l2" or "elasticnet", instead of letting `l1_ratios` decide.
    cv : a number of stratified folds (None: 5), a splitter, or (train, test) pairs.
    scoring : "accuracy" (the default), "neg_log_loss", or any scorer of scikit-learn's.
    rule : "min" takes the best mean score; "1se" the strongest penalty within a standard error.
    refit : whether to fit all rows at the end, or else to average each fold's best fit.
    use_legacy_attributes : whether the attributes have scikit-learn's older form, with `C_` and
        `l1_ratio_` repeated for each class, and `scores_` and `coefs_paths_` as dicts by class.
    fit_intercept, class_weight, penalty_factor, standardize, max_iter, tol : as in
        `LogisticRegression`.
    verbose : whether to show progress.
    solver, dual, intercept_scaling, random_state, n_jobs : accepted for scikit-learn's sake.

    Attributes
    ----------
    classes_, coef_, intercept_ : as in `LogisticRegression`.
    C_, l1_ratio_ : the choice, from `Cs_` and `l1_ratios_`.
    scores_, n_iter_ : folds x ratios x Cs; in the older form folds x Cs, then ratios if given.
    coefs_paths_ : the same, then a row per class of coefficients with the intercept last.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        penalty: str = "deprecated",
        cv: Any = None,
        scoring: Any = None,
        rule: str = "min",
        refit: bool = True,
        use_legacy_attributes: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        penalty_factor: Any = None,
        standardize: bool = False,
        max_iter: int = 100,
        tol: float = 1e-4,
        verbose: int = 0,
        solver: str = "lbfgs",
        dual: bool = False,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.penalty = penalty
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.solver = solver
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _grid(self) -> tuple[Floats, Floats]:
        if isinstance(self.Cs, Integral):
            Cs = np.logspace(-4, 4, check_integer("Cs", self.Cs))
        else:
            Cs = check_Cs(self.Cs)
        penalty = check_choice("penalty", self.penalty, PENALTIES[:-1])
        if penalty in ("l1", "l2") or (penalty == "deprecated" and _is_unset(self.l1_ratios)):
            return Cs, np.array([float(penalty == "l1")])
        if np.ndim(self.l1_ratios) != 1 or not len(self.l1_ratios):
            raise ParameterError(
                f"l1_ratios must be a list of numbers from 0 to 1, but it is {self.l1_ratios!r}."
            )
        return Cs, np.array([check_number("l1_ratios", ratio, 0, 1) for ratio in self.l1_ratios])

    def _fold_scorer(
        self, X: Any, problem: GlmProblem, classes: Any, rows: Indices, weights: Floats | None
    ) -> Callable[[GlmFit], float]:
        weights = None if weights is None else weights[rows]
        codes = problem.data.y[rows].astype(np.intp)
        if self.scoring in (*_ACCURACY, "neg_log_loss"):
            predictors = _rows_of(problem, rows).predictors
            if self.scoring in _ACCURACY:
                return lambda fit: np.average(likeliest(predictors(fit)) == codes, weights=weights)
            return lambda fit: _mean_log_probability(predictors(fit), codes, weights)
        if problem.offset is not None:
            raise ParameterError("With an offset, scoring must be 'accuracy' or 'neg_log_loss'.")
        scorer, model, held_out = (
            make_scorer(self.scoring, classes),
            LogisticRegression(),
            take_rows(X, rows),
        )

        def score(fit: GlmFit) -> float:
            model._store(problem, classes, fit.coef, fit.intercept)
            return scorer(model, held_out, classes[codes], weights)

        return score

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """As `LogisticRegression.fit`. `groups` goes to a splitter that uses them."""
        Cs, ratios = self._grid()
        rule, refit = check_choice("rule", self.rule, RULES), check_flag("refit", self.refit)
        legacy = self.use_legacy_attributes
        legacy = _is_unset(legacy) or check_flag("use_legacy_attributes", legacy)
        problem, classes = self._labelled_problem(X, y, sample_weight, offset)
        data, k = problem.data, problem.k
        n, p = data.design.n, data.design.p
        weights = None if sample_weight is None else as_weights(sample_weight, n)
        codes = data.y.astype(np.intp)
        folds = make_folds(self.cv, X, classes[codes], n, groups, codes)

        shape = len(folds), len(ratios), len(Cs)
        scores, n_iter = np.empty(shape), np.empty(shape, np.int32)
        paths = np.empty((*shape, k, p + 1))
        telling = np.ones(len(folds), bool)  # whether a fold's scores depend on the penalty
        with progress(scores.size, self.verbose, type(self).__name__) as advance:
            for f, (train, test) in enumerate(folds):
                part = _rows_of(problem, train)
                score = self._fold_scorer(X, problem, classes, test, weights)
                factors = penalty_factors(part.data, self.penalty_factor, self.standardize)
                stand_ins = [only] * len(Cs) if (only := _fit_to_one_class(part)) else None
                telling[f] = not stand_ins
                for r, ratio in enumerate(ratios):
                    fits = stand_ins or fit_path(part, 1 / Cs, ratio, factors, advance)
                    for c, fit in enumerate(fits):
                        scores[f, r, c], n_iter[f, r, c] = score(fit), fit.n_iter
                        paths[f, r, c, :, :p], paths[f, r, c, :, p] = fit.coef, fit.intercept

        # Among equal scores, the first C wins, and then the first ratio.
        # A fold whose score is undefined, as an AUC is for one class, has no say either.
        telling &= ~np.isnan(scores).all(axis=(1, 2))
        used = np.flatnonzero(telling if telling.any() else ~telling)
        by_C = np.nan_to_num(scores[used].transpose(0, 2, 1).reshape(len(used), -1), nan=-np.inf)
        if refit:
            best = by_C.sum(axis=0).argmax() % len(ratios)
            picks: Any = [best], [choose_penalty(-scores[used, best].T, 1 / Cs, rule)]
        else:
            picks = np.divmod(by_C.argmax(axis=1), len(ratios))[::-1]
        ratio, C = float(ratios[picks[0]].mean()), float(Cs[picks[1]].mean())
        mean = paths[used, *picks].mean(axis=0)
        final = LinearFit(mean[:, :p], mean[:, p]) if k > 1 else LinearFit(mean[0, :p], mean[0, p])
        if refit:
            factors = penalty_factors(data, self.penalty_factor, self.standardize)
            set_penalty(problem, 1 / C, ratio, factors)
            final = fit_and_warn(problem, final)

        self.C_: Any = C
        self.l1_ratio_: Any = ratio
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths[..., : p + problem.fit_intercept]
        self.Cs_, self.l1_ratios_, self.n_iter_ = Cs, ratios, n_iter
        if legacy:
            self._use_legacy_form(classes[-k:].tolist())
        self._store(problem, classes, final.coef, final.intercept)
        return self

    def _use_legacy_form(self, labels: list[Any]) -> None:
        def reorder(values: Any) -> Any:
            return values[:, 0] if _is_unset(self.l1_ratios) else values.swapaxes(1, 2)

        self.C_, self.l1_ratio_ = (
            np.full(len(labels), self.C_),
            np.full(len(labels), self.l1_ratio_),
        )
        self.scores_ = {label: reorder(self.scores_) for label in labels}
        paths = np.moveaxis(reorder(self.coefs_paths_), -2, 0)
        self.coefs_paths_ = dict(zip(labels, paths, strict=True))
        self.n_iter_ = reorder(self.n_iter_)[None]

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The score that `scoring` names."""
        if self.scoring in _ACCURACY:
            return super().score(X, y, sample_weight, offset)
        eta, labels = self._linear_predictor(X, offset), as_labels(y)
        check_length(labels, len(eta), "y")
        weights = None if sample_weight is None else as_weights(sample_weight, len(eta))
        if self.scoring != "neg_log_loss":
            return make_scorer(self.scoring)(self, X, y, weights)
        if not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(
                f"y holds {labels[~known].tolist()[0]!r}, which is not among the fitted classes."
            )
        return float(_mean_log_probability(eta, np.searchsorted(self.classes_, labels), weights))
