"""Computing a variable's tree on a table. Nothing here hands text to Python's `eval`."""

import inspect
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastreg.models.formula import operators
from fastreg.models.formula.bases import Memory
from fastreg.models.formula.functions import FUNCTIONS, cbind
from fastreg.models.formula.spelling import listing, suggestion
from fastreg.models.formula.syntax import Node, deparse
from fastreg.models.formula.tables import Table
from fastreg.models.formula.values import DAYS, Categorical, Value, logical, numbers, rows_of

_TRUE, _FALSE = logical(np.array([True])), logical(np.array([False]))
_CONSTANTS: dict[str, Any] = {
    "TRUE": _TRUE,
    "FALSE": _FALSE,
    "NA": logical(np.array([False]), np.array([True])),
    "Inf": np.array([np.inf]),
    "NaN": np.array([np.nan]),
}
# These give way to a column of the same name.
_DEFAULTS: dict[str, Any] = {
    "T": _TRUE,
    "F": _FALSE,
    "True": _TRUE,
    "False": _FALSE,
    "pi": np.array([np.pi]),
}
_NAMESPACE = re.compile(r"^(?:(?:base|stats|splines)::|np\.|numpy\.)")


@lru_cache(maxsize=512)
def _resolve(
    name: str, keywords: tuple[str | None, ...]
) -> tuple[Callable[..., Value], bool, list[str | None]]:
    """Find a function, whether it has memory, and the parameter that each argument fills.

    As in R, named arguments are matched first and may be abbreviated.
    """
    function = FUNCTIONS.get(_NAMESPACE.sub("", name))
    if function is None:
        raise ValueError(
            f"formulas have no function {name!r}.{suggestion(name, FUNCTIONS)} "
            "For other transforms, add a column to the data"
        )
    signature = inspect.signature(function)
    has_memory = "memory" in signature.parameters
    parameters = list(signature.parameters.values())[has_memory:]
    in_r = {p.name.strip("_").replace("_", "."): p.name for p in parameters}

    def match(keyword: str) -> str:
        found = [keyword] if keyword in in_r else [r for r in in_r if r.startswith(keyword)]
        if len(found) != 1:
            raise ValueError(f"{name}() has no argument {keyword!r}. It takes {listing(in_r)}")
        return in_r[found[0]]

    filled = [keyword and match(keyword) for keyword in keywords]
    if all(p.kind is not p.VAR_POSITIONAL for p in parameters):
        free = (p.name for p in parameters if p.name not in filled and p.kind is not p.KEYWORD_ONLY)
        filled = [parameter or next(free, None) for parameter in filled]
    named = dict.fromkeys(filter(None, filled))
    try:
        signature.bind(*[None] * (has_memory + len(filled) - len(named)), **named)
    except TypeError:
        raise ValueError(f"{name}() takes the arguments {listing(in_r)}") from None
    return function, has_memory, filled


class Evaluator:
    """Evaluates trees on `table`. `state` has a memory for each data-dependent step, by label."""

    def __init__(self, table: Table, state: dict[str, Memory]) -> None:
        self.table = table
        self.state = state

    def variable(self, node: Node) -> Value:
        """The value of a whole variable, which has one entry for each row."""
        if node[0] == "name":
            return self.column(node[1])
        value = self.value(node)
        if len(rows_of(value)) != (height := self.table.height()):
            raise ValueError(f"it has {len(rows_of(value))} values for {height} rows")
        return value

    def column(self, name: str) -> Value:
        value = self.table.column(name)
        if isinstance(value, np.ndarray) and value.dtype.kind == "M":
            # Dates count days and times seconds: new data must count what the fit did.
            memory = self.memory(("name", name, ()))
            if not memory.setdefault("days", value.dtype == DAYS):
                return value.astype(np.promote_types(value.dtype, "datetime64[s]"), copy=False)
            days = value.astype(DAYS, copy=False)
            return days if np.array_equal(days, value, equal_nan=True) else numbers(value) / 86400
        return value

    def memory(self, node: Node) -> Memory:
        return self.state.setdefault(deparse(node), {})

    def value(self, node: Node) -> Value:
        kind, value, children = node
        match kind:
            case "name" if value in _DEFAULTS and value not in self.table.positions:
                return _DEFAULTS[value]
            case "name":
                return self.column(value)
            case "number":
                return np.array([value])
            case "text":
                return Categorical(np.zeros(1, np.int32), (value,), "text")
            case "constant" if value in _CONSTANTS:
                return _CONSTANTS[value]
            case "group" | "keyword":
                return self.value(children[0])
            case "call":
                return self.call(node)
            case "sum":
                total = self.value(children[0])
                for sign, child in zip(value[1:], children[1:], strict=True):
                    total = operators.binary({}, sign, total, self.value(child))
                return total
            case "operator" if len(children) == 1:
                return operators.unary(value, self.value(children[0]))
            case "operator":
                return operators.binary(self.memory(node), value, *map(self.value, children))
        raise ValueError(f"{value} cannot stand there")

    def call(self, node: Node) -> Value:
        _, name, arguments = node
        if name == "cbind":
            names = [value if kind in ("name", "keyword") else "" for kind, value, _ in arguments]
            return cbind(list(map(self.value, arguments)), names)
        keywords = tuple(value if kind == "keyword" else None for kind, value, _ in arguments)
        function, has_memory, parameters = _resolve(name, keywords)
        positional: list[Any] = [self.memory(node)] if has_memory else []
        named = {}
        for parameter, argument in zip(parameters, arguments, strict=True):
            if parameter is None:
                positional.append(self.value(argument))
            elif argument[0] != "keyword" or argument[2][0][:2] != ("constant", "NULL"):
                named[parameter] = self.value(argument)
        return function(*positional, **named)
