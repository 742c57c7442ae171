from fastreg._kernels.design import Design
from fastreg._types import Indices, Mask

def survey(design: Design, fit_intercept: bool, subset: Indices) -> tuple[Mask, Indices]: ...
def complete_subsets(
    design: Design, fit_intercept: bool, subsets: Indices, aliased: Mask, pool: Indices
) -> None: ...
