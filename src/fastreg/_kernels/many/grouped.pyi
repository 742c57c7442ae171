from typing import Any

from fastreg._kernels.design import Design
from fastreg._types import Floats, Indices

def fit_groups(
    design: Design,
    y: Floats,
    weights: Floats | None,
    order: Indices | None,
    bounds: Indices,
    alpha: float,
    result: Any,
) -> None: ...
