from numpy.random import BitGenerator

from fastreg._kernels.design import Design
from fastreg._types import Floats, Indices, Mask

def draw_subsets(
    bit_generator: BitGenerator, n: int, size: int, count: int, shuffle: bool
) -> Indices: ...
def fit_subsets(
    design: Design,
    y: Floats,
    weights: Floats | None,
    fit_intercept: bool,
    subsets: Indices,
    aliased: Mask,
) -> tuple[Floats, Floats, Mask]: ...
