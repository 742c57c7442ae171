"""Stepwise selection of terms: R's `step`."""

import math
from bisect import insort
from collections.abc import Mapping
from itertools import combinations, filterfalse, pairwise
from typing import Any, Generic, TypeVar

import numpy as np

from fastreg._parameters import check_choice, check_number
from fastreg._tables import Table
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.models._formula_fit import FormulaFit
from fastreg.models.comparison import check_fit, terms_of, updated, without_each
from fastreg.models.formula import Formula, ModelFrame, Term
from fastreg.models.formula.syntax import DOT, column_names, parse
from fastreg.models.formula.terms import additive
from fastreg.models.linear import LinearModel
from fastreg.solvers._linear.sweep import Sweep

Model = TypeVar("Model", bound=FormulaFit)
_TIE = 1e-7  # criteria this close are equal, and the first candidate wins


def step(fit: Model, scope: Any = None, direction: str = "both", k: Any = 2) -> Model:
    """Add or drop one term at a time, for as long as that lowers -2 loglik + k·(coefficients).

    A factor moves whole. A term enters only after the terms that it contains, and leaves before
    them. Returns the chosen fit, whose `steps` is the table of the moves, like R's `$anova`.

    Parameters
    ----------
    fit : the result of `lm`, `glm` or `multinom` to start from.
    scope : the formula of the largest model, or {"lower": ..., "upper": ...} to name the smallest
        too. In it `.` stands for the terms of `fit`; in "y ~ .", or if `fit` has no terms, it
        stands for the other columns of the data. The default is the terms of `fit`.
    direction : "both", "backward" or "forward". Forward with no upper scope starts from the
        smallest model, by default the intercept.
    k : the price of a coefficient: 2 or "aic", or log(n) or "bic".
    """
    check_fit("step", fit)
    check_choice("direction", direction, ("both", "backward", "forward"))
    lower, upper = _limits(fit._frame, scope)
    start = fit._frame.formula
    frame = fit._frame if upper is None or direction == "backward" else fit._frame.widened(upper)
    if frame.n_rows < fit._frame.n_rows:
        warn(
            f"The terms of scope have missing values in {fit._frame.n_rows - frame.n_rows} more "
            f"row(s). All candidates, and the chosen model, use the other {frame.n_rows}."
        )
        fit = fit._refit(frame.with_formula(start))
    if direction == "forward" and upper is None:
        start = start.with_terms(lower)
    if isinstance(k, str):
        k = {"aic": 2, "bic": math.log(fit._sample_size)}[
            check_choice("k", k.lower(), ("aic", "bic"))
        ]
    can_sweep = isinstance(fit, LinearModel) and _has_one_coding(frame, start)
    search: _Search = (_BySweeps if can_sweep else _ByRefits)(fit, frame, start)
    candidates = list(frame.formula.terms if upper is None else upper.terms)
    steps = _descend(search, set(lower), candidates, direction, check_number("k", k))
    chosen = search.result()
    chosen.steps, steps.title = steps, f"Steps to {chosen.formula}"
    return chosen


def _limits(frame: ModelFrame, scope: Any) -> tuple[list[Term], Formula | None]:
    """The terms that must stay, and the largest model if one is given."""
    limits = scope if isinstance(scope, Mapping) else {"upper": scope}
    for key in limits:
        check_choice("A key of scope", key, ("lower", "upper"))
    formula, lower, upper = frame.formula, limits.get("lower"), limits.get("upper")
    kept = [] if lower is None else terms_of(formula, lower, "The lower scope")
    if upper is None:
        return kept, None
    if isinstance(upper, str) and "~" in upper:
        left, right = parse(upper)
        if _has_dot(right) and (not formula.terms or (right == DOT and left not in (None, DOT))):
            assert formula.response is not None
            taken = column_names(formula.response).union(frame.argument_columns())
            taken = taken.union(*map(column_names, formula.offsets))
            formula = additive(None, tuple(c for c in frame.table().names if c not in taken))
    return kept, updated(formula, upper, "scope")


