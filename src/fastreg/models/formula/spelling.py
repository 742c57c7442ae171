"""How R writes numbers and names, and how it sorts text."""

import math
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_PLAIN_NAME = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*")
RESERVED = frozenset({"TRUE", "FALSE", "NA", "NULL", "Inf", "NaN"})
_KEYWORDS = RESERVED | {"if", "else", "repeat", "while", "function", "for", "next", "break", "in"}

# The Unicode collation order: these marks, then digits, then letters whatever their case.
_MARKS = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥$£¥€"
_BASE_LETTERS = str.maketrans(
    {mark: chr(rank) for rank, mark in enumerate(_MARKS)}
    | {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i"}
)


def number_text(x: float) -> str:
    """Write `x` to 15 significant digits, in scientific notation where that is shorter."""
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "Inf" if x > 0 else "-Inf"
    if abs(x) < 1e5 and x == int(x):
        return str(int(x))
    mantissa, exponent = f"{x:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{x:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def quoted(text: str, quote: str) -> str:
    """Enclose `text` in `quote`, with escapes."""
    for raw, escape in ("\\", "\\\\"), (quote, "\\" + quote), ("\n", "\\n"), ("\t", "\\t"):
        text = text.replace(raw, escape)
    return quote + text + quote


def name_text(name: str) -> str:
    """Write a column's name, in backticks unless R accepts it without."""
    plain = _PLAIN_NAME.fullmatch(name) and name not in _KEYWORDS and name != "."
    return name if plain else quoted(name, "`")


@lru_cache(maxsize=4096)
def collation_key(text: str) -> tuple[str, str, str]:
    """Sort as R does in an English locale: by letters, then accents, then lower case first."""
    letters = accented = text.casefold()
    if not text.isascii():
        accented = unicodedata.normalize("NFKD", accented)
        letters = "".join(c for c in accented if not unicodedata.combining(c))
    return letters.translate(_BASE_LETTERS), accented, text.swapcase()


def listing(items: Iterable[str], limit: int = 8) -> str:
    """List the first few items for an error message."""
    items = list(items)
    shown = ", ".join(map(repr, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that proposes the nearest known name, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {name_text(by_folded[nearest[0]])}?" if nearest else ""
