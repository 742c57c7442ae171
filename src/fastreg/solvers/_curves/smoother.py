"""Kernel regression: the training points, arranged so that each local fit is cheap."""

from math import comb, log
from typing import Any, NamedTuple

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.curves import cells, line_smoother, space_smoother
from fastreg._kernels.curves.line_smoother import LEAF
from fastreg._kernels.design import Design
from fastreg._limits import require_memory
from fastreg._types import Floats, Indices
from fastreg.solvers._conversion import dense_source
from fastreg.solvers._input import Data

KERNELS = ("gaussian", "epanechnikov", "tricube", "box")  # in the order of csrc/smoothing.h

_CELLS_PER_BANDWIDTH = 16
_GUARD_CELLS = 8
_CELL_ANGLES = np.pi * (np.arange(cells.CELL_NODES)[::-1] + 0.5) / cells.CELL_NODES
_CELL_NODES = (1 + np.cos(_CELL_ANGLES)) / 2
_MOMENTS_TO_WEIGHTS = np.cos(np.outer(np.arange(cells.CELL_NODES), _CELL_ANGLES))
_MOMENTS_TO_WEIGHTS *= np.r_[1, np.full(cells.CELL_NODES - 1, 2)][:, None] / cells.CELL_NODES


class Rows(NamedTuple):
    """The finite rows of positive weight. The weights are at most 1, or None."""

    X: Floats
    y: Floats
    weights: Floats | None
    low: Floats
    high: Floats
    level: float  # the offset of y, which sums leave out
    cutoff: float  # Gaussian weights under e^-cutoff change no sum


def as_array(design: Design) -> Floats:
    """The design in float64, which may be the caller's own array."""
    return dense_source(design).astype(float, copy=False)


def checked_rows(data: Data) -> Rows:
    X, y, weights = as_array(data.design), data.y, data.weights
    spread = log(len(y))
    if weights is not None:
        weights = weights / weights.max()
        counted = weights > 1e-60  # lighter ones would underflow in a Gaussian's tail
        if not counted.all():
            data.require_finite()
            X, y, weights = X[counted], y[counted], weights[counted]
        spread = log(weights.sum() / weights.min())
    low, high, least, most = X.min(axis=0), X.max(axis=0), y.min(), y.max()
    if not np.abs([*low, *high, least, most]).max() < 1e150:
        raise data.not_finite()
    return Rows(X, y, weights, low, high, float(min(max(least, 0), most)), 32 + spread)


def _sort(x: Floats) -> tuple[Indices, Floats]:
    """(order, x[order]). Sorting keys that end in the row number is thrice as fast as argsort."""
    if not 2_000 < len(x) < 2**26:
        order = np.argsort(x)
        return order, x.take(order)
    mask = (1 << len(x).bit_length()) - 1
    keys = (x - x.min()).view(np.intp)  # floats that are not negative order as their bits do
    keys &= np.iinfo(np.intp).max - mask
    order = np.arange(len(x))
    keys |= order
    keys.sort()
    np.bitwise_and(keys, mask, out=order)
    ordered = x.take(order)
    if (ordered[1:] < ordered[:-1]).any():  # some values differ only in the bits given up
        same = (keys[1:] ^ keys[:-1]) <= mask
        tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
        right = tied[np.argsort(ordered[tied])]
        order[tied], ordered[tied] = order[right], ordered[right]
    return order, ordered


def sort_rows(X: Floats) -> tuple[Indices, Floats, Indices | None]:
    """An order, the distinct rows in it, and where each one's copies start, if any has copies."""
    order, first = _sort(X[:, 0])
    ordered = first[:, None] if X.shape[1] == 1 else X.take(order, axis=0)
    differs = first[1:] != first[:-1]
    if X.shape[1] > 1 and not differs.all():
        order = np.lexsort(X.T)
        ordered = X.take(order, axis=0)
        differs = (ordered[1:] != ordered[:-1]).any(axis=1)
    if differs.all():
        return order, ordered, None
    starts = np.flatnonzero(np.r_[True, differs])
    return order, ordered[starts], starts


