from numpy import int64
from numpy.typing import NDArray

from fastreg._kernels.design import Design
from fastreg._types import Floats

def expand_dense(
    design: Design, low: int, high: int, distinct: bool, bias: bool, out: Floats
) -> float: ...
def expand_sparse(
    p: int,
    low: int,
    high: int,
    distinct: bool,
    bias: bool,
    values: Floats,
    indices: NDArray[int64],
    indptr: NDArray[int64],
    out: Floats,
    out_indices: NDArray[int64],
    out_indptr: NDArray[int64],
) -> None: ...
