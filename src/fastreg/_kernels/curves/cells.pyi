import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design
from fastreg._types import Floats, Indices

CELL_NODES: int

def cell_moments(
    xy: Design, weights: Floats | None, shift: Floats, scale: float, cells: int
) -> tuple[Floats, Floats]: ...
def rows_in_cells(
    x: Floats, origin: float, scale: float, wanted: NDArray[np.bool_], count: int
) -> Indices: ...
