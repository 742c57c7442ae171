from enum import IntEnum
from typing import Any

from fastreg._types import Floats

GROUP: int

class Measure(IntEnum):
    PRODUCTS = 0
    SQUARES = 1
    ABSOLUTES = 2
    GIVEN = 3

def fill(
    out: Floats,
    measure: Measure,
    a: Any,
    b: Any,
    p: int,
    lower: bool,
    factor: float | None = None,
    a_shifts: Floats | None = None,
    b_shifts: Floats | None = None,
) -> None: ...
def solve(K: Floats, targets: Floats, floors: Floats) -> bool: ...
