import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

def exact_residuals(
    design: Design, y: NDArray[np.float64], coef: NDArray[np.float64], intercept: float
) -> NDArray[np.float64]: ...
