import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.design import Design

def moments(design: Design, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]: ...
