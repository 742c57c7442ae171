"""Points with fitted curves."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._parameters import check_choice, check_number
from fastreg._types import Floats, Mask
from fastreg.estimators.least_squares import LinearRegression
from fastreg.plot._canvas import (
    COLOURS,
    GREY,
    add_band,
    add_legend,
    add_points,
    labelled_axes,
    line_style,
    point_style,
)
from fastreg.plot._fitted import Fitted, Response
from fastreg.plot._section import Section, own_rows, span

_STEPS = 400
_BANDS = {
    None: (),
    "confidence": ("confidence",),
    "prediction": ("prediction",),
    "both": ("confidence", "prediction"),
}
_SIGMA_PER_MAD = 1.4826
_OUTLYING = 2.5  # robust standard deviations, after Rousseeuw and Leroy (1987)


def curve(
    fit: Any,
    X: Any = None,
    y: Any = None,
    *,
    along: Any = None,
    at: Mapping[Any, Any] | None = None,
    interval: str | None = None,
    level: float = 0.95,
    test: Any = None,
    offset: float | None = None,
    ax: Any = None,
) -> Any:
    """Draw the points and the fitted mean, or for classes the fitted probability.

    Parameters
    ----------
    fit : one fit, a list of them, or a dict from labels to fits.
    X, y : the rows. y may name a column of X. A formula model finds y in X, and without X shows
        the rows that it was fitted to.
    along : the name or position of the column on the horizontal axis; by default the first
        numeric one. Columns that are powers of it follow it.
    at : a dict of values for other columns. By default each is held at its median or commonest
        level.
    interval : "confidence", "prediction" or "both", for bands around lm, glm, ridge, and an
        unpenalised estimator that was fitted to X and y alone. Prediction is for weight 1.
    level : the coverage of the bands.
    test : more rows, as (X, y) or a table, which get their own marker.
    offset : the offset at which to draw a fit that was given an array of them.
    ax : the axes to draw on.
    """
    kinds = _BANDS[check_choice("interval", interval, _BANDS)]
    check_number("level", level, 0, 1, exclude_low=True)
    labels, fits = _labelled(fit)
    lead = own_rows(fits) if X is None else max(fits, key=lambda fit: fit.is_formula)
    section = Section(fits, X, y, along, at)
    response = lead.response(X, y, section.n_rows)
    clouds = [(section.columns[section.axes[0]], response.values)]
    if test is not None:
        X_test, y_test = test if isinstance(test, tuple | list) else (test, None)
        y_test = y if y_test is None and isinstance(y, str) else y_test
        x = section.read(fits, X_test, y_test)
        clouds.append((x, lead.response(X_test, y_test, len(x)).values))
    grid = span([x for x, _ in clouds], _STEPS)
    offsets = None if offset is None else np.full(len(grid), offset)
    means = [fit.predict(section.inputs(fit, [grid]), offsets) for fit in fits]
    bands = [_bands(fit, section, grid, response, kinds, level, offsets) for fit in fits]
    if kinds and not any(bands):
        raise ValueError(
            "interval needs lm, glm or ridge, or an unpenalised estimator with the X and y "
            "that it was fitted to, without weights. Fit such a model, or leave interval out."
        )

    ax = labelled_axes(ax, section.axes[0], _vertical_label(lead, response))
    for (x, values), name in zip(clouds, ("training", "test"), strict=False):
        style = {"color": COLOURS[4], "marker": "^"} if name == "test" else {}
        _add_rows(ax, lead, x, values, label=None if test is None else name, **style)
    for label, each, mean, around in zip(labels, fits, means, bands, strict=True):
        for name, values in _lines(label, each, mean).items():
            (line,) = ax.plot(grid, values, label=name, lw=2, **line_style(len(ax.lines)))
        for kind, (lower, upper) in around.items():
            name = f"{100 * level:g}% {kind}" + f", {label}" * (len(fits) > 1)
            alpha = 0.25 if kind == "confidence" else 0.1
            add_band(ax, grid, lower, upper, color=line.get_color(), alpha=alpha, label=name)
    section.annotate(ax)
    add_legend(ax)
    return ax


def _labelled(fit: Any) -> tuple[list[str], list[Fitted]]:
    given = fit.values() if isinstance(fit, Mapping) else fit
    fits = [Fitted(each) for each in (given if isinstance(fit, Mapping | list | tuple) else [fit])]
    if not fits:
        raise ValueError("fit is empty. Pass at least one.")
    if len({len(each.classes or ()) for each in fits} - {0, 2}) and len(fits) > 1:
        raise ValueError("A fit of more than two classes needs a picture of its own.")
    responses = {each.model.response_name for each in fits if each.is_formula and not each.classes}
    if len(responses) > 1:
        raise ValueError(
            f"The fits have different responses, {' and '.join(sorted(responses))}, which cannot "
            "share an axis. Draw each by itself."
        )
    if isinstance(fit, Mapping):
        return list(map(str, fit)), fits
    titles = [each.title if len(each.title) <= 50 else f"{each.title[:49]}…" for each in fits]
    return [f"{t} ({j + 1})" if titles.count(t) > 1 else t for j, t in enumerate(titles)], fits


def _vertical_label(fit: Fitted, response: Response) -> str:
    if fit.classes is None:
        return response.name
    if len(fit.classes) > 2:
        return f"Probability of each {response.name}"
    if ((response.values > 0) & (response.values < 1)).any():
        return f"Share of successes, {response.name}"
    return f"Probability that {response.name} is {fit.classes[1]}"


def _lines(label: str, fit: Fitted, mean: Floats) -> dict[str, Floats]:
    if fit.classes is None:
        return {label: mean}
    if len(fit.classes) == 2:
        return {label: mean[:, 1]}
    return dict(zip(fit.classes, mean.T, strict=True))


def _add_rows(ax: Any, fit: Fitted, x: NDArray[Any], y: Floats, **style: Any) -> None:
    if len(fit.classes or ()) <= 2:
        add_points(ax, x, y, **style)
        return
    for k in range(len(fit.classes or ())):  # a strip for each class, above the probabilities
        marker = {"marker": style.get("marker", "o")}
        own = x[y == k]
        add_points(ax, own, np.full(len(own), 1.05 + 0.04 * k), **point_style(k) | marker)
    ax.set_yticks(np.linspace(0, 1, 6))


def _bands(
    fit: Fitted,
    section: Section,
    grid: NDArray[Any],
    response: Response,
    kinds: tuple[str, ...],
    level: float,
    offset: Floats | None,
) -> dict[str, Floats]:
    """The lower and upper edge of each kind of band, if the fit has any."""
    if not kinds or len(fit.classes or ()) > 2:
        return {}
    model, new = fit.model, section.inputs(fit, [grid])
    if not fit.is_formula:
        model, new = fit.as_model(section.observed(fit), response.values), fit.features(new)
    if not hasattr(model, "linear_predictor"):
        return {}
    ones = np.ones(len(grid))
    return {k: model.predict(new, k, level, offset=offset, weights=ones).T[1:] for k in kinds}


def outliers(
    fit: Any,
    X: Any = None,
    y: Any = None,
    *,
    along: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Any = None,
) -> Any:
    """Draw inliers and outliers, with the fit's line and that of least squares on all the rows.

    The outliers are those of RANSACRegressor or HuberRegressor. For any other fit, they lie more
    than 2.5 robust standard deviations from it.

    Parameters
    ----------
    fit : a fit of numbers.
    X, y : the rows that it was fitted to, as in `curve`.
    along, at, ax : as in `curve`.
    """
    fitted = Fitted(fit)
    if fitted.classes:
        raise ValueError(f"outliers needs a fit of numbers, but {fitted.title} predicts classes.")
    section = Section([fitted], X, y, along, at)
    x, response = section.columns[section.axes[0]], fitted.response(X, y, section.n_rows)
    rows, grid = section.observed(fitted), span([x], _STEPS)
    new = section.inputs(fitted, [grid])
    lines = {fitted.title: fitted.predict(new)}
    outlying = _outlying(fitted, rows if X is not None else None, response.values)
    if not fitted.is_formula:
        ordinary = deepcopy(getattr(fitted.final, "estimator_", LinearRegression()))
        ordinary.fit(fitted.features(rows), response.values)
        lines["ordinary fit to all rows"] = np.ravel(ordinary.predict(fitted.features(new)))

    ax = labelled_axes(ax, section.axes[0], response.name)
    for name, chosen, style in (
        ("inliers", ~outlying, {"color": GREY}),
        ("outliers", outlying, {"color": COLOURS[4], "marker": "^"}),
    ):
        add_points(ax, x[chosen], response.values[chosen], label=name, **style)
    for index, (label, values) in enumerate(lines.items()):
        ax.plot(grid, values, label=label, lw=2, **line_style(index))
    section.annotate(ax)
    add_legend(ax)
    return ax


def _outlying(fit: Fitted, X: Any, y: Floats) -> Mask:
    inliers = getattr(fit.final, "inlier_mask_", None)
    mask = getattr(fit.final, "outliers_", None) if inliers is None else ~inliers
    if mask is None:
        distances = np.abs(y - fit.predict(X))
        rounding = 1e-12 * np.nanmedian(np.abs(y))
        return distances > max(_OUTLYING * _SIGMA_PER_MAD * np.nanmedian(distances), rounding)
    if len(mask) != len(y):
        raise ValueError(
            f"{fit.title} was fitted to {len(mask)} rows, but X has {len(y)}. Pass those rows."
        )
    return mask
