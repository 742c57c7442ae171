"""A group of design columns of which each row uses at most one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Factor(NamedTuple):
    """`n_columns` indicator columns, held as one code per row.

    Row i is `values[i]` (1 without `values`) in column `codes[i]` and zero elsewhere. A negative
    code, such as a reference level's, leaves the whole row zero.
    """

    codes: NDArray[np.int32]
    n_columns: int
    values: NDArray[np.float64] | None = None
