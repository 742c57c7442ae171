"""Formula text to a tree and back, by R's grammar.

formulaic's parser builds the tree from a table of R's operators. The table covers the inside of
calls too, which formulaic would otherwise hand to Python, where `^` and `&` mean other things.

A node is the plain tuple (kind, value, children):

    name, number, text, constant    a leaf; a constant is a reserved word such as TRUE
    call        value is the function's name; children are the arguments
    keyword     value is the argument's name; one child
    operator    value is the symbol; one or two children
    sum         a + b - c, held flat so that long formulas do not nest; value is "++-"
    group       parentheses round one child
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from fastreg._extras import require
from fastreg.models.formula.spelling import RESERVED, name_text, number_text, quoted

Node = tuple[str, Any, tuple[Any, ...]]
DOT: Node = ("constant", ".", ())

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#[^\n]*)
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?![\w.])
    | (?P<name>[\w.]+(?:::[\w.]+)?)
    | (?P<quoted>`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    | (?P<symbol>%(?:in|/)?%|\*\*|[<>=!]=|[-+*/^:~<>=!&|,()])
    | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_INFIX = {
    ",": 0, "=": 1, "~": 2, "|": 3, "&": 4,
    "==": 6, "!=": 6, "<": 6, "<=": 6, ">": 6, ">=": 6,
    "+": 7, "-": 7, "*": 8, "/": 8, "%%": 9, "%/%": 9, "%in%": 9, ":": 10, "^": 12, "call": 13,
}  # fmt: skip
_PREFIX = {"~": 2, "!": 5, "+": 11, "-": 11, "(": 14}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_ESCAPES = {"n": "\n", "t": "\t"}
_MAX_DEPTH = 100


class _Grammar:
    """R's operators, in the form of formulaic's operator resolver."""

    def __init__(self, operator_class: Any) -> None:
        self.operator_class = operator_class

    def resolve(self, token: Any) -> Iterator[tuple[Any, list[Any]]]:
        fixity, symbol = token.token.split()
        if fixity == "infix":
            side = "right" if symbol == "^" else "left"
            rank = _INFIX[symbol]
            yield token, [self.operator_class(symbol, arity=2, precedence=rank, associativity=side)]
        else:
            # A prefix operator completes nothing on its left, as in a^-1, so it takes its
            # rank only once it is on the parser's stack.
            operator = self.operator_class(symbol, arity=1, precedence=math.inf, fixity=fixity)
            yield token, [operator]
            operator.precedence = _PREFIX[symbol]


def _leaf(kind: str, word: str) -> Node:
    if kind == "number":
        return "number", float(word), ()
    if kind == "quoted":
        content = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), word[1:-1])
        return "name" if word[0] == "`" else "text", content, ()
    return "constant" if word in RESERVED or word == "." else "name", word, ()


def _tokens(text: str, leaves: list[Node]) -> Iterator[tuple[str, str]]:
    """Yield (token, formulaic's kind). An operand's token is its position in `leaves`."""
    after_operand, depth = False, 0
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        word = "^" if match[kind] == "**" else match[kind]
        if kind == "space":
            continue
        if kind not in ("symbol", "other") and not after_operand:
            leaves.append(_leaf(kind, word))
            yield str(len(leaves) - 1), "name"
            after_operand = True
        elif word == "(":
            yield "infix call" if after_operand else "prefix (", "operator"
            yield word, "context"
            after_operand, depth = False, depth + 1
        elif word == ")" and after_operand and depth:
            yield word, "context"
            depth -= 1
        elif kind == "symbol" and word in (_INFIX if after_operand else _PREFIX):
            yield f"{'infix' if after_operand else 'prefix'} {word}", "operator"
            after_operand = False
        else:
            advice = "Put a column name with spaces or symbols in backticks"
            if word in "$[":
                advice = "Name the columns alone, and select rows before fitting"
            raise ValueError(f"unexpected {word!r} at character {match.start() + 1}. {advice}")
    if depth or not after_operand:
        raise ValueError("a parenthesis is not closed" if depth else "it ends too early")


def _chain(tree: Any, symbols: tuple[str, ...]) -> tuple[str, list[Any]]:
    """Flatten a run of left-associative operators into their symbols and operands."""
    signs, operands = [], []
    while len(getattr(tree, "args", ())) == 2 and tree.operator.symbol in symbols:
        signs.append(tree.operator.symbol)
        tree, last = tree.args
        operands.append(last)
    return "".join(reversed(signs)), [tree, *reversed(operands)]


def _node(tree: Any, leaves: list[Node], depth: int = 0, is_argument: bool = False) -> Node:
    def child(subtree: Any, is_argument: bool = False) -> Node:
        return _node(subtree, leaves, depth + 1, is_argument)

    if not hasattr(tree, "args"):
        return leaves[int(tree.token)]
    if depth > _MAX_DEPTH:
        raise ValueError(f"it nests more than {_MAX_DEPTH} levels deep")
    symbol = tree.operator.symbol
    if symbol in ("+", "-") and len(tree.args) == 2:
        signs, operands = _chain(tree, ("+", "-"))
        return "sum", "+" + signs, tuple(map(child, operands))
    if symbol == "call" and (function := child(tree.args[0]))[0] == "name":
        return "call", function[1], tuple(child(a, True) for a in _chain(tree.args[1], (",",))[1])
    if symbol == "=" and is_argument and (keyword := child(tree.args[0]))[0] == "name":
        return "keyword", keyword[1], (child(tree.args[1]),)
    if symbol == "call":
        raise ValueError("an operator is missing before a parenthesis")
    if symbol in (",", "=") or (symbol == "~" and depth):
        raise ValueError(f"{symbol!r} is out of place. Write it as response ~ term + term")
    return "group" if symbol == "(" else "operator", symbol, tuple(map(child, tree.args))


@lru_cache(maxsize=512)
def parse(text: str) -> tuple[Node | None, Node]:
    """The trees on the left (None if there is nothing) and on the right of a formula's `~`."""
    types = require("formulaic.parser.types", "formula")
    algorithms = require("formulaic.parser.algos", "formula")
    leaves: list[Node] = []
    try:
        tokens = [types.Token(word, kind=kind) for word, kind in _tokens(text, leaves)]
        tree = algorithms.tokens_to_ast(tokens, _Grammar(types.Operator))
        kind, symbol, sides = _node(tree, leaves)
        if (kind, symbol) != ("operator", "~"):
            raise ValueError("it has no '~'. Write it as response ~ term + term")
    except ValueError as error:
        raise ValueError(f"Cannot read the formula {text!r}: {error}.") from None
    return sides[0] if len(sides) == 2 else None, sides[-1]


@lru_cache(maxsize=4096)
def deparse(node: Node) -> str:
    """Write a tree as R does in coefficient names."""
    kind, value, children = node
    parts = [deparse(child) for child in children]
    match kind:
        case "name":
            return name_text(value)
        case "number":
            return number_text(value)
        case "text":
            return quoted(value, '"')
        case "call":
            return f"{value}({', '.join(parts)})"
        case "keyword":
            return f"{name_text(value)} = {parts[0]}"
        case "group":
            return f"({parts[0]})"
        case "sum":
            return " ".join(f"{sign} {part}" for sign, part in zip(value, parts, strict=True))[2:]
        case "operator" if len(parts) == 1:
            return value + parts[0]
        case "operator":
            return (value if value in _UNSPACED else f" {value} ").join(parts)
    return value


def column_names(node: Node) -> set[str]:
    """The names that a tree reads."""
    kind, value, children = node
    return {value} if kind == "name" else set().union(*map(column_names, children))
