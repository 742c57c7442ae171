import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Mask = NDArray[np.bool_]

def sweep_chosen(
    vectors: _Floats,
    columns: _Floats,
    y: _Floats,
    residual: _Floats,
    swept: _Mask,
    chosen: _Mask,
    tolerance: float,
) -> None: ...
def single_changes(
    groups: list[slice],
    vectors: _Floats,
    y: _Floats,
    residual: _Floats,
    swept: _Mask,
    chosen: _Mask,
    tolerance: float,
) -> tuple[_Floats, _Floats, list[int]]: ...
