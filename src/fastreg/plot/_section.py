"""A section through a model: one or two columns vary, and the others follow them or are held."""

from collections import Counter
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._missing import is_missing_item
from fastreg._types import Floats
from fastreg.models.formula.rows import named_error
from fastreg.models.formula.spelling import listing
from fastreg.models.formula.tables import Table, is_table, predictor_table
from fastreg.plot._canvas import add_note
from fastreg.plot._fitted import Fitted

Columns = dict[str, NDArray[Any]]

_PROBES = 2000  # rows that are enough to recognise a power, or to find the commonest level
_MOST_NOTED = 3


def read_columns(fits: list[Fitted], X: Any, y: Any) -> Columns:
    """The columns of X that some fit uses."""
    needed = list(dict.fromkeys(name for fit in fits for name in fit.names or ()))
    if X is None:
        columns = own_rows(fits).model.predictors
        return {name: columns[name] for name in needed}
    if is_table(X):
        specs = [fit.model._spec for fit in fits if fit.is_formula]
        table = specs[0]._table(X) if specs else Table.of(X)
    else:
        name = getattr(X, "name", None)
        is_named = name and isinstance(name, str)
        table = predictor_table(X, needed or ([name] if is_named else None))
    others = [name for name in table.names if not (isinstance(y, str) and name == y)]
    if not needed or any(_width(fit) == len(others) for fit in fits if fit.names is None):
        needed = list(dict.fromkeys(others + needed))
    return {name: _column(table, name) for name in needed}


def own_rows(fits: list[Fitted]) -> Fitted:
    """The formula model whose rows serve all the fits."""
    needed = {name for fit in fits for name in fit.names or ()}
    for fit in fits:
        if fit.is_formula and needed <= set(fit.names or ()):
            return fit
    if len(fits) == 1:
        fits[0].require_rows(None)
    raise ValueError("None of the fits keeps all the columns that they use. Pass X and y.")


def _width(fit: Fitted) -> int | None:
    return getattr(fit.model, "n_features_in_", None)


def _column(table: Table, name: str) -> NDArray[Any]:
    try:
        value = table.column(name)
    except ValueError as error:
        raise named_error("X", error) from None
    if isinstance(value, np.ndarray):
        return value
    return np.asarray(table.fetch(table.positions[name])).ravel()


