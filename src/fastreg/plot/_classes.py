"""Pictures of classifiers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastreg._types import Floats, Indices
from fastreg.metrics import ConfusionMatrix, roc_curve
from fastreg.plot._canvas import (
    GREY,
    LITERAL,
    add_classes,
    add_legend,
    add_note,
    labelled_axes,
    line_style,
    point_style,
)
from fastreg.plot._fitted import Fitted
from fastreg.plot._section import Section, span

_STEPS = 200
_MOST_COUNTS_WRITTEN = 15
_MOST_CLASSES_NAMED = 26


def regions(
    fit: Any,
    X: Any = None,
    y: Any = None,
    *,
    along: Any = None,
    at: Mapping[Any, Any] | None = None,
    offset: float | None = None,
    ax: Any = None,
) -> Any:
    """Draw the rows by class over two columns, and shade where each class is the likeliest.

    Parameters
    ----------
    fit : a fit of classes.
    along : the names or positions of the two columns; by default the first two numeric ones.
        Columns that are products of their powers follow them.
    X, y, at, offset, ax : as in `curve`.
    """
    fitted = Fitted(fit)
    classes = fitted.require_classes("regions")
    section = Section([fitted], X, y, along, at, count=2)
    response = fitted.response(X, y, section.n_rows)
    across, up = (section.columns[name] for name in section.axes)
    grid = np.meshgrid(span([across], _STEPS, 0.04), span([up], _STEPS, 0.04))
    offsets = None if offset is None else np.full(_STEPS**2, offset)
    chances = fitted.predict(section.inputs(fitted, [axis.ravel() for axis in grid]), offsets)
    scores = np.log(np.maximum(chances, np.finfo(float).tiny))  # smooth where chances jump
    runner_up, best = np.sort(scores, axis=1)[:, -2:].T

    ax = labelled_axes(ax, *section.axes)
    for k in range(len(classes)):
        rival = np.where(scores[:, k] == best, runner_up, best)
        lead, colour = (scores[:, k] - rival).reshape(grid[0].shape), point_style(k)["color"]
        if (lead > 0).any():
            ax.contourf(*grid, lead, [0, np.nanmax(lead)], colors=[colour], alpha=0.15)
            if (lead < 0).any():
                ax.contour(*grid, lead, [0], colors=["#333333"], linewidths=1, zorder=3)
    add_classes(ax, across, up, response.values.round(), classes)  # a share goes to its majority
    section.annotate(ax)
    add_legend(ax, response.name, beside=True)
    return ax


def _outcomes(fit: Fitted, X: Any, y: Any, offset: Any) -> tuple[Indices, Floats]:
    """The class and the probabilities of each complete row."""
    fit.require_rows(X)
    chances = fit.predict(fit.inputs(X, y), offset)
    truth = fit.response(X, y, len(chances)).values
    complete = np.isfinite(truth + chances[:, 0])
    if not np.isin(truth[complete], range(chances.shape[1])).all():
        raise ValueError(
            "y holds proportions or counts, but this picture needs a class for each row. "
            "Pass a table with one row for each trial."
        )
    return truth[complete].astype(np.intp), chances[complete]


def confusion(fit: Any, X: Any = None, y: Any = None, *, offset: Any = None, ax: Any = None) -> Any:
    """Draw the counts of rows by true class (in rows) and likeliest class (in columns).

    Parameters
    ----------
    fit : a fit of classes, or the result of `metrics.confusion_matrix`.
    offset : the offset of each row of X, if the fit was given an array of them.
    X, y, ax : as in `curve`.
    """
    matrix = fit
    if not isinstance(fit, ConfusionMatrix):
        fitted = Fitted(fit)
        classes = fitted.require_classes("confusion")
        truth, chances = _outcomes(fitted, X, y, offset)
        k = len(classes)
        counts = np.bincount(truth * k + chances.argmax(axis=1), minlength=k * k)
        matrix = ConfusionMatrix(counts.reshape(k, k), classes, None)
    counts, names = matrix.counts, list(map(str, matrix.labels))

    ax = labelled_axes(ax, "Predicted", "Truth")
    image = ax.imshow(counts, cmap="Blues", vmin=0)
    if len(names) <= _MOST_COUNTS_WRITTEN:
        size = "medium" if len(names) <= 6 else "x-small"
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if count > 0.6 * counts.max() else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    else:
        ax.figure.colorbar(image, ax=ax, label="Rows")
    ticks = range(0, len(names), (len(names) - 1) // _MOST_CLASSES_NAMED + 1)
    named = [names[tick] for tick in ticks]
    ax.set_xticks(ticks, named, rotation=90 * (len("  ".join(named)) > 40), **LITERAL)
    ax.set_yticks(ticks, named, **LITERAL)
    add_note(ax, f"accuracy {matrix.accuracy:.3f}, baseline {matrix.baseline:.3f}")
    return ax


def roc(fit: Any, X: Any = None, y: Any = None, *, offset: Any = None, ax: Any = None) -> Any:
    """Draw the ROC curve of the second class, or with more classes of each against the rest.

    Parameters
    ----------
    fit : a fit of classes.
    X, y, offset, ax : as in `confusion`.
    """
    fitted = Fitted(fit)
    classes = fitted.require_classes("roc")
    truth, chances = _outcomes(fitted, X, y, offset)
    present = np.flatnonzero(np.bincount(truth))
    if len(present) < 2:
        raise ValueError("y holds only one class. A ROC curve needs rows of at least two.")

    ax = labelled_axes(ax, "False positive rate", "True positive rate")
    for k in present[1:] if len(classes) == 2 else present:
        fpr, tpr, _ = roc_curve(truth == k, chances[:, k])
        label = f"class {classes[k]}: AUC {np.trapezoid(tpr, fpr):.3f}"
        shown = np.diff(np.floor(2000 * (fpr + tpr)), prepend=-1) > 0  # the steps that can be seen
        ax.plot(fpr[shown], tpr[shown], label=label, lw=2, **line_style(len(ax.lines)))
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, linestyle=":")
    add_legend(ax)
    return ax
