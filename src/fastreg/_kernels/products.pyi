import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastreg._kernels.design import Design

_Floats = NDArray[np.float64]

def predict(
    design: Design, coef: ArrayLike, intercept: ArrayLike, shift: _Floats | None = None
) -> tuple[_Floats, bool]: ...
def rmatvec(design: Design, vector: ArrayLike, shift: _Floats | None = None) -> _Floats: ...
def cross_products(design: Design) -> _Floats: ...
