from fastreg._kernels.design import Design
from fastreg._types import Floats

def leave_one_out(
    design: Design,
    shift: Floats | None,
    basis: Floats,
    centre: Floats,
    y: Floats,
    weights: Floats | None,
    intercept_leverage: float,
    interpolates: bool,
    projection: Floats,
    shares: Floats,
    keep: bool,
) -> tuple[Floats, Floats | None]: ...
