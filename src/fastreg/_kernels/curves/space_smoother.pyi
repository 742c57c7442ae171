from fastreg._types import Floats

def smooth(
    leaves: Floats,
    boxes: Floats,
    scale: Floats,
    kernel: int,
    degree: int,
    terms: int,
    cutoff: float,
    anchors: Floats,
    beyond: Floats | None,
) -> tuple[Floats, Floats]: ...