def _has_dot(node: Any) -> bool:
    return node == DOT or any(map(_has_dot, node[2]))


def _has_one_coding(frame: ModelFrame, start: Formula) -> bool:
    """Whether each term has the same columns in every model that the search can reach."""
    factors = set(filter(frame.is_factor, frame.formula.used))
    if not (factors and start.intercept):
        return not factors
    for formula in frame.formula, start:
        present = {Term(), *formula.terms}
        if any(term - {v} not in present for term in formula.terms for v in term & factors):
            return False
    return True


class _Search(Generic[Model]):
    """The current model. `fit` is a model of its kind, with the same rows."""

    deviance: float
    rank: int

    def __init__(self, fit: Model, frame: ModelFrame, start: Formula) -> None:
        self.fit, self.frame, self.terms = fit, frame, list(start.terms)

    def frame_for(self, terms: list[Term]) -> ModelFrame:
        return self.frame.with_formula(self.frame.formula.with_terms(terms))

    def toggled(self, term: Term) -> list[Term]:
        terms = self.terms.copy()
        if term in terms:
            terms.remove(term)
        else:
            insort(terms, term, key=len)
        return terms

    def result(self) -> Model:
        return self.fit._refit(self.frame_for(self.terms))

    def criterion(self, k: float) -> float:
        raise NotImplementedError

    def changes(self, drops: list[Term], additions: list[Term]) -> tuple[Floats, Floats]:
        """How each move would change the rank, and -2 loglik."""
        raise NotImplementedError

    def move(self, term: Term) -> None:
        raise NotImplementedError


class _ByRefits(_Search[Model]):
    def __init__(self, fit: Model, frame: ModelFrame, start: Formula) -> None:
        super().__init__(fit, frame, start)
        if start is not fit._frame.formula:
            self.fit = self.result()
        self.deviance, self.rank = self.fit.deviance, self.fit.rank

    def criterion(self, k: float) -> float:
        return self.fit._criterion(k)

    def changes(self, drops: list[Term], additions: list[Term]) -> tuple[Floats, Floats]:
        fit = self.fit
        ranks, deviances = without_each(fit, drops)
        larger = [fit._deviance_with(self.frame_for(self.toggled(t)).matrix()) for t in additions]
        deviance, rank = np.reshape(larger, (-1, 2)).T
        misfit = fit._misfit(np.append(fit.deviance + deviances, deviance))
        return np.append(ranks, rank - fit.rank), misfit - fit._misfit(fit.deviance)

    def move(self, term: Term) -> None:
        self.terms = self.toggled(term)
        self.fit = self.result()
        self.deviance, self.rank = self.fit.deviance, self.fit.rank


class _BySweeps(_Search[Any]):
    def __init__(self, fit: Any, frame: ModelFrame, start: Formula) -> None:
        super().__init__(fit, frame, start)
        if frame.formula.terms == fit._frame.formula.terms:
            matrix, factors, squares = fit._matrix, fit._factors, fit.deviance
        else:
            factors, squares = fit._solve(matrix := frame.matrix())
        self.columns = dict(zip(frame.formula.terms, matrix.term_columns(), strict=True))
        chosen = np.zeros(len(matrix.names), bool)
        for term in start.terms:
            chosen[self.columns[term]] = True
        self.sweep = Sweep(factors, squares, chosen)
        # Fits that are exact up to rounding count as equally good, so the smallest wins.
        self.rounding = 1e-24 * (squares + float(np.sum(factors.centred()[1] ** 2))) + 1e-300
        self.deviance, self.rank = self.sweep.squares, self.sweep.rank

    def criterion(self, k: float) -> float:
        n = self.fit.nobs
        return n * math.log(max(self.deviance, self.rounding) / n) + k * self.rank

    def changes(self, drops: list[Term], additions: list[Term]) -> tuple[Floats, Floats]:
        ranks, squares = self.sweep.changes(list(map(self.columns.__getitem__, drops + additions)))
        shares = np.maximum(self.deviance + squares, self.rounding)
        return ranks, self.fit.nobs * np.log(shares / max(self.deviance, self.rounding))

    def move(self, term: Term) -> None:
        self.terms = self.toggled(term)
        self.sweep.move(self.columns[term])
        self.deviance, self.rank = self.sweep.squares, self.sweep.rank


