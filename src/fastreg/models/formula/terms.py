"""The algebra of terms: from a formula's tree to R's list of terms, in R's order."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from fastreg.models.formula.syntax import DOT, Node, column_names, deparse, parse

Term = frozenset[str]
"""The labels of the variables that a term multiplies. `a < b` says that a is marginal to b."""

MAX_TERMS = 100_000
_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}


@dataclass(frozen=True, eq=False)
class Formula:
    """A formula with `.` and every operator expanded. `str()` writes it as R's `update` does."""

    response: Node | None
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    variables: dict[str, Node]
    """Each right-hand variable by label, in order of first appearance, subtracted ones too."""

    @cached_property
    def _rank(self) -> dict[str, int]:
        return {label: rank for rank, label in enumerate(self.variables)}

    def variables_of(self, term: Term) -> list[str]:
        """The labels of a term's variables, in the order in which its name lists them."""
        return sorted(term, key=self._rank.__getitem__) if len(term) > 1 else [*term]

    def label(self, term: Term) -> str:
        """R's name for a term, such as "wt:factor(cyl)"."""
        return ":".join(self.variables_of(term))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """R's name for each term."""
        return tuple(map(self.label, self.terms))

    @cached_property
    def used(self) -> dict[str, Node]:
        """The variables that are in some term."""
        labels = set().union(*self.terms)
        return {label: node for label, node in self.variables.items() if label in labels}

    @cached_property
    def layout(self) -> list[list[tuple[str, bool]]]:
        """Each term's variables, with whether an earlier term spans the rest of that term.

        A factor is coded by contrasts where that holds, and by one indicator per level elsewhere.
        """
        containing: dict[str, set[int]] = {label: set() for label in self.variables}
        layout = []
        for index, term in enumerate(self.terms):
            layout.append(
                [
                    (v, len(term) == 1 or bool(set.intersection(*map(containing.get, term - {v}))))  # type: ignore[arg-type]
                    for v in self.variables_of(term)
                ]
            )
            for label in term:
                containing[label].add(index)
        return layout

    def with_terms(self, terms: Iterable[Term], scope: "Formula | None" = None) -> "Formula":
        """The same response, intercept and offsets with other terms, its own or from `scope`."""
        known = replace(self, variables=self.variables | scope.variables) if scope else self
        ordered = tuple(sorted(dict.fromkeys(terms), key=len))
        variables = {v: known.variables[v] for term in ordered for v in known.variables_of(term)}
        return replace(self, terms=ordered, variables=variables)

    def update(self, text: str) -> "Formula":
        """R's `update`: `.` stands for this formula's side, as in "~ . + a" or "log(.) ~ .^2"."""
        left, right = parse(text)
        response = self.response
        if left is not None:
            response = _substitute(left, response) if response else left
        updated = _Expansion(self).formula(response, right)
        return updated.with_terms(updated.terms)

    def __str__(self) -> str:
        written = {v: f"({v})" if n[0] == "operator" else v for v, n in self.variables.items()}
        parts = [":".join(map(written.__getitem__, self.variables_of(t))) for t in self.terms]
        right = " + ".join([*parts, *map(deparse, self.offsets)]) or "1"
        left = f"{deparse(self.response)} " if self.response else ""
        return f"{left}~ {right}{'' if self.intercept else ' - 1'}"

    def to_plain(self) -> dict[str, Any]:
        """The formula as dicts, lists, tuples, strings and numbers."""
        return {
            "response": self.response,
            "terms": [self.variables_of(term) for term in self.terms],
            "intercept": self.intercept,
            "offsets": self.offsets,
            "variables": self.variables,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Formula":
        """The inverse of `to_plain`."""
        return replace(cls(**plain), terms=tuple(map(frozenset, plain["terms"])))


def _substitute(node: Node, dot: Node) -> Node:
    kind, value, children = node
    return dot if node == DOT else (kind, value, tuple(_substitute(c, dot) for c in children))


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    """The distinct products of a term from each side."""
    products: dict[Term, None] = {}
    for a in left:
        products.update(dict.fromkeys(a | b for b in right))
        if len(products) > MAX_TERMS:
            raise ValueError(
                f"The formula expands to more than {MAX_TERMS:,} terms. Cross fewer variables."
            )
    return list(products)


class _Expansion:
    """One walk over a right-hand side, which collects its variables and its intercept."""

    def __init__(self, dot: Formula) -> None:
        self.dot = dot
        self.variables: dict[str, Node] = {}
        self.intercept = True

    def formula(self, response: Node | None, right: Node) -> Formula:
        terms = self.terms(right, adding=True)
        offsets = {v for v, node in self.variables.items() if node[:2] == ("call", "offset")}
        present = offsets & set().union(*terms)
        itself = {deparse(response)} if response else None
        return Formula(
            response,
            tuple(sorted((t for t in terms if not t & offsets and t != itself), key=len)),
            self.intercept,
            tuple(node for v, node in self.variables.items() if v in present),
            {v: node for v, node in self.variables.items() if v not in offsets},
        )

    def variable(self, node: Node) -> Term:
        label = deparse(node)
        self.variables.setdefault(label, node)
        return frozenset([label])

    def terms(self, node: Node, adding: bool) -> list[Term]:
        kind, value, children = node
        if node == DOT:
            self.variables |= self.dot.used
            if not self.dot.intercept:
                self.intercept = not adding
            return [*self.dot.terms, *map(self.variable, self.dot.offsets)]
        if kind == "number" and value in (0, 1):
            self.intercept = adding == bool(value)
            return []
        if kind == "group":
            return self.terms(children[0], adding)
        if kind == "sum" or (kind == "operator" and value in "+-"):
            return self.total(value, children, adding)
        if kind == "operator" and value in _TERM_OPERATORS:
            return self.combination(node, adding)
        if kind in ("number", "text", "constant"):
            raise ValueError(
                f"{deparse(node)} is not a valid term. Put arithmetic inside I(), as in I(2 * x), "
                "and unusual column names in backticks."
            )
        if kind == "operator" and value == "|" and children[0][0] in ("number", "sum"):
            raise ValueError(
                f"Random effects such as ({deparse(node)}) are not supported. "
                "Use factor() for one fixed effect per group."
            )
        return [self.variable(node)]

    def total(self, signs: str, operands: tuple[Node, ...], adding: bool) -> list[Term]:
        total: dict[Term, None] = {}
        for sign, operand in zip(signs, operands, strict=True):
            if sign == "+":
                total.update(dict.fromkeys(self.terms(operand, adding)))
            else:
                for term in self.terms(operand, not adding):
                    total.pop(term, None)
        return list(total)

    def combination(self, node: Node, adding: bool) -> list[Term]:
        _, symbol, (first, second) = node
        left = self.terms(first, adding)
        if symbol == "^":
            while second[0] == "group":
                second = second[2][0]
            if second[0] != "number" or not 1 <= second[1] < float("inf") or second[1] % 1:
                raise ValueError(
                    f"In a formula ^ crosses terms, so {deparse(node)} needs a whole exponent. "
                    f"For a power, write I({deparse(node)})."
                )
            power = left
            for _ in range(min(int(second[1]), len(left)) - 1):
                power = _products(left, power)
            return power
        right = self.terms(second, adding)
        if symbol == ":":
            return _products(left, right)
        if symbol == "%in%":
            return _products(left, [Term().union(*right)])
        if symbol == "*":
            return list(dict.fromkeys(left + right + _products(left, right)))
        return list(dict.fromkeys(left + _products([Term().union(*left)], right)))


@lru_cache(maxsize=64)
def additive(response: Node | None, columns: tuple[str, ...]) -> Formula:
    """The formula with an intercept and one term for each column."""
    nodes: list[Node] = [("name", name, ()) for name in columns]
    variables = {deparse(node): node for node in nodes}
    return Formula(response, tuple(frozenset([v]) for v in variables), True, (), variables)


@lru_cache(maxsize=256)
def expand(text: str, columns: tuple[str, ...]) -> Formula:
    """Expand a formula, in which `.` stands for the `columns` that the response does not use."""
    response, right = parse(text)
    if response is None:
        raise ValueError(f"The formula {text!r} has no response. Write it as response ~ terms.")
    taken = column_names(response)
    dot = additive(None, tuple(name for name in columns if name not in taken))
    return _Expansion(dot).formula(response, right)
