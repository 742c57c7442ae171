"""The four residual plots."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

import fastreg
from fastreg._parameters import ParameterError, check_choice
from fastreg._types import Floats, Indices
from fastreg.plot._canvas import COLOURS, GREY, add_legend, add_points, labelled_axes, new_axes
from fastreg.plot._fitted import Fitted
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._input import as_weights

_MARKED = 3
_LINE = 0.05  # the height of a label, as a share of the axes


class _Residuals(NamedTuple):
    rows: Indices
    fitted: Floats
    pearson: Floats
    standardized: Floats
    """The standardised Pearson residuals r, for which Cook's distance is r²·h / (rank·(1 - h))."""
    deviance: Floats | None = None
    """The standardised deviance residuals, if the errors are not normal."""
    leverage: Floats | None = None
    rank: int = 0

    @property
    def fitted_label(self) -> str:
        return "Fitted value" if self.deviance is None else "Linear predictor"

    @property
    def label(self) -> str:
        return "residual" if self.deviance is None else "Pearson residual"


def residuals(
    fit: Any,
    X: Any = None,
    y: Any = None,
    *,
    which: Any = ("fitted", "qq", "scale", "leverage"),
    sample_weight: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """Draw the residual plots, and mark the three most extreme rows of each with their positions.

    A GLM shows Pearson residuals, and deviance residuals in the Q-Q plot. With more than two
    classes, each is set against the rest. Leverage is known for the rows that lm, glm, ridge or
    an unpenalised estimator was fitted to. Otherwise residuals are standardised by the dispersion
    alone, and "order" stands in for "leverage".

    Parameters
    ----------
    fit, X, y : as in `curve`.
    which : one or several of "fitted" (is the mean right?), "qq" (are the errors normal?), "scale"
        (is their spread even?), "leverage" (do a few rows decide the fit?) and "order" (do
        neighbouring rows err alike?).
    sample_weight, offset : those of the rows of X. Rows of weight 0 are left out.
    ax : axes for each plot. The result has the same shape; by default 2 x 2.
    """
    names = [which] if isinstance(which, str) else list(which)
    panels = [_PANELS[check_choice("which", name, _PANELS)] for name in names]
    if not panels or (ax is not None and np.size(ax) != len(panels)):
        raise ParameterError(
            f"which names {len(panels)} plot(s), and ax must hold axes for each of at least one. "
            "For a single plot, pass for example which='qq'."
        )
    found = _residuals_of(Fitted(fit), X, y, sample_weight, offset)
    if ax is None:
        rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))
        ax = new_axes(rows, columns, (4.2 * columns, 3.3 * rows) if columns > 1 else None)
    for panel, axes in zip(panels, np.ravel(ax), strict=True):
        panel(axes, found)
    return ax


def _residuals_of(fit: Fitted, X: Any, y: Any, weights: Any, offset: Any) -> _Residuals:
    fit.require_rows(X)
    if X is None and not (y is None and weights is None and offset is None):
        raise ValueError("y, sample_weight and offset belong to the rows of X. Pass X too.")
    if X is None and hasattr(fit.model, "leverage"):
        return _of_model(fit.model)
    inputs = fit.inputs(X, y)
    mean = fit.predict(inputs, offset)
    response = fit.response(X, y, len(mean)).values
    if X is None:
        return _of_predictions(fit, fit.model.rows, mean, response, fit.model._weights_or_ones())
    weights = None if weights is None else as_weights(weights, len(mean))
    if twin := fit.as_model(inputs, response, weights, offset):
        return _of_model(twin)
    weights = np.ones(len(mean)) if weights is None else weights
    return _of_predictions(fit, np.arange(len(mean)), mean, response, weights)


def _of_model(model: Any) -> _Residuals:
    is_glm = getattr(model, "family", "gaussian") != "gaussian"
    counted, h, pearson = model._counted, model.leverage, model.residuals("pearson")
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = pearson / np.sqrt(model.dispersion * np.where(h < 1, 1 - h, np.nan))
    return _Residuals(
        counted(model.rows),
        counted(model.linear_predictor if is_glm else model.fitted),
        counted(pearson),
        counted(scaled),
        counted(model.residuals("standardized")) if is_glm else None,
        counted(h),
        model.rank,
    )


