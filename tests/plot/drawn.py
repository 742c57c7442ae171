"""Reading back what is on the axes."""

import numpy as np
from matplotlib.collections import PathCollection


def clouds(ax):
    return [np.array(c.get_offsets()) for c in ax.collections if isinstance(c, PathCollection)]


def named(ax, label):
    (artist,) = [a for a in (*ax.lines, *ax.collections) if a.get_label() == label]
    return artist


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def band(ax, label):
    """x, and the lower and upper edge."""
    x, y = named(ax, label).get_paths()[0].vertices.T
    grid = np.unique(x)
    return grid, [y[x == at].min() for at in grid], [y[x == at].max() for at in grid]


def pairs(*columns):
    return np.column_stack(columns)
