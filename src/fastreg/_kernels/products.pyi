import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

def predict(
    design: Design, coef: ArrayLike, intercept: ArrayLike, shift: _Floats | None = None
) -> tuple[_Floats, bool]: ...
def rmatvec(design: Design, vectors: ArrayLike, shift: _Floats | None = None) -> _Floats: ...
def row_products(transposed: Design, shift: _Floats | None, factor: _Floats | None) -> _Floats: ...
