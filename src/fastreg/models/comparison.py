"""Tests of terms and of nested models: R's `anova` and `drop1`."""

import math
from typing import Any

import numpy as np
from scipy import special

from fastreg._parameters import check_choice, check_number
from fastreg._tables import Table
from fastreg._types import Floats
from fastreg.models._formula_fit import FormulaFit, ratio
from fastreg.models.formula import Formula, Term
from fastreg.models.formula.spelling import listing
from fastreg.models.linear import LeastSquaresModel, LinearModel
from fastreg.solvers._linear.sweep import Sweep


def check_fit(function: str, fit: Any) -> None:
    if isinstance(fit, LeastSquaresModel) and not isinstance(fit, LinearModel):
        raise TypeError(f"{function} does not hold for a penalised fit. Fit the model with lm.")
    if not isinstance(fit, FormulaFit):
        raise TypeError(
            f"{function} needs the result of lm, glm or multinom, but got a {type(fit).__name__}."
        )


def _test_for(fit: FormulaFit, test: str | None) -> str:
    if check_choice("test", test, (None, "F", "Chisq", "LRT")) is None:
        return "Chisq" if math.isinf(fit._wald_df) else "F"
    return "F" if test == "F" else "Chisq"


def _f_test(df: Floats, change: Floats, scale: float, scale_df: float) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = change / df / scale
    statistic[(df == 0) | (statistic < 0)] = np.nan
    if math.isinf(scale_df):
        return statistic, _chi_squared_tail(df, statistic * df)
    return statistic, special.fdtrc(np.abs(df), scale_df, statistic)


def _chi_squared_tail(df: Floats, statistic: Floats) -> Floats:
    signed = statistic * np.sign(df)
    return np.where((df != 0) & (signed >= 0), special.chdtrc(np.abs(df), np.abs(signed)), np.nan)


def _tests(fit: FormulaFit, test: str, df: Floats, change: Floats) -> dict[str, Floats]:
    """The last columns of an analysis of deviance, at the dispersion of `fit`."""
    if test == "F":
        statistic, pvalues = _f_test(df, change, fit.dispersion, fit._wald_df)
        return {"F": statistic, "Pr(>F)": pvalues}
    with np.errstate(divide="ignore", invalid="ignore"):
        return {"Pr(>Chi)": _chi_squared_tail(df, change / fit.dispersion)}


def _table(rows: Any, columns: dict[str, Any], title: str) -> Table:
    return Table(rows, columns, title=title, pvalues=list(columns)[-1], missing="")


def anova(*fits: FormulaFit, test: str | None = None) -> Table:
    """Analyse the variance or deviance of one model term by term, or compare nested models.

    With one fit, each term is tested after those before it. With several, each is tested against
    the one before it, at the dispersion of the largest. The table has R's columns.

    Parameters
    ----------
    fits : results of `lm`, `glm` or `multinom`, of one kind and on the same rows.
    test : "F", or "Chisq" (also "LRT"). The default is F if the dispersion is estimated.
    """
    if not fits:
        raise TypeError("anova needs at least one fitted model.")
    for fit in fits:
        check_fit("anova", fit)
    chosen = _test_for(fits[0], test)
    if len(fits) > 1:
        return _between_models(fits, chosen)
    if isinstance(fit, LinearModel):
        return _sequential_squares(fit, chosen)
    return _sequential_deviance(fit, chosen)


def _sequential_squares(fit: LinearModel, test: str) -> Table:
    assign, count = np.array(fit._matrix.assign, np.intp), len(fit.terms)
    df: Any = np.bincount(assign, ~np.isnan(fit.coef[int(fit._matrix.intercept) :]), count)
    squares: Any = np.bincount(assign, fit._effects**2, count)
    rows = [label for label, free in zip(fit.terms, df, strict=True) if free]
    squares, df = squares[df > 0], df[df > 0]
    columns = {
        "Df": np.append(df, fit.df_resid),
        "Sum Sq": np.append(squares, fit.deviance),
        "Mean Sq": np.append(squares / df, fit.dispersion),
    }
    for heading, values in _tests(fit, test, df, squares).items():
        columns["F value" if heading == "F" else heading] = np.append(values, np.nan)
    return _table([*rows, "Residuals"], columns, f"Analysis of variance\n{fit._heading()}")


def _sequential_deviance(fit: FormulaFit, test: str) -> Table:
    nested = [fit._deviance_with(fit._matrix.of_terms(range(k))) for k in range(len(fit.terms))]
    deviance, rank = np.array([*nested, (fit.deviance, fit.rank)]).T
    df = np.diff(rank, prepend=np.nan)
    with np.errstate(invalid="ignore"):  # the smallest models may give no valid means
        change = np.maximum(-np.diff(deviance, prepend=np.nan), 0) * (df != 0)
    columns = {
        "Df": df,
        "Deviance": change,
        "Resid. Df": fit.df_resid + fit.rank - rank,
        "Resid. Dev": deviance,
        **_tests(fit, test, df, change),
    }
    return _table(["NULL", *fit.terms], columns, f"Analysis of deviance\n{fit._heading()}")


