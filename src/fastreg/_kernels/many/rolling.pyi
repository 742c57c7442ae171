from typing import Any

from numpy.typing import NDArray

from fastreg._kernels.design import Design
from fastreg._types import Floats, Indices

def fit_windows(
    design: Design,
    y: Floats,
    weights: Floats | None,
    decays: Floats | None,
    starts: Indices | None,
    length: int,
    alpha: float,
    min_rows: float,
    result: Any,
) -> None: ...
def window_starts(times: NDArray[Any], span: float) -> tuple[Indices, int]: ...
