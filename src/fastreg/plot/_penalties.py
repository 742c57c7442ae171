"""Pictures along a range of penalties."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import fastreg
from fastreg._extras import require
from fastreg._types import Floats
from fastreg.plot._canvas import (
    BEHIND,
    COLOURS,
    GREY,
    add_band,
    add_legend,
    labelled_axes,
    line_style,
)
from fastreg.plot._fitted import Fitted

_STEPS = 100


class _Path(NamedTuple):
    parameter: str
    penalties: Floats
    coefs: Floats
    """(classes or targets x) columns x penalties"""
    chosen: float | None = None


def path(
    fit: Any,
    X: Any = None,
    y: Any = None,
    *,
    names: Any = None,
    sample_weight: Any = None,
    ax: Any = None,
) -> Any:
    """Draw each coefficient against the penalty, on a log axis. The seven largest are named.

    Parameters
    ----------
    fit : the result of `ridge_path`, `lasso_path`, `enet_path` or `logistic_path`; or a ridge,
        lasso, elastic-net or logistic fit, whose path is traced and whose own penalty is marked.
    X, y, sample_weight : the rows that an estimator was fitted to.
    names : a name for each column, by default the fit's.
    ax : the axes to draw on.
    """
    groups = None
    if isinstance(fit, tuple) and len(fit) >= 2:
        traced = _Path(
            "C" if hasattr(fit, "Cs") else "alpha", np.asarray(fit[0]), np.asarray(fit[1])
        )
    else:
        fitted = Fitted(fit)
        traced, groups = _trace(fitted, X, y, sample_weight), fitted.classes
        if names is None:
            names = fit._matrix.names if fitted.is_formula else fitted.feature_names()
    labels = _labels(traced.coefs.shape, names, groups)
    order = _on_log_axis(traced.penalties)
    penalties, coefs = traced.penalties[order], traced.coefs.reshape(len(labels), -1)[:, order]
    sizes = np.abs(coefs).max(axis=1)
    by_size = np.argsort(-sizes, kind="stable")
    if len(by_size) > len(COLOURS) and sizes.any():
        by_size = by_size[sizes[by_size] > 0]
    named, others = np.split(by_size, [len(COLOURS)])

    ax = labelled_axes(ax, traced.parameter, "Coefficient")
    ax.set_xscale("log")
    if len(others := others[sizes[others] > 0]):
        segments = np.stack(np.broadcast_arrays(penalties, coefs[others]), axis=-1)
        lines = require("matplotlib.collections", "plot").LineCollection
        style = {"color": "#BBBBBB", "lw": 0.8, "zorder": BEHIND}
        ax.add_collection(lines(segments, label=f"{len(others):,} more", **style))
    for index, j in enumerate(np.sort(named)):
        ax.plot(penalties, coefs[j], label=labels[j], **line_style(index))
    _mark(ax, traced.parameter, traced.chosen)
    add_legend(ax, beside=True)
    return ax


def _labels(shape: tuple[int, ...], names: Any, groups: list[str] | None) -> list[str]:
    p = shape[-2]
    names = [f"x{j + 1}" for j in range(p)] if names is None else list(map(str, names))
    if len(names) != p:
        raise ValueError(f"names has {len(names)} entries. It needs {p}: one for each column.")
    if shape[:-2] in ((), (1,)):
        return names
    return [f"{name} ({group})" for group in groups or range(shape[0]) for name in names]


def _on_log_axis(penalties: Floats) -> Any:
    """The positions of those that a log axis can show, in order."""
    order = np.argsort(penalties)
    order = order[(penalties[order] > 0) & np.isfinite(penalties[order])]
    if not len(order):
        raise ValueError("A log axis needs penalties that are positive and finite. Pass some.")
    return order


def _mark(ax: Any, parameter: str, chosen: float | None) -> None:
    if chosen is not None and 0 < chosen < np.inf:
        ax.axvline(chosen, color=GREY, linestyle=":", label=f"{parameter} = {chosen:.3g}")


def _reaching(grid: Floats, chosen: float) -> Floats:
    """A range of penalties that takes in the fit's own."""
    ends = [grid.min(), grid.max(), *([chosen / 2, chosen * 2] if 0 < chosen < np.inf else [])]
    return np.geomspace(min(ends), max(ends), _STEPS)


def _ridge_grid(model: Any) -> Floats:
    return _reaching(np.outer([0.01, 100], model._spectrum.squares), model.lam)


def _setting(estimator: Any, name: str) -> Any:
    """The value that cross-validation chose, or else the given one."""
    return np.ravel(getattr(estimator, f"{name}_" if hasattr(estimator, f"{name}_") else name))[0]


