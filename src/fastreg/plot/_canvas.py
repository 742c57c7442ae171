"""What the pictures share: axes, colours, literal text, and clouds of any number of points."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._extras import require
from fastreg._types import Floats, Indices

# Okabe and Ito's colours, which colour-blind readers can tell apart. Dashes and markers vary too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#666666"
BEHIND = 0.9  # the z-order of backgrounds, which the legend lists last
LITERAL = {"parse_math": False, "usetex": False}  # users' text is never TeX
_DASHES = ("-", "--", "-.", (0, (1, 1)))
_MARKERS = "o^sDv"
_UNNAMED = re.compile(r"_child\d+|_nolegend_|")

_MOST_POINTS = 5000
_CELLS = 160


def new_axes(rows: int = 1, columns: int = 1, size: Any = None) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    return pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]


def labelled_axes(ax: Any, x_label: str, y_label: str) -> Any:
    """`ax`, or else the axes of a new figure, with these labels."""
    if ax is None:
        ax = new_axes()
    elif not hasattr(ax, "set_xlabel"):
        raise TypeError(f"ax must be matplotlib axes, not {type(ax).__name__}.")
    ax.set_xlabel(x_label, **LITERAL)
    ax.set_ylabel(y_label, **LITERAL)
    return ax


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def point_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def add_legend(ax: Any, title: str | None = None, beside: bool = False) -> None:
    """List the labelled artists. matplotlib's own search skips labels that start with "_"."""
    drawn = sorted([*ax.collections, *ax.lines], key=lambda artist: artist.zorder == BEHIND)
    artists = [artist for artist in drawn if not _UNNAMED.fullmatch(artist.get_label())]
    if not artists:
        return
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False} if beside else {}
    legend = ax.legend(artists, ["-"] * len(artists), title=title, fontsize="small", **place)
    legend.get_title().set(fontsize="small", **LITERAL)
    for artist, text in zip(artists, legend.get_texts(), strict=True):
        text.set(text=artist.get_label(), **LITERAL)
    for handle in legend.legend_handles:
        if hasattr(handle, "set_sizes"):
            handle.set(sizes=[24], alpha=1)


def add_band(ax: Any, x: NDArray[Any], lower: Floats, upper: Floats, **style: Any) -> None:
    """Shade behind the points, and outline in front, where a dense cloud cannot hide it."""
    ax.fill_between(x, lower, upper, lw=0, zorder=BEHIND, **style)
    ax.fill_between(x, lower, upper, lw=0.5, facecolor="none", edgecolor=style["color"], zorder=2)


def add_note(ax: Any, text: str) -> None:
    ax.set_title(text, loc="right", fontsize="small", color=GREY, **LITERAL)


def add_points(ax: Any, x: NDArray[Any], y: NDArray[Any], **style: Any) -> None:
    """Scatter the complete rows: all of them, or one for each occupied cell of a fine grid.

    A random sample would lose the outliers. Here a lone point always has a cell of its own, and a
    fuller cell is darker.
    """
    complete = np.isfinite(x) & np.isfinite(y)
    if not complete.all():
        x, y = x[complete], y[complete]
    if len(x) <= _MOST_POINTS:
        return _scatter(ax, x, y, len(x), **style)
    rows, counts = _one_per_cell(_cells(x, y, _CELLS))
    alpha = 0.4 + 0.5 * np.log(counts) / np.log(counts.max() + 1)
    _scatter(ax, x[rows], y[rows], len(x), alpha, **style)


def _scatter(
    ax: Any, x: Any, y: Any, n_rows: int, alpha: Any = 0.8, color: str = GREY, **style: Any
) -> None:
    size = np.clip(400 / np.sqrt(n_rows + 1), 7, 30)
    shades = require("matplotlib.colors", "plot").to_rgba_array(color, alpha)
    ax.scatter(x, y, size, facecolors=shades, linewidths=0, **style)


def add_classes(ax: Any, x: NDArray[Any], y: NDArray[Any], codes: Floats, names: list[str]) -> None:
    """Scatter the rows by class. Large classes share the cells, so that none paints over another.

    A cell shows one of its rows at random, and a class also shows wherever it occurs in a grid
    that is five times as coarse.
    """
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(codes))
    sizes = np.bincount(codes[rows].astype(np.intp), minlength=len(names))
    crowded = sizes[codes[rows].astype(np.intp)] > _MOST_POINTS
    if crowded.any():
        many = np.random.default_rng(0).permutation(rows[crowded])
        fine = _cells(x[many], y[many], _CELLS)
        coarse = _cells(x[many], y[many], _CELLS // 5) * len(names) + codes[many].astype(np.intp)
        shown = np.union1d(_one_per_cell(fine)[0], _one_per_cell(coarse)[0])
        rows = np.concatenate([rows[~crowded], many[shown]])
    for k, name in enumerate(names):
        own, layer = rows[codes[rows] == k], 2 - sizes[k] / (sizes.sum() + 1)  # the rare on top
        _scatter(ax, x[own], y[own], sizes[k], label=name, zorder=layer, **point_style(k))


def _cells(x: NDArray[Any], y: NDArray[Any], count: int) -> Indices:
    return _bins(x, count) * (count + 1) + _bins(y, count)


def _one_per_cell(cells: Indices) -> tuple[Indices, Indices]:
    """A row of each occupied cell, and how many it holds."""
    counts = np.bincount(cells)
    example = np.empty(len(counts), np.intp)
    example[cells] = np.arange(len(cells))
    return example[counts > 0], counts[counts > 0]


def _bins(values: NDArray[Any], count: int) -> Indices:
    shifted: Floats = (values - values.min()).astype(np.float64)
    return (shifted / (shifted.max() or 1) * count).astype(np.intp)
