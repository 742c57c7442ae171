"""R's functions that make, change and read factors.

Each function's `memory` is empty at the fit and keeps what prediction must reuse.
"""

import contextlib
import math
from itertools import pairwise, product

import numpy as np

from fastreg._types import Floats
from fastreg.models.formula.bases import Memory, count, flag, observed
from fastreg.models.formula.spelling import listing
from fastreg.models.formula.values import (
    Categorical,
    Value,
    as_factor,
    conform,
    labels_of,
    logical,
    numbers,
    per_level,
    recode,
    relabel,
    used_levels,
)

MAX_COLUMNS = 1_000_000


def frozen(memory: Memory, x: Value) -> Categorical:
    """`x` as a factor with the levels that it had at the fit."""
    if memory:
        return conform(x, memory["levels"], memory["kind"])
    x = as_factor(x)
    memory.update(levels=x.levels, kind="ordered" if x.kind == "ordered" else "factor")
    return x._replace(kind=memory["kind"])


def factor(
    memory: Memory,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    *,
    ordered: Value | bool | None = None,
) -> Categorical:
    if levels is None:
        if not memory:
            x = as_factor(x)
            x = recode(x, used_levels(x), x.kind)
        x = frozen(memory, x)
    else:
        wanted = [label for label in labels_of(levels) if label is not None]
        if len(set(wanted)) < len(wanted):
            raise ValueError("its levels must be distinct")
        x = as_factor(x)
        kind = memory.get("kind", "ordered" if x.kind == "ordered" else "factor")
        x = conform(x, wanted, kind) if memory.get("complete") else _select(memory, x, wanted, kind)
    kind = x.kind if ordered is None else "ordered" if flag(ordered) else "factor"
    if labels is None:
        return x._replace(kind=kind)
    names = labels_of(labels)
    if len(names) == 1 < len(x.levels):
        names = [f"{names[0]}{j + 1}" for j in range(len(x.levels))]
    if len(names) != len(x.levels):
        raise ValueError(f"it has {len(names)} labels for the levels {listing(x.levels)}")
    return relabel(x.codes, names, kind)


def _select(memory: Memory, x: Categorical, wanted: list[str], kind: str) -> Categorical:
    """Keep the wanted levels. If that leaves out nothing at the fit, later strays are errors."""
    selected = recode(x, wanted, kind)
    if not memory:
        memory.update(kind=kind, complete=bool(np.array_equal(selected.codes < 0, x.codes < 0)))
    return selected


def ordered(
    memory: Memory, x: Value, levels: Value | None = None, labels: Value | None = None
) -> Categorical:
    return factor(memory, x, levels, labels, ordered=True)


def relevel(memory: Memory, x: Value, ref: Value) -> Categorical:
    x = frozen(memory, x)
    if isinstance(ref, Categorical):
        first = labels_of(ref)[0]
    else:
        first = x.levels[count(ref, "ref, the position of a level,", len(x.levels)) - 1]
    if first is None or first not in x.levels:
        raise ValueError(f"{first!r} is not among the levels {listing(x.levels)}")
    return recode(x, [first, *(level for level in x.levels if level != first)], "factor")


def interaction(memory: Memory, first: Value, *others: Value) -> Categorical:
    parts = [frozen(memory.setdefault(str(j), {}), x) for j, x in enumerate((first, *others))]
    if math.prod(len(part.levels) for part in parts) > MAX_COLUMNS:
        raise ValueError(f"it has more than {MAX_COLUMNS:,} combinations of levels")
    codes = parts[-1].codes
    for part in reversed(parts[:-1]):
        codes = np.where((codes < 0) | (part.codes < 0), -1, codes * len(part.levels) + part.codes)
    combinations = product(*(part.levels for part in reversed(parts)))
    return relabel(codes, [".".join(reversed(levels)) for levels in combinations], "factor")


def _break_texts(breaks: Floats, digits: int) -> list[str]:
    """The breaks, to the fewest digits from `digits` on that tell them apart."""
    for precision in range(digits, 18):
        texts = [f"{x + 0:.{precision}g}".replace("inf", "Inf") for x in breaks]
        if len(set(texts)) == len(texts):
            return [" Inf" if text == "Inf" else text for text in texts]
    raise ValueError("its breaks must be distinct")


def cut(
    memory: Memory,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | bool = False,
    right: Value | bool = True,
    dig_lab: Value | int = 3,
    ordered_result: Value | bool = False,
) -> Value:
    x, closed_right, closed_ends = numbers(x), flag(right), flag(include_lowest)
    if not memory:
        edges = np.sort(numbers(breaks))
        if len(edges) == 1:
            known = observed(x)
            low, high = known.min(), known.max()
            if low == high:
                raise ValueError("its variable does not vary")
            edges = np.linspace(low, high, count(breaks, "the number of intervals") + 1)
            edges[[0, -1]] += (low - high) / 1000, (high - low) / 1000
        memory["edges"] = edges
    edges = memory["edges"]
    codes = edges.searchsorted(x, "left" if closed_right else "right").astype(np.int32) - 1
    codes[codes == len(edges) - 1] = -1
    texts = _break_texts(edges, count(dig_lab, "dig.lab", 17))
    names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(texts)]
    if closed_ends:
        end = 0 if closed_right else -1
        codes[x == edges[end]] = end % len(names)
        names[end] = f"[{names[end][1:-1]}]"
    given = names if labels is None else labels_of(labels)
    if given == ["FALSE"]:
        return np.where(codes < 0, np.nan, codes + 1)
    if len(given) != len(names):
        raise ValueError(f"it has {len(given)} labels for {len(names)} intervals")
    return relabel(codes, given, "ordered" if flag(ordered_result) else "factor")


def as_numeric(memory: Memory, x: Value) -> Floats:
    """A factor gives the position of its level, and text the number that it spells."""
    if not memory:
        memory["factor"] = {} if getattr(x, "kind", "") in ("factor", "ordered") else None
    if memory["factor"] is not None:
        x = frozen(memory["factor"], x)
        return np.where(x.codes < 0, np.nan, x.codes + 1)
    if not isinstance(x, Categorical) or x.kind == "logical":
        return numbers(x)
    parsed = np.full(len(x.levels), np.nan)
    for code, level in enumerate(x.levels):
        with contextlib.suppress(ValueError):
            parsed[code] = float(level.replace("_", "?"))  # Python would read 1_0 as ten
    return per_level(x.codes, parsed, np.nan, np.float64)


def as_character(x: Value) -> Categorical:
    return (x if isinstance(x, Categorical) else as_factor(x))._replace(kind="text")


def as_logical(x: Value) -> Categorical:
    if isinstance(x, Categorical):
        truth = dict.fromkeys(["T", "TRUE", "True", "true"], 1)
        truth |= dict.fromkeys(["F", "FALSE", "False", "false"], 0)
        codes = per_level(x.codes, [truth.get(level, -1) for level in x.levels], -1, np.int32)
        return logical(codes == 1, codes < 0)
    x = numbers(x)
    return logical(x != 0, np.isnan(x))
