from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DTYPES: frozenset[np.dtype[Any]]

class Design:
    n: int
    p: int
    source: Any
    rows: NDArray[np.intp] | None
    def __init__(self, source: Any, n: int, p: int) -> None: ...
    @property
    def is_sparse(self) -> bool: ...
    def take(self, rows: ArrayLike) -> Design: ...
    def toarray(self) -> NDArray[np.float64]: ...

def plain_design(X: Any) -> Design | None: ...
def is_plain_vector(y: Any, n: int) -> bool: ...
