"""From evaluated variables to design columns, with R's contrasts, order and names."""

import math
from collections import Counter
from collections.abc import Container, Mapping
from itertools import accumulate, compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._factor import Factor
from fastreg._kernels.design import Design
from fastreg._types import Floats
from fastreg.models.formula.bases import polynomial_contrasts
from fastreg.models.formula.factors import MAX_COLUMNS
from fastreg.models.formula.terms import Formula
from fastreg.models.formula.values import Categorical, Codes, Matrix, Value
from fastreg.solvers._conversion import block_design

Block = NDArray[Any] | Factor


class ModelMatrix(NamedTuple):
    """R's model matrix, less the intercept's column."""

    blocks: list[Block]
    """Its columns in order: 1-D float arrays, 2-D float arrays and `Factor`s. Never write to
    them, as they may be the caller's own."""
    names: list[str]
    """R's name for each column."""
    assign: list[int]
    """For each column, the position of its term in `formula.terms`, counted from 0."""
    intercept: bool
    n_rows: int

    @property
    def coefficient_names(self) -> list[str]:
        """`names`, after "(Intercept)" if there is one."""
        return ["(Intercept)", *self.names] if self.intercept else self.names

    def of_terms(self, terms: Container[int]) -> "ModelMatrix":
        """The columns of the terms at these positions, coded as they are here."""
        blocks: list[Block] = []
        first = 0
        for block in self.blocks:
            width = block.n_columns if isinstance(block, Factor) else math.prod(block.shape[1:])
            chosen = [term in terms for term in self.assign[first : first + width]]
            if all(chosen):
                blocks.append(block)
            elif not isinstance(block, Factor):  # all of X, with a term for each column
                blocks.extend(compress(block.T, chosen))
            first += width
        chosen = [term in terms for term in self.assign]
        names, assign = list(compress(self.names, chosen)), list(compress(self.assign, chosen))
        return self._replace(blocks=blocks, names=names, assign=assign)

    def term_columns(self) -> list[slice]:
        """The columns of each term."""
        ends = accumulate(Counter(self.assign).values(), initial=0)
        return [slice(first, last) for first, last in pairwise(ends)]

    def design(self) -> Design:
        """The columns as the solvers take them."""
        return block_design(self.blocks, self.n_rows)

    def to_dense(self) -> Floats:
        """One array, with a column for each of `coefficient_names`."""
        return np.hstack([np.ones((self.n_rows, int(self.intercept))), self.design().toarray()])


class _Piece(NamedTuple):
    """Adjacent columns of an interaction: a `Factor` of which either part may be absent."""

    codes: Codes | None
    n_columns: int
    values: Any


def _coded(label: str, value: Value, by_contrasts: bool) -> tuple[Block, list[str]]:
    """One variable's columns and their names."""
    if isinstance(value, np.ndarray):
        return value, [label]
    if isinstance(value, Matrix):
        suffixes = value.suffixes if len(value.suffixes) > 1 else ("",)
        return value.values, [label + suffix for suffix in suffixes]
    if len(value.levels) < 2:
        raise ValueError(
            f"Cannot use {label}: it has the single level {value.levels[0]!r} in the rows that "
            "are fitted, and a factor needs two or more. Remove it from the formula."
        )
    if by_contrasts and value.kind == "ordered":
        try:
            contrasts, suffixes = polynomial_contrasts(len(value.levels))
        except ValueError as error:
            raise ValueError(f"Cannot use {label}: {error}.") from None
        return contrasts.T.take(value.codes, axis=1).T, [label + suffix for suffix in suffixes]
    codes, levels = (value.codes - 1, value.levels[1:]) if by_contrasts else value[:2]
    return Factor(codes, len(levels)), [label + level for level in levels]


def _times_columns(pieces: list[_Piece], columns: NDArray[Any]) -> list[_Piece]:
    xs = np.ascontiguousarray(columns.T if columns.ndim == 2 else columns[None])
    if len(pieces) == 1 and pieces[0].values is None:
        return [pieces[0]._replace(values=x) for x in xs]
    products = np.empty((len(xs), len(pieces), len(columns)))  # one allocation is far quicker
    return [
        _Piece(codes, width, np.multiply(values, x, out, dtype=np.float64))
        for x, outs in zip(xs, products, strict=True)
        for (codes, width, values), out in zip(pieces, outs, strict=True)
    ]


def _times_factor(pieces: list[_Piece], factor: Factor) -> list[_Piece]:
    if len(pieces) == 1:
        codes, width, values = pieces[0]
        joint = factor.codes
        if codes is not None:
            joint = np.where((codes | joint) < 0, -1, codes + width * joint)
        return [_Piece(joint, width * factor.n_columns, values)]
    # Earlier variables vary fastest, so each level has its own run of the pieces.
    distinct = {id(piece.codes): piece.codes for piece in pieces}
    crossed = []
    for level in range(factor.n_columns):
        here = factor.codes == level
        masked = {
            key: np.where(here, 0 if codes is None else codes, np.int32(-1))
            for key, codes in distinct.items()
        }
        crossed += [piece._replace(codes=masked[id(piece.codes)]) for piece in pieces]
    return crossed


def _interaction(label: str, parts: list[tuple[Block, list[str]]]) -> tuple[list[Block], list[str]]:
    """Every product of one column from each part, the first part's column varying fastest."""
    if (width := math.prod(len(names) for _, names in parts)) > MAX_COLUMNS:
        raise ValueError(
            f"Cannot use {label}: it has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Cross factors with fewer levels."
        )
    pieces = [_Piece(None, 1, None)]
    names = parts[0][1]
    for _, later in parts[1:]:
        names = [f"{first}:{second}" for second in later for first in names]
    try:
        with np.errstate(over="raise", under="ignore"):
            for block, _ in parts:
                if isinstance(block, Factor):
                    pieces = _times_factor(pieces, block)
                else:
                    pieces = _times_columns(pieces, block)
    except FloatingPointError:
        raise ValueError(f"Cannot use {label}: the product is infinite. Rescale it.") from None
    blocks: list[Any] = [
        values
        if codes is None
        else Factor(codes, n, None if values is None else np.ascontiguousarray(values, np.float64))
        for codes, n, values in pieces
    ]
    return blocks, names


def model_matrix(formula: Formula, variables: Mapping[str, Value], n_rows: int) -> ModelMatrix:
    """Code `formula`'s terms from its variables, which have no missing values."""
    matrix = ModelMatrix([], [], [], formula.intercept, n_rows)
    spans_constant = formula.intercept
    for index, layout in enumerate(formula.layout):
        parts = []
        for label, by_contrasts in layout:
            value = variables[label]
            if not spans_constant and isinstance(value, Categorical):
                by_contrasts, spans_constant = False, True  # the first factor stands in for it
            parts.append(_coded(label, value, by_contrasts))
        if len(parts) == 1:
            blocks, names = [parts[0][0]], parts[0][1]
        else:
            blocks, names = _interaction(formula.labels[index], parts)
        matrix.blocks.extend(blocks)
        matrix.names.extend(names)
        matrix.assign.extend([index] * len(names))
    return matrix