def _trace(fit: Fitted, X: Any, y: Any, weights: Any) -> _Path:
    model = fit.final
    if isinstance(model, fastreg.models.RidgeModel):
        if not (X is None and y is None and weights is None):
            raise ValueError(
                "The path of a ridge model is that of its own rows. Leave out X and y."
            )
        grid = _ridge_grid(model)
        return _Path("lam", grid, model._spectrum.solve(grid)[0][:, 0].T, model.lam)
    settings = {} if fit.is_formula else model.get_params() | {"sample_weight": weights}
    function: Callable[..., Any]
    parameter = "alpha"
    if isinstance(model, fastreg.Ridge | fastreg.RidgeCV):
        function = fastreg.ridge_path
    elif isinstance(model, fastreg.ElasticNet | fastreg.ElasticNetCV):
        function, settings["l1_ratio"] = fastreg.enet_path, _setting(model, "l1_ratio")
    elif isinstance(model, fastreg.LogisticRegression | fastreg.LogisticRegressionCV):
        function, parameter = fastreg.logistic_path, "C"
        ratio = {"l1": 1, "l2": 0}.get(settings["penalty"], _setting(model, "l1_ratio"))
        settings["l1_ratio"] = ratio or 0
    else:
        raise TypeError(
            f"path needs a ridge, lasso, elastic-net or logistic fit, or the result of a path "
            f"function, but {fit.title} is neither."
        )
    fit.require_rows(X)
    features = fit.features(fit.inputs(X, y))
    target = fit.target(fit.response(X, y, len(model.predict(features))).values)
    accepted = inspect.signature(function).parameters.keys() - {"alphas", "Cs", "verbose"}
    options = {name: value for name, value in settings.items() if name in accepted}
    chosen = float(_setting(model, parameter))
    grid, coefs = function(features, target, **options)[:2]
    # ridge_path knows nothing of these two settings.
    refit = function is fastreg.ridge_path and (
        settings.get("positive") or settings.get("penalty_factor") is not None
    )
    if refit:
        grid, twin = _reaching(grid, chosen), fastreg.Ridge(**model.get_params())
        coefs = np.transpose(
            [twin.set_params(alpha=alpha).fit(features, target, weights).coef_ for alpha in grid]
        )
    elif not grid.min() <= chosen <= grid.max():
        options[f"{parameter}s"] = _reaching(grid, chosen)
        grid, coefs = function(features, target, **options)[:2]
    return _Path(parameter, grid, coefs, chosen)


class _Curve(NamedTuple):
    label: str
    penalties: Floats
    values: Floats
    """penalties x folds"""


def cross_validation(fit: Any, *, ax: Any = None) -> Any:
    """Draw the cross-validated error or score against the penalty, and mark the chosen one.

    Where the fit keeps each fold's result, a band shows one standard error of their mean.

    Parameters
    ----------
    fit : RidgeCV, LassoCV, ElasticNetCV, LogisticRegressionCV, or the result of `ridge`.
    ax : the axes to draw on.
    """
    fitted = Fitted(fit)
    model, parameter = fitted.final, "alpha"
    if isinstance(model, fastreg.models.RidgeModel):
        grid, parameter, measure = _ridge_grid(model), "lam", "Generalised cross-validation error"
        curves = [_Curve("GCV", grid, model._spectrum.gcv(grid).T)]
    elif isinstance(model, fastreg.RidgeCV):
        measure, curves = _of_ridge(model)
    elif isinstance(model, fastreg.ElasticNetCV):
        ratios = np.ravel(model.l1_ratio)
        errors = model.mse_path_.reshape(len(ratios), model.alphas_.shape[-1], -1)
        measure, curves = "Mean squared error", _by_ratio(ratios, model.alphas_, errors)
    elif isinstance(model, fastreg.LogisticRegressionCV):
        parameter, measure = "C", _score_name(model.scoring, "Accuracy")
        curves = _by_ratio(model.l1_ratios_, model.Cs_, _logistic_scores(model))
    else:
        raise TypeError(
            "cross_validation needs RidgeCV, LassoCV, ElasticNetCV, LogisticRegressionCV or the "
            f"result of ridge, but {fitted.title} is none of them."
        )

    ax = labelled_axes(ax, parameter, measure)
    ax.set_xscale("log")
    for index, (label, penalties, values) in enumerate(curves):
        order, style = _on_log_axis(penalties), line_style(index)
        x, mean = penalties[order], values[order].mean(axis=1)
        ax.plot(x, mean, label=label, marker="o" if len(x) <= 30 else None, ms=4, **style)
        if (folds := values.shape[1]) > 1:
            error = values[order].std(axis=1, ddof=1) / np.sqrt(folds)
            band = {"label": "± 1 standard error" if len(curves) == 1 else None, "alpha": 0.2}
            add_band(ax, x, mean - error, mean + error, color=style["color"], **band)
    for chosen in np.unique(getattr(model, parameter if fitted.is_formula else f"{parameter}_")):
        _mark(ax, parameter, chosen)
    add_legend(ax)
    return ax


def _score_name(scoring: Any, default: str) -> str:
    if scoring in (None, "warn"):
        return default
    return scoring if isinstance(scoring, str) else "Score"


def _by_ratio(ratios: Floats, penalties: Floats, values: Floats) -> list[_Curve]:
    labels = [f"l1_ratio = {r:g}" for r in ratios] if len(ratios) > 1 else ["mean of the folds"]
    grids = np.broadcast_to(penalties, values.shape[:2])
    return list(map(_Curve, labels, grids, values))


def _of_ridge(model: Any) -> tuple[str, list[_Curve]]:
    method = "leave-one-out" if model.cv is None else "GCV"
    scores = np.atleast_2d(model.scores_)
    measure = _score_name(model.scoring, "Score (R², where defined)")
    if not isinstance(model.cv, str | None):
        method = "mean of the folds"
    elif model.scoring is None:
        measure, scores = "Mean squared error", -scores
    labels = [f"target {j}" for j in range(len(scores))] if len(scores) > 1 else [method]
    alphas = np.array(model.alphas, np.float64, ndmin=1)
    return measure, [
        _Curve(label, alphas, s[:, None]) for label, s in zip(labels, scores, strict=True)
    ]


def _logistic_scores(model: Any) -> Floats:
    """ratios x Cs x folds, from either form of `scores_`."""
    if not isinstance(model.scores_, dict):
        return model.scores_.transpose(1, 2, 0)
    return np.atleast_3d(next(iter(model.scores_.values()))).T