def _present(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype.kind in "fM":
        return column[np.isfinite(column)]
    return column


def _typical(column: NDArray[Any], is_factor: bool) -> Any:
    """A value that occurs: the median, or the commonest level."""
    if column.dtype.kind in "iufM" and not is_factor:
        values = _present(column)
        middle = (len(values) - 1) // 2
        return np.partition(values, middle)[middle] if len(values) else column[0]
    labels = column[:: len(column) // _PROBES + 1].tolist()
    known = (x for x in labels if not is_missing_item(x))
    return Counter(known).most_common(1)[0][0]


def _monomial(column: NDArray[Any], bases: list[NDArray[Any]]) -> tuple[float, Floats] | None:
    """The factor and whole exponents with which `column` is a product of `bases`, if it is one."""
    if not bases or any(values.dtype.kind not in "iuf" for values in (column, *bases)):
        return None
    step = len(column) // _PROBES + 1
    probes = np.column_stack([values[::step] for values in (*bases, column)]).astype(np.float64)
    probes = probes[np.isfinite(probes).all(axis=1)]
    nonzero = probes[probes.all(axis=1)]
    if len(nonzero) < len(bases) + 2:
        return None
    logs = np.log(np.abs(nonzero))
    logs -= logs.mean(axis=0)
    powers = np.linalg.lstsq(logs[:, :-1], logs[:, -1])[0].round()
    if (powers < 0).any() or not powers.any():
        return None
    with np.errstate(all="ignore"):
        product, target = (probes[:, :-1] ** powers).prod(axis=1), probes[:, -1]
        largest = np.abs(target).argmax()
        factor = target[largest] / product[largest]
        rounding = 1e-6 * abs(target[largest])  # as in a column that was read from a file
        return (factor, powers) if np.allclose(factor * product, target, 0, rounding) else None


class Section:
    """`count` columns vary, which are the `axes`.

    A column that is a product of their powers, such as a precomputed x², follows them. Every other
    is held at the value that `at` gives it, or else at a typical one.
    """

    def __init__(
        self, fits: list[Fitted], X: Any, y: Any, along: Any, at: Any, count: int = 1
    ) -> None:
        self.columns, self._X = read_columns(fits, X, y), X
        if not isinstance(at, Mapping | None):
            raise TypeError(f"at must be a dict from columns to values, not {type(at).__name__}.")
        given = {self._name("at", key): value for key, value in (at or {}).items()}
        factors = {name for fit in fits if fit.is_formula for name in fit.model.factors}
        self.axes = self._choose_axes(along, factors | given.keys(), count)
        bases = [self.columns[name] for name in self.axes]
        self.n_rows = len(bases[0])
        self._followers, self._held = {}, {}
        for name, column in self.columns.items():
            if name in given:
                self._held[name] = given[name]
            elif name in self.axes:
                continue
            elif name not in factors and (monomial := _monomial(column, bases)):
                self._followers[name] = monomial
            else:
                self._held[name] = _typical(column, name in factors)
        self._noted = [n for n in self._held if n in given or _varies(self.columns[n])]
        self._is_certain = along is not None or not self._noted

    def _name(self, argument: str, key: Any) -> str:
        names = list(self.columns)
        if isinstance(key, Integral) and str(key) not in names and 0 <= int(key) < len(names):
            return names[int(key)]
        if str(key) not in names:
            raise ValueError(
                f"{argument} names {key!r}, which is not among the fit's columns: {listing(names)}."
            )
        return str(key)

    def _choose_axes(self, along: Any, fixed: set[str], count: int) -> list[str]:
        def can_vary(name: str) -> bool:
            column = self.columns[name]
            return name not in fixed and column.dtype.kind in "iufM" and _varies(column)

        if along is None:
            axes: list[str] = []
            for name in filter(can_vary, self.columns):
                if _monomial(self.columns[name], [self.columns[axis] for axis in axes]) is None:
                    axes.append(name)
                if len(axes) == count:
                    return axes
            remedy = "curve" if axes else "residuals"
            raise ValueError(
                f"This picture needs {count} numeric column(s) whose values vary, but the fit has "
                f"{len(axes)}. Use {remedy}."
            )
        axes = [self._name("along", key) for key in np.array(along, object, ndmin=1)]
        if len(axes) != count or len(set(axes)) != count or not all(map(can_vary, axes)):
            raise ValueError(
                f"along must name {count} numeric column(s) whose values vary, and no factor or "
                f"column of `at`, but it is {along!r}."
            )
        return axes

    def read(self, fits: list[Fitted], X: Any, y: Any) -> NDArray[Any]:
        """The first axis of other rows."""
        columns = read_columns(fits, X, y)
        name = self.axes[0]
        return (
            columns[name] if name in columns else [*columns.values()][[*self.columns].index(name)]
        )

    def inputs(self, fit: Fitted, values: list[NDArray[Any]]) -> Any:
        """The X that gives `fit` these values of the axes."""
        grid = dict(zip(self.axes, values, strict=True))
        for name, (factor, powers) in self._followers.items():
            grid[name] = factor * (np.column_stack(values) ** powers).prod(axis=1)
        for name, value in self._held.items():
            grid[name] = np.full(len(values[0]), value, object if isinstance(value, str) else None)
        return self._for(fit, grid)

    def observed(self, fit: Fitted) -> Any:
        """The X that gives `fit` the rows themselves."""
        return self._for(fit, self.columns)

    def _for(self, fit: Fitted, columns: Columns) -> Any:
        names = fit.names
        if names is None:
            names = list(self.columns)
            if _width(fit) == len(self.axes) and self._is_certain:
                names = self.axes
        # A model of no columns still needs one, to learn the number of rows.
        return fit.table([columns[name] for name in names], self._X) if names else columns

    def annotate(self, ax: Any) -> None:
        """Say what was held."""
        notes = [f"{name} = {_shown(self._held[name])}" for name in self._noted[:_MOST_NOTED]]
        if len(self._noted) > _MOST_NOTED:
            notes.append(f"and {len(self._noted) - _MOST_NOTED} more")
        if notes:
            add_note(ax, f"at {', '.join(notes)}")


def _shown(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float | np.floating) else str(value)


def _varies(column: NDArray[Any]) -> bool:
    if column.dtype.kind not in "iufM":
        return True
    values = _present(column)
    return bool(len(values) and values.min() < values.max())


def span(columns: list[NDArray[Any]], count: int, margin: float = 0.0) -> NDArray[Any]:
    """`count` even steps over the range of the columns. The margin never reaches zero, for logs."""
    values = _present(np.concatenate(columns))
    low, high = values.min(), values.max()
    if values.dtype.kind == "M":
        return np.unique(low + (high - low) * np.linspace(0, 1, count))
    low, high = float(low), float(high)
    reach = margin * (high - low)
    return np.linspace(max(low - reach, low / 2) if low >= 0 else low - reach, high + reach, count)
