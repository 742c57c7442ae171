# Newton's method with a line search, for any loss that is a sum over rows. The loop sees no data:
# it asks an Objective for sums and for steps.
from fastreg._kernels.threads cimport Status


cdef struct Point:
    double* x
    double* gradient  # of the smooth part; with an L1 term, only its product with the step matters
    double value  # of the smooth part: never negative, and not finite where x is out of bounds
    double magnitude  # about xᵀHx; times ε², it is the decrement that rounding alone causes


cdef struct Objective:
    void* context
    Py_ssize_t size
    double n  # rows
    const double* l1  # adds Σ l1·|x| to the value; or NULL
    double curvature_cost  # an evaluation with curvature over one without; at 1, every one has it
    bint exact  # whether `solve` uses the true Hessian, and solves exactly
    bint bounded  # whether points close to the optimum may be out of bounds

    # Fill in the point for its x. With `curvature`, also keep the Hessian there for `prepare`.
    Status (*evaluate)(void* context, Point* point, bint curvature) noexcept nogil
    # Adopt the Hessian last kept: factor it, for instance.
    Status (*prepare)(void* context) noexcept nogil
    # The step that minimises gradientᵀ·step + ½·stepᵀ·H·step + Σ l1·|point.x + step|.
    Status (*solve)(void* context, const Point* point, const double* gradient,
                    double* step) noexcept nogil
    # Whether the step would change any row's fit noticeably, however little that row weighs in the
    # Hessian. NULL if that cannot happen once the decrement is small.
    Status (*moves_rows)(void* context, const double* x, const double* step,
                         bint* moves) noexcept nogil


cdef enum Outcome:
    CONVERGED
    OUT_OF_ITERATIONS
    DIVERGING  # the value has stopped falling, but x has not stopped moving
    STALLED  # no step lowers the value, or the bounds keep cutting steps short
    BAD_START  # the first value is not finite, or is above the ceiling


cdef struct Search:
    # The Newton decrement gᵀH⁻¹g, over value / n, is about the squared distance to the optimum in
    # standard errors, whatever the units. The search ends when that distance is below `tolerance`.
    double tolerance
    Py_ssize_t max_iter  # counts the Hessians
    double ceiling
    double negligible  # rows that move at a smaller decrement mean DIVERGING; 0 to go on regardless
    bint prepared  # whether the objective already has a Hessian to start with
    # Results:
    Outcome outcome
    Py_ssize_t n_iter
    double value  # the L1 term included


cdef inline Search new_search(double tolerance, Py_ssize_t max_iter) noexcept nogil:
    return Search(tolerance, max_iter, 1e308, 0, False, BAD_START, 0, 0)


# Move x to the minimum. NOT_FINITE if the first point has a finite value but no finite gradient.
cdef Status minimize(Objective* objective, Search* search, double* x) noexcept nogil
