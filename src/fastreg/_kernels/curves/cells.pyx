"""Unsorted points on a grid of equal cells: x belongs to cell floor((x - origin)·scale)."""
import numpy as np

from fastreg._kernels.curves.local_fit cimport FR_CELL_NODES, fr_cell_moments, fr_points
from fastreg._kernels.design cimport Design, doubles
from fastreg._kernels.passes cimport ADD, Block, Pass, block_vector, run_pass, spare_column
from fastreg._kernels.simd cimport fr_scale_rows
from fastreg._kernels.threads cimport OK, Status, check

CELL_NODES = FR_CELL_NODES


cdef struct Grid:
    Py_ssize_t cells
    double scale
    const double* weights


cdef Status add_to_cells(void* job, Block* block, double* sums) noexcept nogil:
    cdef const Grid* grid = <const Grid*> job
    cdef double* w = spare_column(block, 0)
    cdef double* y = block.columns + block.ld
    block_vector(block, grid.weights, w)
    if grid.weights:
        fr_scale_rows(y, block.ld, block.rows, 1, w)
    cdef fr_points points = fr_points(block.columns, w, y, block.count, 0, grid.scale, 0)
    fr_cell_moments(&points, sums, sums + 2 * FR_CELL_NODES * grid.cells)
    return OK


def cell_moments(Design xy, weights, shift, double scale, Py_ssize_t cells):
    """Chebyshev moments (cells x 2 x CELL_NODES) and counts of the columns (x, y) less `shift`.

    The origin is shift[0], and every row's cell must exist.
    """
    sums = np.empty((2 * CELL_NODES + 1) * cells)
    cdef Grid grid = Grid(cells, scale, doubles(weights))
    cdef Pass plan = Pass(xy.matrix(), doubles(shift), 1, 0, len(sums), ADD, 4)
    cdef double* to = doubles(sums)
    with nogil:
        status = run_pass(plan, add_to_cells, &grid, to)
    check(status)
    return sums[:2 * CELL_NODES * cells].reshape(cells, 2, -1), sums[2 * CELL_NODES * cells:]


def rows_in_cells(x, double origin, double scale, wanted, Py_ssize_t count):
    """The first `count` rows of a contiguous x whose cells are marked in the booleans `wanted`."""
    rows = np.empty(count, np.intp)
    cdef Py_ssize_t i, n = len(x), found = 0
    cdef Py_ssize_t* to = <Py_ssize_t*> doubles(rows)
    cdef const char* marked = <const char*> doubles(wanted)
    cdef const double* values = doubles(x)
    with nogil:
        for i in range(n):
            if marked[<Py_ssize_t> ((values[i] - origin) * scale)] and found < count:
                to[found] = i
                found += 1
    return rows[:found]