def _between_models(fits: tuple[FormulaFit, ...], test: str) -> Table:
    for fit in fits[1:]:
        if fit._kind != fits[0]._kind:
            raise ValueError(
                f"anova compares models of one kind, but got {listing([fits[0]._kind, fit._kind])}"
                ". Use lrtest or AIC for models of different families."
            )
        fits[0]._check_same_data(fit)
    left, deviance = np.array([(fit.df_resid, fit._comparable_deviance) for fit in fits]).T
    df, change = -np.diff(left, prepend=np.nan), -np.diff(deviance, prepend=np.nan)
    change[(change * df < 0) & (np.abs(change) < 1e-12 * deviance)] = 0
    if isinstance(fits[0], LinearModel):
        analysed, headings = "variance", ("Res.Df", "RSS", "Df", "Sum of Sq")
    else:
        analysed, headings = "deviance", ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    columns = dict(zip(headings, (left, deviance, df, change), strict=True))
    columns |= _tests(fits[left.argmin()], test, df, change)
    models = [f"Model {i}: {fit.formula}" for i, fit in enumerate(fits, 1)]
    title = "\n".join([f"Analysis of {analysed}", *models])
    return _table(range(1, len(fits) + 1), columns, title)


def droppable(formula: Formula) -> list[Term]:
    """The terms that no other term contains."""
    interactions = [term for term in formula.terms if len(term) > 1]
    return [term for term in formula.terms if not any(term < other for other in interactions)]


def without_each(fit: FormulaFit, terms: list[Term]) -> tuple[Floats, Floats]:
    """The changes in the rank and in the deviance when each term's columns are removed."""
    places = {term: place for place, term in enumerate(fit._frame.formula.terms)}
    if isinstance(fit, LinearModel):
        groups = fit._matrix.term_columns()
        sweep = Sweep(fit._factors, fit.deviance, np.ones(len(fit._matrix.names), bool))
        return sweep.changes([groups[places[term]] for term in terms])
    others = [set(places.values()) - {places[term]} for term in terms]
    smaller = [fit._deviance_with(fit._matrix.of_terms(kept)) for kept in others]
    deviance, rank = np.reshape(smaller, (-1, 2)).T
    return rank - fit.rank, np.maximum(deviance - fit.deviance, 0) * (rank != fit.rank)


def drop1(fit: FormulaFit, scope: Any = None, test: str | None = None, k: float = 2) -> Table:
    """Test each term by leaving it out. The table has R's columns, and R's `step` AIC.

    Parameters
    ----------
    fit : the result of `lm`, `glm` or `multinom`.
    scope : the terms to try, as a formula or a list of labels. The default is those that no
        interaction contains; "~ ." is all.
    test : "F", or "Chisq" (also "LRT"). The default is F if the dispersion is estimated.
    k : the AIC's price of a coefficient.
    """
    check_fit("drop1", fit)
    test, k, formula = _test_for(fit, test), check_number("k", k), fit._frame.formula
    terms = droppable(formula) if scope is None else terms_of(formula, scope, "scope")
    rank_change, change = (np.append(np.nan, values) for values in without_each(fit, terms))
    df, deviance = np.abs(rank_change), fit.deviance + np.nan_to_num(change)
    with np.errstate(invalid="ignore"):  # an exact fit
        loss = fit._misfit(deviance) - fit._misfit(fit.deviance)
        aic = fit._criterion(k) + loss - k * np.nan_to_num(df)
    columns = {"Df": df}
    if isinstance(fit, LinearModel):
        columns |= {"Sum of Sq": change, "RSS": deviance}
    else:
        columns["Deviance"] = deviance
    if not math.isnan(fit.aic):
        columns["AIC"] = aic
    if test == "F":
        scale = ratio(fit.deviance, fit.df_resid)
        columns["F value"], columns["Pr(>F)"] = _f_test(df, change, scale, fit.df_resid)
    else:
        columns["LRT"] = np.where(np.isnan(df), np.nan, loss)
        columns["Pr(>Chi)"] = _chi_squared_tail(df, loss)
    rows = ["<none>", *map(formula.label, terms)]
    return _table(rows, columns, f"Single term deletions\n{fit._heading()}")


def updated(formula: Formula, given: Any, name: str) -> Formula:
    """`formula` updated by text, by a list of labels, or by the terms of another fit."""
    if isinstance(given, FormulaFit):
        return given._frame.formula
    if isinstance(given, list | tuple) and all(isinstance(label, str) for label in given):
        given = " + ".join(given) or "1"
    if not isinstance(given, str):
        raise TypeError(f'{name} must be a formula, such as "~ a + b", but is {given!r}.')
    return formula.update(given if "~" in given else f"~ {given}")


def terms_of(formula: Formula, given: Any, name: str) -> list[Term]:
    """The terms that `given` names, which must all be in `formula`."""
    named = updated(formula, given, name)
    if unknown := [named.label(term) for term in named.terms if term not in formula.terms]:
        raise ValueError(
            f"{name} has terms that are not in the model: {listing(unknown)}. "
            f"The model's terms are {listing(formula.labels, 20)}."
        )
    return list(named.terms)