def _of_predictions(
    fit: Fitted, rows: Indices, mean: Floats, y: Floats, weights: Floats
) -> _Residuals:
    kept = np.isfinite(y + mean.reshape(len(y), -1)[:, 0]) & (weights > 0)
    if not kept.any():
        raise ValueError("Every row of X and y has a missing value. Pass some complete rows.")
    rows, mean, y, weights = rows[kept], mean[kept], y[kept], weights[kept]
    family = fit.family or (as_family("binomial") if fit.classes else None)
    if fit.classes:
        k = len(fit.classes)
        if k > 2:
            y = (y[:, None] == np.arange(k)).ravel().astype(np.float64)
            rows, weights = rows.repeat(k), weights.repeat(k)
        mean = np.clip(mean.ravel() if k > 2 else mean[:, 1], 1e-16, 1 - 1e-16)
    pearson = np.sqrt(weights) * (y - mean)
    if family is not None:
        pearson /= np.sqrt(family.variance(mean))
    has_scale = family is None or family.name not in ("binomial", "poisson", "negative_binomial")
    scale = (has_scale and np.sqrt(np.mean(pearson**2))) or 1
    if family is None or family.power == 0:
        return _Residuals(rows, mean, pearson, pearson / scale)
    eta = family.predictor(mean)
    deviance = np.sqrt(weights * np.maximum(family.deviance(y, eta), 0))
    return _Residuals(rows, eta, pearson, pearson / scale, deviance / scale)


def _panel(ax: Any, title: str, x_label: str, y_label: str) -> None:
    labelled_axes(ax, x_label, y_label[0].upper() + y_label[1:]).set_title(title, fontsize="medium")


def _add_cloud(ax: Any, x: Floats, y: Floats, rows: Indices, extremity: Floats) -> None:
    add_points(ax, x, y)
    extremity = np.where(np.isfinite(x + y), extremity, 0)
    count = min(_MARKED, len(x))
    chosen = np.argpartition(extremity, -count)[-count:]
    if not len(chosen := chosen[extremity[chosen] > 0]):
        return
    across, up = ((v[chosen] - np.nanmin(v)) / (np.nanmax(v) - np.nanmin(v) or 1) for v in (x, y))
    heights: list[float] = []  # a label that would cover another moves a line towards the middle
    order = np.argsort(-np.abs(up - 0.5))
    for j in order:
        height, step = up[j], np.copysign(_LINE, 0.5 - up[j])
        near = [h for i, h in zip(order, heights, strict=False) if abs(across[i] - across[j]) < 0.2]
        while any(abs(height - h) < 0.9 * _LINE for h in near):
            height += step / 4
        heights.append(height)
        shift, side = (-4, "right") if across[j] > 0.5 else (4, "left")
        ax.annotate(
            str(rows[chosen[j]]),
            (x[chosen[j]], y[chosen[j]]),
            (shift, 8 * (height - up[j]) / _LINE),
            textcoords="offset points",
            ha=side,
            va="center",
            size="x-small",
        )


def _add_trend(ax: Any, x: Floats, y: Floats) -> None:
    complete = np.isfinite(x + y)
    x, y = x[complete], y[complete]
    if len(x) < 5 or np.ptp(x) <= 1e-12 * np.abs(x).max():
        return
    # Where rows are few, a trend would only chase them.
    low, high = np.quantile(x, [0.001, 0.999], method="nearest")
    if low < high:
        inside = (x >= low) & (x <= high)
        bandwidth = (high - low) * max(0.3 * len(x) ** -0.2, 0.04)
        smoother = fastreg.KernelRegression(bandwidth).fit(x[inside, None], y[inside])
        grid = np.linspace(low, high, 100)
        ax.plot(grid, smoother.predict(grid[:, None]), color=COLOURS[1])


def _add_zero(ax: Any) -> None:
    ax.axhline(0, color=GREY, lw=0.8, linestyle=":")


