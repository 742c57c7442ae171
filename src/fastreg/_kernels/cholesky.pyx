"""Cholesky factorisation in column order. LAPACK's either stops at a dependent column or pivots."""
from libc.math cimport sqrt

from fastreg._kernels.blas cimport gemm, syrk, trsm
from fastreg._kernels.double_double cimport (
    Pair, accumulate_pairs, exact_sum, quotient, square_root,
)
from fastreg._kernels.simd cimport fr_axpy, fr_dot, fr_precise_dot
from fastreg._kernels.sizes cimport ceil_div
from fastreg._kernels.threads cimport (
    NOT_POSITIVE_DEFINITE, OK, interrupted, INTERRUPTED, parallel_for, threads_for,
)

cdef enum:
    STRIP = 192  # columns per task in a BLAS update
    PRECISE_STRIP = 32  # rows and columns per task in double-double


cdef struct Update:
    Py_ssize_t size, inner, lda, ldc
    double alpha
    const double* a
    double* c


cdef Status update_strip(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef Update* u = <Update*> job
    cdef Py_ssize_t first = (ceil_div(u.size, STRIP) - 1 - index) * STRIP  # longest first
    cdef Py_ssize_t width = min(<Py_ssize_t> STRIP, u.size - first)
    cdef const double* columns = u.a + first * u.lda
    cdef double* out = u.c + first * u.ldc
    gemm(True, False, first, width, u.inner, u.alpha, u.a, u.lda, columns, u.lda, 1, out, u.ldc)
    syrk(width, u.inner, u.alpha, columns, u.lda, out + first, u.ldc)
    return OK


cdef Status rank_update(Py_ssize_t size, Py_ssize_t inner, double alpha, const double* a,
                        Py_ssize_t lda, double* c, Py_ssize_t ldc) noexcept nogil:
    cdef Update u = Update(size, inner, lda, ldc, alpha, a, c)
    return parallel_for(ceil_div(size, STRIP), threads_for(0.02 * size * size * inner),
                        update_strip, &u)


cdef struct RowPanel:
    # Rows first … stop - 1 of the factor, to the right of their finished diagonal block.
    Py_ssize_t size, first, stop, ld
    double* hi
    double* lo
    const char* dependent


cdef Status solve_strip(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef RowPanel* panel = <RowPanel*> job
    cdef Py_ssize_t i, j, ld = panel.ld, start = panel.stop + index * STRIP
    cdef Py_ssize_t width = min(<Py_ssize_t> STRIP, panel.size - start)
    cdef double* rows = panel.hi + panel.first
    trsm(True, panel.stop - panel.first, width, rows + panel.first * ld, ld, rows + start * ld, ld)
    for i in range(panel.stop - panel.first):
        if panel.dependent[i]:
            for j in range(start, start + width):
                rows[j * ld + i] = 0
    return OK


cdef Status cholesky(Py_ssize_t size, double* A, Py_ssize_t ld, DependenceTest is_dependent,
                     void* context) noexcept nogil:
    cdef char dependent[CHOLESKY_PANEL]
    cdef RowPanel panel = RowPanel(size, 0, 0, ld, A, NULL, &dependent[0])
    cdef Py_ssize_t i, j, first, stop = 0, rest
    cdef double pivot, inverse
    cdef double* column
    cdef Status status = OK
    while stop < size and status == OK:
        first, stop = stop, min(stop + CHOLESKY_PANEL, size)
        for i in range(first, stop):
            column = A + i * ld + first
            pivot = A[i * ld + i] - fr_dot(i - first, column, column)
            dependent[i - first] = is_dependent != NULL and is_dependent(context, A, ld, i, pivot)
            if not (dependent[i - first] or pivot > 0):
                return NOT_POSITIVE_DEFINITE
            A[i * ld + i] = 0 if dependent[i - first] else sqrt(pivot)
            inverse = 0 if dependent[i - first] else 1 / A[i * ld + i]
            for j in range(i + 1, stop):
                A[j * ld + i] = inverse * (
                    A[j * ld + i] - fr_dot(i - first, column, A + j * ld + first)
                )
        rest = size - stop
        if rest == 0:
            break
        panel.first, panel.stop = first, stop
        set_dependent_diagonal(&panel, 1)  # trsm divides by it
        status = parallel_for(ceil_div(rest, STRIP), threads_for(1e3 * rest), solve_strip, &panel)
        set_dependent_diagonal(&panel, 0)
        if status == OK:
            status = rank_update(rest, stop - first, -1, A + stop * ld + first, ld,
                                 A + stop * ld + stop, ld)
    return status


cdef void set_dependent_diagonal(RowPanel* panel, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(panel.first, panel.stop):
        if panel.dependent[i - panel.first]:
            panel.hi[i * panel.ld + i] = value


cdef void forward_solve(Py_ssize_t size, const double* R, Py_ssize_t ld, double* b) noexcept nogil:
    cdef Py_ssize_t j
    cdef double inverse
    for j in range(size):
        inverse = 1 / R[j * ld + j] if R[j * ld + j] else 0
        b[j] = (b[j] - fr_dot(j, R + j * ld, b)) * inverse


cdef void back_solve(Py_ssize_t size, const double* R, Py_ssize_t ld, double* b) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size - 1, -1, -1):
        b[j] *= 1 / R[j * ld + j] if R[j * ld + j] else 0
        fr_axpy(j, -b[j], R + j * ld, b)


cdef double inverse_norm(Py_ssize_t size, const double* R, Py_ssize_t ld,
                         double* scratch) noexcept nogil:
    # As in LINPACK, solve Rᵀx = ±1 with the signs that make x grow, then take two steps of the
    # power method. Each pivot gives a lower bound too.
    cdef Py_ssize_t j
    cdef double inverse, partial, before, bound = 0
    for j in range(size):
        inverse = 1 / R[j * ld + j] if R[j * ld + j] else 0
        partial = fr_dot(j, R + j * ld, scratch)
        scratch[j] = ((-1 if partial > 0 else 1) - partial) * inverse
        bound = max(bound, inverse * inverse)
    back_solve(size, R, ld, scratch)
    before = fr_dot(size, scratch, scratch)
    if before == 0:
        return 0
    forward_solve(size, R, ld, scratch)
    return max(bound, fr_dot(size, scratch, scratch) / before)


cdef inline Pair reduced_entry(const double* hi, const double* lo, const double* b_hi,
                               const double* b_lo, Py_ssize_t i) noexcept nogil:
    """b[i] less the dot product of the first i entries of b and of the column (hi, lo)."""
    cdef double sum_hi = -b_hi[i], sum_lo = -b_lo[i]
    fr_precise_dot(i, hi, lo, b_hi, b_lo, &sum_hi, &sum_lo)
    return exact_sum(-sum_hi, -sum_lo)


cdef void precise_forward_solve(Py_ssize_t first, Py_ssize_t stop, const double* hi,
                                const double* lo, Py_ssize_t ld, double* b_hi,
                                double* b_lo) noexcept nogil:
    cdef Py_ssize_t i
    cdef Pair x
    for i in range(first, stop):
        x = Pair(0, 0)
        if hi[i * ld + i]:
            x = quotient(reduced_entry(hi + i * ld, lo + i * ld, b_hi, b_lo, i),
                         Pair(hi[i * ld + i], lo[i * ld + i]))
        b_hi[i], b_lo[i] = x.hi, x.lo


cdef Status precise_strip(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef RowPanel* panel = <RowPanel*> job
    cdef Py_ssize_t j, ld = panel.ld, start = panel.stop + index * PRECISE_STRIP
    for j in range(start, min(start + PRECISE_STRIP, panel.size)):
        precise_forward_solve(panel.first, panel.stop, panel.hi, panel.lo, ld, panel.hi + j * ld,
                              panel.lo + j * ld)
    return OK


cdef Status precise_cholesky(Py_ssize_t size, double* hi, double* lo, Py_ssize_t ld,
                             DependenceTest is_dependent, void* context) noexcept nogil:
    cdef RowPanel panel = RowPanel(size, 0, 0, ld, hi, lo, NULL)
    cdef Py_ssize_t j, rest
    cdef Pair pivot
    cdef Status status = OK
    while panel.stop < size and status == OK:
        panel.first, panel.stop = panel.stop, min(panel.stop + PRECISE_STRIP, size)
        for j in range(panel.first, panel.stop):
            precise_forward_solve(panel.first, j, hi, lo, ld, hi + j * ld, lo + j * ld)
            pivot = reduced_entry(hi + j * ld, lo + j * ld, hi + j * ld, lo + j * ld, j)
            if is_dependent != NULL and is_dependent(context, hi, ld, j, pivot.hi):
                pivot = Pair(0, 0)
            elif pivot.hi > 0:
                pivot = square_root(pivot)
            else:
                return NOT_POSITIVE_DEFINITE
            hi[j * ld + j], lo[j * ld + j] = pivot.hi, pivot.lo
        rest = size - panel.stop
        status = parallel_for(ceil_div(rest, PRECISE_STRIP),
                              threads_for(10.0 * rest * panel.stop), precise_strip, &panel)
        if rest and interrupted():
            return INTERRUPTED
    return status


cdef void precise_back_solve(Py_ssize_t size, const double* hi, const double* lo, Py_ssize_t ld,
                             double* b_hi, double* b_lo) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Pair x
    for j in range(size - 1, -1, -1):
        x = Pair(0, 0)
        if hi[j * ld + j]:
            x = quotient(exact_sum(b_hi[j], b_lo[j]), Pair(hi[j * ld + j], lo[j * ld + j]))
        b_hi[j], b_lo[j] = x.hi, x.lo
        for i in range(j):
            accumulate_pairs(b_hi + i, b_lo + i, x, Pair(-hi[j * ld + i], -lo[j * ld + i]))
