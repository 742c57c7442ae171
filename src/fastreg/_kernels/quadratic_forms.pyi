import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

def quadratic_forms(
    design: Design, shift: _Floats, basis: _Floats, constants: _Floats, rest: _Floats | None
) -> _Floats: ...
