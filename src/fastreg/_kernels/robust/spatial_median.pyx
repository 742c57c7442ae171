"""The sum of the distances from one place to a cloud of points, and its derivatives."""
import numpy as np

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from fastreg._kernels.design cimport Design, Matrix, doubles
from fastreg._kernels.gram cimport block_gram, gram_cost
from fastreg._kernels.passes cimport (
    ADD, Block, Pass, block_matvec, block_rmatvec, run_pass, spare_column,
)
from fastreg._kernels.simd cimport fr_dot
from fastreg._kernels.threads cimport Status, check


cdef struct Visit:
    const double* step
    double touching
    double* distances


cdef Status add_distances(void* pointer, Block* block, double* sums) noexcept nogil:
    cdef Visit* job = <Visit*> pointer
    cdef Py_ssize_t i, j, m = block.X.p, rows = block.rows
    cdef double* squares = spare_column(block, 0)
    cdef double* along = spare_column(block, 1)
    cdef double* inverse = spare_column(block, 2)
    cdef double* root = spare_column(block, 3)
    cdef double* column
    cdef double distance, lost, step_squared = fr_dot(m, job.step, job.step)
    memset(squares, 0, 4 * block.ld * sizeof(double))
    for j in range(m):
        column = block.columns + j * block.ld
        for i in range(rows):
            squares[i] += column[i] * column[i]
    block_matvec(block, job.step, 0, along)
    for i in range(block.count):
        job.distances[block.start + i] = distance = sqrt(squares[i])
        # d₀ - d₁ = (d₀² - d₁²) / (d₀ + d₁) keeps its digits however far away the point is.
        lost = 2 * along[i] + step_squared
        if lost:
            sums[0] += lost / (distance + sqrt(fabs(squares[i] + lost)))
        if distance <= job.touching:
            sums[1] += 1
        else:
            inverse[i] = 1 / distance
            root[i] = inverse[i] * sqrt(inverse[i])
            sums[2] += inverse[i]
    block_rmatvec(block, inverse, sums + 3)
    return block_gram(block, 0, root, sums + 3 + m)


def distance_sums(Design points, place, step, double touching, distances):
    """(gain, points touched, Σ1/d, Σa/d, the upper triangle of Σaaᵀ/d³) at a place.

    a runs from the place to a point, and d = ‖a‖ is written to `distances`. Points within
    `touching` are left out of the last three. `gain` is how far Σd fell with the `step` that led
    here.
    """
    cdef const Matrix* X = points.matrix()
    cdef Py_ssize_t m = X.p
    totals = np.empty(3 + m + m * m)
    cdef double* sums = doubles(totals)
    cdef Visit job = Visit(doubles(step), touching, doubles(distances))
    cdef Pass plan = Pass(X, doubles(place), 4, 0, 3 + m + m * m, ADD, 10 + m + gram_cost(X, 0))
    with nogil:
        status = run_pass(plan, add_distances, &job, sums)
    check(status)
    return sums[0], sums[1], sums[2], totals[3:3 + m], totals[3 + m:].reshape(m, m).T
