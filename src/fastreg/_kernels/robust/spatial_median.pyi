from fastreg._kernels.design import Design
from fastreg._types import Floats

def distance_sums(
    points: Design, place: Floats, step: Floats, touching: float, distances: Floats
) -> tuple[float, float, float, Floats, Floats]: ...
