from typing import Any

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Code = tuple[int, int, float]

DISTRIBUTIONS: dict[str, int]
LINKS: dict[str, int]
FUNCTIONS: dict[str, int]

def is_bounded(code: _Code) -> bool: ...
def evaluate(code: _Code, function: str, x: Any, y: Any = None) -> _Floats: ...
def class_probabilities(scores: _Floats) -> _Floats: ...
def response_range(y: _Floats, weights: _Floats | None) -> tuple[float, float, float, float]: ...