def _against_fitted(ax: Any, r: _Residuals) -> None:
    _panel(ax, "Residuals against fitted", r.fitted_label, r.label)
    _add_cloud(ax, r.fitted, r.pearson, r.rows, np.abs(r.pearson))
    _add_trend(ax, r.fitted, r.pearson)
    _add_zero(ax)


def _quantiles(ax: Any, r: _Residuals) -> None:
    """A GLM's residuals need not be symmetric, so their sizes are set against the half-normal."""
    if r.deviance is None:
        shape, label, values = "Normal", "Standardised residual", r.standardized
    else:
        shape, label, values = "Half-normal", "|Standardised deviance residual|", np.abs(r.deviance)
    _panel(ax, f"{shape} Q-Q", f"{shape} quantile", label)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not (n := len(order)):
        return

    def expected(shares: Any) -> Floats:
        return special.ndtri(shares if r.deviance is None else (1 + shares) / 2)

    a = 3 / 8 if n <= 10 else 1 / 2  # R's ppoints
    x, y = expected((np.arange(1, n + 1) - a) / (n + 1 - 2 * a)), values[order]
    _add_cloud(ax, x, y, r.rows[order], np.abs(y))
    quartiles = np.array([0.25, 0.75])
    (x1, x3), (y1, y3) = expected(quartiles), np.quantile(y, quartiles)
    ends = x[[0, -1]]
    ax.plot(ends, y1 + (ends - x1) * (y3 - y1) / (x3 - x1), color=COLOURS[1], linestyle="--")


def _spread(ax: Any, r: _Residuals) -> None:
    _panel(ax, "Scale and location", r.fitted_label, f"√|Standardised {r.label}|")
    roots = np.sqrt(np.abs(r.standardized))
    _add_cloud(ax, r.fitted, roots, r.rows, roots)
    _add_trend(ax, r.fitted, roots)
    ax.set_ylim(bottom=0)


def _in_order(ax: Any, r: _Residuals) -> None:
    _panel(ax, "Residuals in order", "Row", f"Standardised {r.label}")
    position = r.rows.astype(np.float64)
    _add_cloud(ax, position, r.standardized, r.rows, np.abs(r.standardized))
    _add_trend(ax, position, r.standardized)
    _add_zero(ax)


def _against_leverage(ax: Any, r: _Residuals) -> None:
    if (h := r.leverage) is None:
        return _in_order(ax, r)
    _panel(ax, "Residuals against leverage", "Leverage", f"Standardised {r.label}")
    alone = h == 1  # such a row is fitted exactly, and has no standardised residual
    _add_cloud(ax, h, r.standardized, r.rows, r.standardized**2 * h / np.where(alone, 1, 1 - h))
    if alone.any():
        style = {"color": COLOURS[0], "marker": "s", "label": "fitted exactly"}
        add_points(ax, h[alone], np.zeros(alone.sum()), **style)
        add_legend(ax)
    ax.locator_params("x", nbins=5)  # small leverages have long labels
    _add_zero(ax)
    _add_cooks_contours(ax, 1.08 * h.max() or 1, r.rank)


def _add_cooks_contours(ax: Any, right: float, rank: int) -> None:
    low, high = ax.set_ylim(ax.get_ylim())
    grid = np.linspace(0, min(right, 1), 101)[1:]
    ax.set_xlim(0, right)
    shown = []
    for distance, dashes in ((0.5, "--"), (1, "-")):
        edge = np.sqrt(distance * rank * (1 - grid) / grid)
        if rank and edge[-1] < max(-low, high):
            x, y = np.r_[grid, np.nan, grid], np.r_[edge, np.nan, -edge]
            ax.plot(x, y, lw=1, color=COLOURS[1], linestyle=dashes)
            shown.append(f"{distance}")
    if shown:
        ax.set_xlabel(f"Leverage (Cook's D = {', '.join(shown)})")


_PANELS = {
    "fitted": _against_fitted,
    "qq": _quantiles,
    "scale": _spread,
    "leverage": _against_leverage,
    "order": _in_order,
}