def _distinct_points(X: Floats, w: Floats | None, wy: Floats) -> tuple[Floats, Floats, Floats]:
    order, X, starts = sort_rows(X)
    w, wy = np.ones(len(order)) if w is None else w.take(order), wy.take(order)
    if starts is None:
        return X, w, wy
    return X, np.add.reduceat(w, starts), np.add.reduceat(wy, starts)


class Line(NamedTuple):
    """Distinct, ascending points, measured from `origin`, with weights and weighted responses."""

    x: Floats
    w: Floats
    wy: Floats
    tree: Floats
    origin: float

    def fits(
        self, T: Floats | None, bandwidth: Floats, kernel: str, degree: int, cutoff: float
    ) -> tuple[Floats, Any]:
        """The fits at T; for None, at each point without itself, and then their precisions."""
        h = float(_working_bandwidth(bandwidth, self.x[-1] - self.x[0])[0])
        model = self.x, self.w, self.wy, self.tree, KERNELS.index(kernel), degree, h, cutoff
        if T is None:
            return line_smoother.smooth(*model, None)
        targets = T[:, 0].clip(-1e300, 1e300) - self.origin
        if len(T) == 1 or (targets[1:] >= targets[:-1]).all():
            return line_smoother.smooth(*model, targets)
        order, ordered = _sort(targets)
        targets[order], _ = line_smoother.smooth(*model, ordered)
        return targets, None


class Space(NamedTuple):
    """Distinct points in leaves, with the box around each; `order` says which went where."""

    leaves: Floats
    boxes: Floats
    order: Indices
    low: Floats
    high: Floats

    def fits(
        self, T: Floats | None, bandwidth: Floats, kernel: str, degree: int, cutoff: float
    ) -> tuple[Floats, Any]:
        """As for Line."""
        p = len(self.low)
        terms = comb(p + degree, p)
        what = f"A local polynomial of {terms:,} terms"
        require_memory(16.0 * terms**2, what, "Lower the degree, or pass fewer columns.")
        scale = 1 / _working_bandwidth(bandwidth, self.high - self.low)
        model = self.leaves, self.boxes, scale, KERNELS.index(kernel), degree, terms, cutoff
        if T is None:
            points = self.leaves[:, :p].transpose(0, 2, 1).copy().reshape(-1, p)[: len(self.order)]
            results = np.empty((2, len(points)))
            results[:, self.order] = space_smoother.smooth(*model, points, None)
            return results[0], results[1]
        anchors = np.ascontiguousarray(T.clip(self.low, self.high))
        with np.errstate(over="ignore"):
            beyond = np.ascontiguousarray(((T - anchors) * scale).clip(-1e100, 1e100))
        return space_smoother.smooth(*model, anchors, beyond)


def _working_bandwidth(bandwidth: Floats, extent: Any) -> Floats:
    """Past these limits a fit no longer changes, but the powers of distances would overflow."""
    widest = np.where(extent > 0, 1e30 * extent, np.inf)
    return np.maximum(np.minimum(bandwidth, widest), 1e-30 * extent + 1e-300)


def arrange(X: Floats, w: Floats, wy: Floats, unit: Floats) -> Line | Space:
    """Index the rows that `sort_rows` returned, for bandwidths in proportion to `unit`."""
    n, p = X.shape
    if p == 1:
        return Line(X[:, 0], w, wy, line_smoother.build_tree(X[:, 0], w, wy), 0.0)
    low, high = X.min(axis=0), X.max(axis=0)
    order = np.arange(n)
    if n > 4 * LEAF:
        _partition((X - low) / _working_bandwidth(unit, high - low), order)
    table = np.pad(np.c_[X, w, wy / w].take(order, axis=0), ((0, -n % LEAF), (0, 0)), "edge")
    table[n:, p] = 0
    leaves = table.reshape(-1, LEAF, p + 2).transpose(0, 2, 1).copy()
    corners = np.stack([leaves[:, :p].min(axis=2).T, leaves[:, :p].max(axis=2).T])
    boxes = np.ascontiguousarray(np.pad(corners, ((0, 0), (0, 0), (0, -len(leaves) % 8)), "edge"))
    return Space(leaves, boxes, order, low, high)


