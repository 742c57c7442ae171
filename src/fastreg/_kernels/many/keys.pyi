import numpy as np
from numpy.typing import NDArray

def number_keys(keys: NDArray[np.uint64]) -> tuple[NDArray[np.int32], NDArray[np.uint64]]: ...
def order_rows(
    codes: NDArray[np.int32], count: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...
