"""Results for people to read, as text and as HTML. Everything put into HTML is escaped."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from textwrap import fill
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastreg._extras import require

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_STARS_LEGEND = "Signif. codes: *** p < 0.001, ** p < 0.01, * p < 0.05, . p < 0.1"
_WIDEST_FIXED_POINT = 11
_WIDEST_LINE = 100


def format_numbers(values: ArrayLike, digits: int = 4) -> list[str]:
    """Write a column in one notation, with at least `digits` significant digits in each entry."""
    numbers = np.asarray(values, dtype=float)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if np.all((sizes == np.round(sizes)) & (sizes < 1e15)):
        style = ".0f"
    else:
        decimals = max(0, digits - 1 - math.floor(math.log10(sizes.min())))
        style = f".{decimals}f"
        if len(format(sizes.max(), style)) > _WIDEST_FIXED_POINT:
            style = f".{digits - 1}e"
    return ["NaN" if math.isnan(number) else format(number, style) for number in numbers]


def format_pvalue(p: float) -> str:
    """Write a p-value to three significant digits."""
    if math.isnan(p):
        return "NaN"
    return "<2e-16" if p < 2e-16 else f"{p:#.3g}"


class Table:
    """Labelled rows and columns. `table[column]` is an array, at full precision.

    Parameters
    ----------
    rows : the row labels.
    columns : each column's heading and its numbers or text.
    title : a line above the table.
    corner : the heading of the row labels.
    pvalues : the heading of the column, if any, that holds p-values and gets significance stars.
    missing : what to print for NaN.
    digits : the fewest significant digits to print.
    decimals : a fixed number of decimals instead, for the columns that it names.
    """

    __module__ = "fastreg.models"

    def __init__(
        self,
        rows: Iterable[object],
        columns: Mapping[str, ArrayLike],
        *,
        title: str = "",
        corner: str = "",
        pvalues: str | None = None,
        missing: str = "NaN",
        digits: int = 4,
        decimals: Mapping[str, int] | None = None,
    ) -> None:
        self.rows = [str(row) for row in rows]
        self.columns = {heading: np.asarray(values) for heading, values in columns.items()}
        self.title, self.corner, self.pvalues = title, corner, pvalues
        self.missing, self.digits, self.decimals = missing, digits, dict(decimals or {})

    def __getitem__(self, column: str) -> NDArray[Any]:
        if column not in self.columns:
            raise KeyError(f"There is no column {column!r}; the columns are {list(self.columns)}.")
        return self.columns[column]

    def to_frame(self) -> Any:
        """Return the table as a pandas DataFrame."""
        return require("pandas", "formula").DataFrame(self.columns, index=self.rows)

    def _cells(self, heading: str) -> list[str]:
        values = self.columns[heading]
        if values.dtype.kind not in "fiu":
            return [str(value) for value in values]
        if heading == self.pvalues:
            cells = [format_pvalue(p) for p in values]
        elif heading in self.decimals and not np.any(np.abs(values) > 1e8):
            cells = [f"{value:.{self.decimals[heading]}f}" for value in values]
        else:
            cells = format_numbers(values, self.digits)
        return [self.missing if cell.lower() == "nan" else cell for cell in cells]

    def _layout(self) -> tuple[list[tuple[list[str], bool]], str]:
        """Return each printed column, heading first, with whether it is flush left; and a note."""
        printed, note = [([self.corner, *self.rows], True)], ""
        for heading, values in self.columns.items():
            printed.append(([heading, *self._cells(heading)], values.dtype.kind not in "fiu"))
            if heading == self.pvalues:
                stars = [next((mark for cut, mark in _STARS if p < cut), "") for p in values]
                if any(stars):
                    printed.append((["", *stars], True))
                    note = _STARS_LEGEND
        return printed, note

    def __repr__(self) -> str:
        printed, note = self._layout()
        padded = []
        for cells, left in printed:
            width = max(map(len, cells))
            padded.append([cell.ljust(width) if left else cell.rjust(width) for cell in cells])
        lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
        return "\n".join(filter(None, [_wrapped(self.title), *lines, note]))

    def _repr_html_(self) -> str:
        printed, note = self._layout()
        lines = []
        for i in range(len(self.rows) + 1):
            line = ""
            for j, (cells, left) in enumerate(printed):
                tag, side = "td" if i and j else "th", "left" if left else "right"
                line += f'<{tag} style="text-align:{side}">{escape(cells[i])}</{tag}>'
            lines.append(f"<tr>{line}</tr>")
        table = f"<table><thead>{lines[0]}</thead><tbody>{''.join(lines[1:])}</tbody></table>"
        return _paragraph(self.title) + table + _paragraph(note)


class Summary:
    """A report made of paragraphs of text and tables. Empty paragraphs are left out."""

    __module__ = "fastreg.models"

    def __init__(self, *parts: str | Table) -> None:
        self.parts = [part for part in parts if part != ""]

    @property
    def coefficients(self) -> Table:
        """The table of the estimates, their standard errors and their tests."""
        for part in self.parts:
            if isinstance(part, Table) and "Estimate" in part.columns:
                return part
        raise AttributeError("This report has no coefficients. They are in the fit's summary().")

    def to_frame(self) -> Any:
        """Return `coefficients` as a pandas DataFrame."""
        return self.coefficients.to_frame()

    def __repr__(self) -> str:
        return "\n\n".join(_wrapped(p) if isinstance(p, str) else repr(p) for p in self.parts)

    def _repr_html_(self) -> str:
        html = (_paragraph(p) if isinstance(p, str) else p._repr_html_() for p in self.parts)
        return f"<div>{''.join(html)}</div>"


def coefficient_table(
    names: Sequence[str],
    coef: ArrayLike,
    se: ArrayLike,
    statistic: ArrayLike,
    pvalues: ArrayLike,
    letter: str,
) -> Table:
    """Return R's coefficient table; `letter` is "t" or "z"."""
    ratio, tail = f"{letter} value", f"Pr(>|{letter}|)"
    columns = {"Estimate": coef, "Std. Error": se, ratio: statistic, tail: pvalues}
    return Table(names, columns, title="Coefficients:", pvalues=tail, decimals={ratio: 3})


def _wrapped(text: str) -> str:
    style: Any = {"subsequent_indent": "    ", "break_long_words": False, "break_on_hyphens": False}
    return "\n".join(fill(line, _WIDEST_LINE, **style) for line in text.split("\n"))


def _paragraph(text: str) -> str:
    return f'<p style="white-space:pre-wrap">{escape(text)}</p>' if text else ""