def _margins(terms: tuple[Term, ...]) -> dict[Term, set[Term]]:
    """For each interaction, those of the terms that it contains."""
    known = set(terms)

    def inside(term: Term) -> set[Term]:
        if 2 ** len(term) > len(known):
            return {other for other in known if other < term}
        return known & {Term(c) for size in range(1, len(term)) for c in combinations(term, size)}

    return {term: inside(term) for term in terms if len(term) > 1}


def _moves(
    terms: list[Term],
    present: frozenset[Term],
    lower: set[Term],
    candidates: list[Term],
    margins: dict[Term, set[Term]],
    direction: str,
) -> tuple[list[Term], list[Term]]:
    """The terms that may leave, and those that may enter."""
    drops, additions = [], []
    if direction != "forward":
        held = lower.union(*[inside for term, inside in margins.items() if term in present])
        drops = [term for term in terms if term not in held] if held else terms
    if direction != "backward":
        barred = present.union([term for term, inside in margins.items() if not inside <= present])
        additions = list(filterfalse(barred.__contains__, candidates))
    return drops, additions


def _descend(
    search: _Search, lower: set[Term], candidates: list[Term], direction: str, k: float
) -> Table:
    formula, fit = search.frame.formula, search.fit
    margins, free_rows = _margins(formula.terms), fit.df_resid + fit.rank
    needs_spare_rows = math.isfinite(fit._wald_df)
    _check_start(search.criterion(k), needs_spare_rows and search.rank >= free_rows)
    trace = [("<start>", search.rank, search.deviance, search.criterion(k))]
    present, visited = frozenset(search.terms), set()
    while True:
        visited.add(present)
        drops, additions = _moves(search.terms, present, lower, candidates, margins, direction)
        ranks, misfit = search.changes(drops, additions)
        if redundant := np.count_nonzero(ranks[: len(drops)]) < len(drops):
            term = drops[np.flatnonzero(ranks[: len(drops)] == 0)[-1]]
        else:
            change = misfit + k * ranks
            if additions:
                change[(ranks == 0) | (ranks > free_rows - search.rank - needs_spare_rows)] = 0
            if not (len(change) and (best := change[change.argmin()]) < -_TIE):
                break
            term = (drops + additions)[(change <= best + _TIE / 2).argmax()]
        if (present := present ^ {term}) in visited:
            break
        search.move(term)
        if (criterion := search.criterion(k)) > trace[-1][-1] + _TIE and not redundant:
            search.move(term)  # the candidates were ranked at another dispersion
            break
        ordered = formula.with_terms([*search.terms, term]) if len(term) > 1 else formula
        label = f"{'+' if term in present else '-'} {ordered.label(term)}"
        trace.append((label, search.rank, search.deviance, criterion))
    labels, rank, deviance, criteria = zip(*trace, strict=True)
    columns = {
        "Df": [math.nan, *(before - after for before, after in pairwise(rank))],
        "Deviance": [math.nan, *(abs(before - after) for before, after in pairwise(deviance))],
        "Resid. Df": free_rows - np.array(rank),
        "Resid. Dev": deviance,
        "AIC": criteria,
    }
    return Table(labels, columns, corner="Step", missing="", decimals={"AIC": 2})


def _check_start(criterion: float, is_saturated: bool) -> None:
    if math.isnan(criterion):
        raise ValueError(
            "step needs an AIC, which a quasi-likelihood does not have. Use drop1's F tests."
        )
    if is_saturated or math.isinf(criterion):
        raise ValueError(
            "The starting model fits every row exactly, so its AIC is -infinity. "
            'Start from a smaller one, as direction="forward" does.'
        )