def _partition(points: Floats, order: Indices) -> None:
    """Permute `order` into the leaves of a k-d tree, halving along the widest column."""
    if len(order) > LEAF:
        sample = points[order[:: len(order) // 32]]
        column = np.ptp(sample, axis=0).argmax()
        half = -(-len(order) // LEAF) // 2 * LEAF
        order[:] = order[np.argpartition(points[order, column], half)]
        _partition(points, order[:half])
        _partition(points, order[half:])


def _weighted_responses(rows: Rows, chosen: Any) -> tuple[Floats | None, Floats]:
    y = rows.y[chosen] - rows.level if rows.level else rows.y[chosen]
    return (None, y) if rows.weights is None else (rows.weights[chosen], rows.weights[chosen] * y)


def _condense(rows: Rows, bandwidth: float) -> Line | None:
    """For a Gaussian on dense data, one pass replaces the points of each cell by a few nodes.

    The nodes sum polynomials of degree 7 exactly. On a sixteenth of a bandwidth, that gives the
    Gaussian at distance d to 2(d/64)⁸/8!. Cells near a gap keep their points, which outweigh the
    nodes wherever d is large.
    """
    n, low, extent = len(rows.y), float(rows.low[0]), float(rows.high[0] - rows.low[0])
    wanted = max(_CELLS_PER_BANDWIDTH * extent / bandwidth, min(n / 128, 1024))
    if not (8 * _GUARD_CELLS <= wanted <= n / (3 * cells.CELL_NODES) and extent > 1e-290):
        return None
    x, scale = np.ascontiguousarray(rows.X[:, 0]), (int(wanted) + 1 - 1e-6) / extent
    xy, shift = Design([x, rows.y], n, 2), np.array([low, rows.level])
    moments, counts = cells.cell_moments(xy, rows.weights, shift, scale, int(wanted) + 1)
    occupied = np.convolve(counts > 0, np.ones(2 * _GUARD_CELLS + 1), "same")
    kept = (occupied <= 2 * _GUARD_CELLS) | (counts <= cells.CELL_NODES)
    chosen = cells.rows_in_cells(x, low, scale, kept, int(counts[kept].sum()))

    origin = low if abs(low) > 2 * extent else 0.0  # so that x - origin is exact
    own, w, wy = _distinct_points(x[chosen, None] - origin, *_weighted_responses(rows, chosen))
    nodes = (np.flatnonzero(~kept)[:, None] + _CELL_NODES) / scale + (low - origin)
    table = moments.reshape(-1, cells.CELL_NODES)
    weights, _ = products.predict(Design(table, *table.shape), _MOMENTS_TO_WEIGHTS.T, 0.0)
    node_w, node_wy = weights.reshape(moments.shape)[~kept].transpose(1, 0, 2)
    x = np.concatenate([own[:, 0], nodes.ravel()])
    order = np.argsort(x, kind="stable")  # merges the two ascending runs
    x, w, wy = x[order], np.append(w, node_w)[order], np.append(wy, node_wy)[order]
    return Line(x, w, wy, line_smoother.build_tree(x, w, wy), origin)


def index_rows(rows: Rows, bandwidth: Floats, kernel: str) -> Line | Space:
    """The rows, arranged for fits with this bandwidth and kernel. Responses are less the level."""
    if kernel == "gaussian" and len(bandwidth) == 1:
        line = _condense(rows, float(bandwidth[0]))
        if line is not None:
            return line
    return arrange(*_distinct_points(rows.X, *_weighted_responses(rows, slice(None))), bandwidth)
